"""Parsing of the `msgNNNN.txt` metadata file that Asterisk writes beside a voicemail's audio."""

import hashlib
import re
from pathlib import Path

from hub.config.upload_metadata import UploadMetadata
from hub.schema.base import InvalidInputError, ValidationIssue

MAX_METADATA_BYTES = 10_000
_MAILBOX_DIRECTORY = re.compile(r"INBOX|Urgent|Old|Work|Family|Friends|Cust\d|Deleted")
_MAILBOX_NUMBER = re.compile(r"\+?[0-9*#]{1,20}")


def read_voicemail_metadata(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(MAX_METADATA_BYTES).decode("utf-8-sig", "replace")


def parse_voicemail_metadata(metadata_text: str, directory: Path) -> UploadMetadata:
    """Build the upload metadata of the voicemail in `directory`.

    Raises:
        InvalidInputError: The timestamp or the mailbox number is missing.
    """
    lines = (line.partition("=") for line in metadata_text.splitlines())
    fields = {name.strip(): value.strip() for name, _, value in lines}
    is_in_mailbox = bool(_MAILBOX_DIRECTORY.fullmatch(directory.name))
    # Prefer the path: a forwarded message keeps the `origmailbox` of its first recipient.
    candidates = (directory.parent.name if is_in_mailbox else "", fields.get("origmailbox", ""))
    mailbox = next(filter(_MAILBOX_NUMBER.fullmatch, candidates), "")
    if not mailbox or not fields.get("origtime", "").isdecimal():
        raise InvalidInputError(
            ValidationIssue((), "Its .txt does not give the message's time and its mailbox's number.")
        )
    # Older Asterisk versions write no `msg_id`.
    message_id = fields.get("msg_id") or f"{fields['origtime']} {fields.get('callerchan')}"
    return UploadMetadata.parse(
        {
            "external_id": f"voicemail:{mailbox}:{hashlib.sha256(message_id.encode()).hexdigest()[:32]}",
            "voicemail": mailbox,
            "caller": _parse_caller_id(fields.get("callerid", "")),
            "started_at": fields["origtime"],
            "heard": is_in_mailbox and directory.name not in ("INBOX", "Urgent"),
        }
    )


def _parse_caller_id(caller_id: str) -> str:
    number = re.search(r"<([^<>]*)>$", caller_id)
    caller = "".join(filter(str.isprintable, number[1] if number else caller_id.strip('"')))[:200]
    return "" if caller.lower() == "unknown" else caller
