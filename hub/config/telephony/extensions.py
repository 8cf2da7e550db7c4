"""Extensions with their mailboxes, and the hunt groups that ring them: queues and ring groups."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from hub.config.connection import ConnectionResource, Secret
from hub.config.live_transcription import LiveTranscriptionName
from hub.config.telephony.destination import Destination
from hub.config.telephony.sound_files import SoundName
from hub.schema.base import (
    SECONDS,
    ChoiceLabels,
    ConfigModel,
    Email,
    FieldPath,
    Name,
    Number,
    OptionalNumber,
    Resource,
    ResourceRef,
    SingleLineStr,
    ValidationIssue,
    iter_duplicate_indexes,
    require_pattern,
)
from hub.text.input_normalization import normalize_user_name

MIN_SIP_PASSWORD_CHARS = 10
RingSeconds = Annotated[int, SECONDS, Field(ge=1, le=300)]


def build_sip_username(tenant: str, number: str) -> str:
    """Build an extension's SIP user name. It includes `tenant`, since numbers are unique only per tenant."""
    return f"{tenant}-{number}"


def _convert_boolean_to_choice(value: Any) -> Any:
    """Accept a boolean for "yes" or "no", since YAML parses those words as booleans."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value


class Mailbox(ConfigModel):
    enabled: bool = Field(True, title="Voicemail", description="Takes the calls that nobody answers.")
    greeting: SoundName = Field("", title="Greeting", description="Leave empty for the built-in one.")
    max_seconds: Annotated[int, SECONDS] = Field(180, ge=5, le=1800, title="Longest message")
    transcribe: Annotated[
        Literal["default", "yes", "no"],
        BeforeValidator(_convert_boolean_to_choice),
    ] = Field("default", title="Transcribe Content")
    email: Email = Field(
        "", title="E-mail", description="Each message is sent here, with its text and audio."
    )


class Extension(ConnectionResource):
    kind = "extensions"
    noun = "extension"
    key_field = "number"

    number: Number = Field(title="Number")
    name: SingleLineStr = Field("", title="Name")
    password: Annotated[
        Secret,
        require_pattern(
            f"|.{{{MIN_SIP_PASSWORD_CHARS},}}", f"Use at least {MIN_SIP_PASSWORD_CHARS} characters."
        ),
    ] = Field("", title="SIP password", description="For a phone that registers to the hub.", repr=False)
    srtp: bool = Field(
        False, title="Require encrypted audio", description="Offer the phone SRTP, and take nothing else."
    )
    trunk: Annotated[SingleLineStr, ResourceRef("trunks")] = Field(
        "", title="Trunk", description="For a number that is behind a trunk, and not registered here."
    )
    dial: OptionalNumber = Field(
        "", title="Number to dial", description="If the trunk knows it by another, such as a mobile's."
    )
    owner: Annotated[SingleLineStr, AfterValidator(normalize_user_name)] = Field(
        "", title="Owner", description="The end user who hears its calls and voicemail."
    )
    ring_seconds: RingSeconds = Field(20, title="Ring for")
    record: bool = Field(False, title="Record calls", description="Those that it makes and that it answers.")
    live_transcription: LiveTranscriptionName = ""
    voicemail: Mailbox = Field(Mailbox(), title="Voicemail")

    @property
    def label(self) -> str:
        return f"{self.name} ({self.number})" if self.name else self.number

    def get_secret_paths(self) -> dict[str, FieldPath]:
        return {"password": ("password",)}

    def encrypt_secrets(self, previous: ConnectionResource | None) -> Self:
        """Encrypt the password. An extension that moves behind a trunk does not keep the previous one."""
        return super().encrypt_secrets(None if self.trunk else previous)

    def iter_issues(self) -> Iterator[ValidationIssue]:
        for name in ("password", "srtp"):
            if self.trunk and getattr(self, name):
                yield ValidationIssue(
                    (name,), "This is for a phone that registers here. Leave out this or the trunk."
                )
        if self.dial and not self.trunk:
            yield ValidationIssue(("trunk",), "Choose the trunk that dials this number.")


class HuntGroup(Resource):
    """The settings common to queues and ring groups."""

    name: Name = Field(title="Name")
    number: OptionalNumber = Field("", title="Number", description="For extensions and agents to dial.")
    members: Annotated[list[Number], ResourceRef("extensions")] = Field(
        min_length=1, max_length=100, title="Members"
    )
    strategy: Annotated[
        Literal["ring_all", "in_order", "round_robin", "longest_idle"],
        ChoiceLabels(
            {
                "ring_all": "Ring all",
                "in_order": "In order",
                "round_robin": "Round robin",
                "longest_idle": "Longest idle",
            }
        ),
    ] = Field("ring_all", title="Strategy", description="Members who are on a call are passed over.")
    ring_seconds: RingSeconds = Field(20, title="Ring each for")
    greeting: SoundName = Field("", title="Greeting", description="Played before any phone rings.")
    record: bool = Field(False, title="Record calls")
    live_transcription: LiveTranscriptionName = ""
    overflow: Destination = Field(
        Destination(), title="Overflow", description="For calls that nobody takes. Without one, they end."
    )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        for index in iter_duplicate_indexes(self.members):
            yield ValidationIssue(("members",), f"{self.members[index]} is listed twice.")
        yield from (issue.with_prefix("overflow") for issue in self.overflow.iter_issues())
        for target in self.overflow.targets:
            if (target.kind, target.key) == (self.kind, self.key):
                yield ValidationIssue(("overflow", target.field), f"A {self.noun} cannot overflow to itself.")


class RingGroup(HuntGroup):
    """A hunt group that makes one pass over its members, while the caller gets ringback."""

    kind = "ring_groups"
    noun = "ring group"


class CallQueue(HuntGroup):
    """A hunt group that queues callers in order of arrival, and retries its members."""

    kind = "queues"
    noun = "queue"

    music: SoundName = Field("", title="Waiting music", description="Leave empty for the built-in tune.")
    timeout_seconds: Annotated[int, SECONDS] = Field(
        300, ge=1, le=3600, title="Timeout", description="A caller who has waited this long overflows."
    )
    max_callers: int = Field(50, ge=1, le=1000, title="Most callers", description="Further ones overflow.")
    skip_when_empty: bool = Field(True, title="Overflow at once when no member's phone is registered")
