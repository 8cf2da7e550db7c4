"""Tool types. A lookup tool returns data to the model; a call control tool ends the agent's session."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from hub.cdr.events import DisconnectedBy
from hub.config.phrases import FillerPhrases, Phrase
from hub.config.telephony.destination import Destination
from hub.config.tools.base import ToolPhrases
from hub.providers.events import ToolDefinition
from media.agent.core.context import HandoffInfo

type ToolArguments = dict[str, Any]
type CallAction = Callable[[], None]


class CallControl(Protocol):
    """The operations that an agent session can perform on its call."""

    def answer(self) -> None: ...

    def hang_up(self, by: DisconnectedBy = "agent") -> None: ...

    def transfer(self, to: str | Destination, whisper: Callable[[], bytes] | None = None) -> None:
        """Transfer the call, blocking until that succeeds, or raise TransferError.

        In a warm transfer, `whisper` returns the audio that is played to the answering party first.
        """

    def hand_off(self, handoff: HandoffInfo) -> None:
        """Replace this agent with `handoff.agent`."""

    def mark_failed(self, detail: str) -> None:
        """Record the call as failed with the outcome `detail`, regardless of how it ends."""


@dataclass(frozen=True)
class LookupTool:
    definition: ToolDefinition
    run: Callable[[ToolArguments], str]
    phrases: ToolPhrases
    timeout_seconds: float = 16
    label: str = ""  # The display name, if the tool's name is generated.


@dataclass(frozen=True)
class CallControlTool:
    definition: ToolDefinition
    # Runs before any announcement, and raises ToolError to reject the arguments.
    prepare_action: Callable[[ToolArguments], CallAction]
    say_before: Phrase = field(default_factory=Phrase)
    say_while: FillerPhrases = field(default_factory=FillerPhrases)
    # "Wait, one more thing" cancels a hangup, but "okay, thanks" must not cancel a transfer.
    is_interruptible: bool = False


def build_string_schema(descriptions: dict[str, str], *required: str) -> dict[str, Any]:
    """Build the JSON Schema of an object with a string property for each key of `descriptions`."""
    properties = {
        name: {"type": "string", "description": description} for name, description in descriptions.items()
    }
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})
