"""The state that all parts of one agent session share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from hub.cdr.events import (
    FaultKind,
    NoteEvent,
    PipelineStage,
    VendorEvent,
)
from hub.cdr.usage_counter import UsageCounter
from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.providers.base import AiProvider
from hub.schema.model_configs import ModelConfig
from hub.text.languages import LANGUAGES, Language
from media.agent.audio.playout import SpeechPlayout
from media.call.event_log import EventLog
from media.runtime.call_timers import TaskGroup, Timeline


@dataclass(frozen=True)
class CallInfo:
    """The properties of a call that stay the same across agent handoffs."""

    config: ConfigSnapshot
    caller: str
    timeline: Timeline
    event_log: EventLog
    audio_enabled: bool = True  # False in a text test.
    started_at: float = 0  # Call time at which the first agent of the handoff chain joined.
    usage_counter: UsageCounter = field(default_factory=UsageCounter)


@dataclass(frozen=True)
class HandoffInfo:
    """The agent that takes the call, and what the previous agent passed to it."""

    agent: Agent
    hop_count: int = 0  # The number of agents before this one.
    briefing: str = ""  # Appended to the agent's instructions.


class AgentContext:
    def __init__(self, call: CallInfo, handoff: HandoffInfo, on_error: Callable[[Exception], None]) -> None:
        self.config = call.config
        self.caller = call.caller
        self.audio_enabled = call.audio_enabled
        self.timeline = call.timeline
        self.usage_counter = call.usage_counter
        self.started_at = call.started_at
        self.handoff = handoff
        self.agent = handoff.agent
        self.log_event = call.event_log.write
        self.history = call.event_log.history
        self.history_start_index = len(self.history)  # Earlier events belong to previous agents.
        self.tasks = TaskGroup(on_error)
        self.playout = SpeechPlayout(self.timeline, self.log_event)

    @property
    def phrases(self) -> Language:
        """The built-in phrases in the agent's language."""
        return LANGUAGES[self.agent.language or self.config.language]

    def log_note(self, text: str, fault: FaultKind | None = None, tool_server: str = "") -> None:
        self.log_event(
            NoteEvent(
                at=self.timeline.now, text=text, problem=bool(fault), fault=fault, tool_server=tool_server
            )
        )

    def log_provider_failure(
        self, text: str, provider: str, pipeline_stage: PipelineStage | None = None, backup: str = ""
    ) -> None:
        self.log_event(
            NoteEvent(
                at=self.timeline.now,
                text=text,
                problem=True,
                provider=provider,
                lap=pipeline_stage,
                backup=backup,
            )
        )

    def open_provider(self, config: ModelConfig) -> AiProvider:
        """Create the provider client for `config`, logging its messages to the CDR and metering its usage."""

        def log_vendor_event(direction: Literal["sent", "received"], message: dict[str, Any]) -> None:
            event_id = str(message.get("event_id") or message.get("id") or "")
            self.log_event(
                VendorEvent(
                    at=self.timeline.now,
                    id=event_id,
                    provider=config.provider,
                    direction=direction,
                    message=message,
                )
            )

        return self.config.get_provider(config.provider).create_client(log_vendor_event, self.usage_counter)
