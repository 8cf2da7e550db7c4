"""The interfaces between an agent session, its engine and its tools."""

from collections.abc import Sequence
from typing import Protocol

from hub.providers.events import ToolCall, ToolDefinition
from media.agent.audio.speech_handle import SpeechHandle


class ToolRunner(Protocol):
    """The agent's tools, as an engine uses them."""

    @property
    def definitions(self) -> Sequence[ToolDefinition]: ...

    def start_turn(self) -> None:
        """Reset the limit on tool rounds for a new user turn."""

    def run_calls(self, calls: Sequence[ToolCall], after: SpeechHandle) -> None:
        """Start the `calls` that came with the speech `after`. Each leads to one `add_tool_result`."""


class AgentEngine(Protocol):
    """Consumes caller audio, generates replies and queues them for playout. Only `connect` blocks."""

    @property
    def is_user_speaking(self) -> bool:
        """Whether a user turn is in progress."""

    @property
    def is_waiting_for_provider(self) -> bool:
        """Whether the engine awaits a provider for anything other than speech already queued for playout."""

    def connect(self) -> None: ...

    def receive_frame(self, frame: bytes) -> None: ...

    def submit_user_text(self, text: str) -> None:
        """Add `text` as a user turn, and generate a reply."""

    def generate_phrase(self, guidance: str) -> SpeechHandle:
        """Queue one short utterance that the model words itself, following `guidance`."""

    def add_to_history(self, speech: SpeechHandle) -> None:
        """Add `speech`, which the model did not generate, to its conversation history."""

    def update_tools(self) -> None:
        """Apply a change to `ToolRunner.definitions`."""

    def add_tool_result(self, call: ToolCall, result: str) -> None: ...

    def generate_reply(self, *, allow_tools: bool = True) -> None:
        """Generate a reply to the tool results, unless a user turn in progress will trigger one anyway."""

    def close(self) -> None: ...
