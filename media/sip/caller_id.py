"""Extraction of the caller, callee and diverting numbers from an INVITE.

These values are untrusted input that reaches logs, pages and LLM prompts, so all of them are sanitized.
"""

import re

from sipmessage import URI, Request

from hub.schema.base import strip_number_formatting
from media.sip.message import extract_uri, get_header_values

MAX_NUMBER_CHARS = 32
ANONYMOUS = "anonymous"
CONTACT_USER_PREFIX = "line-"  # Starts the user part of the Contact that the hub registers at a PBX.
_PRIVACY_PATTERN = re.compile(r";\s*privacy\s*=\s*\"?(full|uri)", re.IGNORECASE)


def parse_caller(invite: Request) -> str:
    """Return the caller ID from P-Asserted-Identity or From, or `ANONYMOUS` if it is withheld.

    The display name is never used, because it is free text.
    """
    privacy_tokens = re.findall(r"\w+", " ".join(invite.headers.getlist("Privacy")).lower())
    remote_party_ids = get_header_values(invite, "Remote-Party-ID")
    from_uri = invite.from_address.uri
    from_number = _get_uri_number(from_uri)
    if (
        {"id", "user", "header"} & set(privacy_tokens)
        or any(map(_PRIVACY_PATTERN.search, remote_party_ids))
        or from_number.lower() == ANONYMOUS
        or from_uri.host.lower() == "anonymous.invalid"
    ):
        return ANONYMOUS
    return _parse_first_number(get_header_values(invite, "P-Asserted-Identity")) or from_number or ANONYMOUS


def parse_callee(invite: Request) -> str:
    """Return the called number from the Request-URI, which reflects the PBX's routing.

    To holds the number as originally dialled, and is used only if the Request-URI is the hub's registered
    Contact.
    """
    number = _get_uri_number(invite.uri)
    if number.startswith(CONTACT_USER_PREFIX):
        number = _get_uri_number(invite.to_address.uri)
    return "" if number.startswith(CONTACT_USER_PREFIX) else number


def parse_diversion(invite: Request) -> str:
    """Return the number that last forwarded the call, from the top Diversion header (RFC 5806)."""
    latest_diversion = get_header_values(invite, "Diversion")[:1]
    return (
        ANONYMOUS
        if any(map(_PRIVACY_PATTERN.search, latest_diversion))
        else _parse_first_number(latest_diversion)
    )


def sanitize_number(user: str) -> str:
    """Reduce the URI user part `user` to at most `MAX_NUMBER_CHARS` safe ASCII characters."""
    user = user.partition(";")[0]  # Drop user parameters, such as ;npdi or ;phone-context=.
    number = strip_number_formatting(user)
    if re.fullmatch(r"\+?[0-9*#]+", number):
        return number[:MAX_NUMBER_CHARS]
    return re.sub(r"[^A-Za-z0-9+*#._-]+", "_", user)[:MAX_NUMBER_CHARS]


def _parse_first_number(addresses: list[str]) -> str:
    for address in addresses:
        try:
            return _get_uri_number(URI.parse(extract_uri(address)))
        except ValueError, TypeError:
            continue
    return ""


def _get_uri_number(uri: URI) -> str:
    return sanitize_number(uri.user or "")
