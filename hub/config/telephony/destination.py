"""The types of destination that a call can be routed to, and the config model that selects one."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from pydantic import Field

from hub.cdr.events import LegKind
from hub.schema.base import ConfigModel, OptionalNumber, ResourceRef, SingleLineStr, ValidationIssue


class DestinationType(NamedTuple):
    """The metadata of one destination type, shared by the router, the forms and the templates."""

    field: str  # The field of `Destination` that selects it.
    resource_kind: str  # The kind of the resource whose key that field holds.
    label: str  # For call flow steps and call legs.
    picker_label: str  # For the destination picker in forms.
    icon: str  # A Tabler icon name.
    leg_kind: LegKind | None  # None for an agent, whose leg starts with an AgentJoinedEvent.
    is_transfer_target: bool = True  # Whether an agent's `Transfer` has this field too.


# A new type also needs its field in `Destination`, which defines the YAML and API schema, and in
# `Transfer` if it is a transfer target. A test checks that they agree with this table.
DESTINATION_TYPES = {
    destination_type.field: destination_type
    for destination_type in (
        DestinationType(
            "agent", "agents", "AI voice agent", "AI Voice Agents", "headset", None, is_transfer_target=False
        ),
        DestinationType(
            "extension", "extensions", "Extension", "Extension", "device-landline-phone", "extension"
        ),
        DestinationType("queue", "queues", "Queue", "Queue", "hourglass", "queue"),
        DestinationType(
            "ring_group", "ring_groups", "Ring group", "Enhanced Ring Group", "users-group", "ring_group"
        ),
        DestinationType("call_flow", "call_flows", "Call flow", "Call flow", "sitemap", "call_flow"),
        DestinationType(
            "voicemail",
            "extensions",
            "Voicemail",
            "Voicemail",
            "record-mail",
            "voicemail",
            is_transfer_target=False,
        ),
    )
}
TRANSFER_DESTINATION_FIELDS = tuple(
    field for field, destination_type in DESTINATION_TYPES.items() if destination_type.is_transfer_target
)


class DestinationRef(NamedTuple):
    """A field of `Destination` that is set, with the `kind` and `key` of the resource that it references."""

    field: str
    kind: str
    key: str


class Destination(ConfigModel):
    """The target that a call is routed to. At most one field may be set."""

    agent: Annotated[SingleLineStr, ResourceRef("agents")] = Field("", title="AI voice agent")
    extension: Annotated[OptionalNumber, ResourceRef("extensions")] = Field("", title="Extension")
    queue: Annotated[SingleLineStr, ResourceRef("queues")] = Field("", title="Queue")
    ring_group: Annotated[SingleLineStr, ResourceRef("ring_groups")] = Field("", title="Enhanced Ring Group")
    call_flow: Annotated[SingleLineStr, ResourceRef("call_flows")] = Field("", title="Call flow")
    voicemail: Annotated[OptionalNumber, ResourceRef("extensions")] = Field("", title="Voicemail")

    @property
    def targets(self) -> list[DestinationRef]:
        """The destination fields that are set. A valid destination has at most one."""
        return [
            DestinationRef(field, destination_type.resource_kind, key)
            for field, destination_type in DESTINATION_TYPES.items()
            if (key := getattr(self, field))
        ]

    def iter_issues(self) -> Iterator[ValidationIssue]:
        targets = self.targets
        for extra_target in targets[1:]:
            yield ValidationIssue((extra_target.field,), f"Give one destination: this or {targets[0].field}.")
