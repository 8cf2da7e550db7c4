"""The metadata of an uploaded recording, and its extraction from PBX file names."""

import re
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hub.cdr.events import CallDirection
from hub.schema.base import (
    ChoiceLabels,
    ConfigModel,
    JsonObject,
    OptionalNumber,
    SingleLineStr,
    override_error_message,
    strip_number_formatting,
)

MAX_UPLOAD_BYTES = 1_000_000_000
MAX_UPLOAD_SECONDS = 4 * 3600

_PARTY_PATTERN = r"[\w+*#]*"
_FREEPBX_NAME_PATTERN = re.compile(
    r"(?P<kind>in|out|exten|internal|external|q|rg)"
    rf"-(?P<callee>{_PARTY_PATTERN})-(?P<caller>{_PARTY_PATTERN})"
    r"-\d{8}-\d{6}-(?P<time>\d{10})\.\d+"
)
_ONE_TOUCH_NAME_PATTERN = re.compile(
    rf"auto-(?P<time>\d{{10}})-(?P<caller>{_PARTY_PATTERN})-(?P<callee>{_PARTY_PATTERN})"
)
_UNIQUE_ID_PATTERN = re.compile(r"(?<!\d)(?P<time>1\d{9})\.\d+$")
_DIRECTIONS = {"in": "inbound", "external": "inbound", "out": "outbound", "internal": "internal"}


def _normalize_party(text: str) -> str:
    number = strip_number_formatting(text)
    return number if re.fullmatch(r"\+?[0-9*#]+", number) else text


def _validate_year(timestamp: datetime) -> datetime:
    if not 1971 <= timestamp.year < 3000:
        raise ValueError(f"The year {timestamp.year} is not between 1971 and 2999")
    return timestamp


PartyId = Annotated[SingleLineStr, AfterValidator(_normalize_party)]
Timestamp = Annotated[
    datetime,
    AfterValidator(_validate_year),
    override_error_message("Write a date and time, such as 2027-01-31 14:05."),
]


class UploadMetadata(ConfigModel):
    external_id: SingleLineStr = ""
    caller: PartyId = Field("", title="From")
    callee: PartyId = Field("", title="To")
    started_at: Timestamp | None = None  # A naive value is in the tenant's time zone.
    ended_at: Timestamp | None = None  # Used only if the start time is unknown.
    direction: CallDirection | None = Field(None, title="Direction")
    extension: OptionalNumber = Field(
        "", title="Extension", description="The one on the call, if From and To do not name it."
    )
    caller_channel: Annotated[Literal["left", "right"], ChoiceLabels({"left": "Left", "right": "Right"})] = (
        Field("left", title="Caller's channel", description="In a stereo file.")
    )
    voicemail: OptionalNumber = Field("", title="Keep as")  # The extension whose mailbox receives it.
    heard: bool = False  # Whether the voicemail is marked as read.

    def fill_from_file_name(self, file_name: str) -> UploadMetadata:
        """Return a copy whose empty fields are filled from a FreePBX or Asterisk recording's `file_name`."""
        stem = split_leg_suffix(file_name)[0]
        match = (
            _FREEPBX_NAME_PATTERN.fullmatch(stem)
            or _ONE_TOUCH_NAME_PATTERN.fullmatch(stem)
            or _UNIQUE_ID_PATTERN.search(stem)
        )
        if not match:
            return self
        groups = match.groupdict()
        inferred_values: JsonObject = {
            "caller": groups.get("caller"),
            "callee": groups.get("callee"),
            "direction": _DIRECTIONS.get(groups.get("kind", "")),
            "started_at": datetime.fromtimestamp(int(groups["time"]), UTC),
        }
        return self.model_copy(
            update={
                name: value for name, value in inferred_values.items() if value and not getattr(self, name)
            }
        )


def split_leg_suffix(file_name: str) -> tuple[str, str]:
    """Split `file_name` into the recording's name and "in" or "out", or "" if it holds both directions."""
    stem = PurePath(file_name).stem
    match = re.fullmatch(r"(.+)-(in|out)", stem)
    return (match[1], match[2]) if match else (stem, "")
