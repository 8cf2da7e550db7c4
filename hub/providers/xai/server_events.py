"""A sans-I/O parser for the server events in which xAI differs from OpenAI's Realtime protocol."""

from collections.abc import Iterator
from dataclasses import replace

from hub.providers.client import JsonDict
from hub.providers.common.tool_name_aliases import get_original_name
from hub.providers.events import (
    AudioDelta,
    InputTranscript,
    RealtimeEvent,
    ReplyDone,
    SpeechStarted,
    TextDelta,
)
from hub.providers.openai.server_events import OpenAIServerEventParser
from hub.providers.xai.client_events import RESERVED_TOOL_NAMES


class XaiServerEventParser(OpenAIServerEventParser):
    """Holds each input transcript until the reply's first output, since xAI resends it whenever it grows."""

    def __init__(self) -> None:
        super().__init__()
        self.tool_aliases: dict[str, str] = {}
        self._has_replied = False  # Since the caller last spoke.
        self._pending_transcript: InputTranscript | None = None
        self._emitted_texts: dict[str, str] = {}  # By utterance ID.

    def parse_event(self, event: JsonDict) -> Iterator[RealtimeEvent]:
        if event["type"] == "response.done" and event.get("usage"):
            event = event | {"response": (event.get("response") or {}) | {"usage": event["usage"]}}
        for parsed_event in super().parse_event(event):
            match parsed_event:
                case InputTranscript():
                    pending = self._pending_transcript
                    if pending and pending.utterance_id != parsed_event.utterance_id:
                        yield from self._flush_transcript()
                    self._pending_transcript = parsed_event
                    if self._has_replied and event.get("status") != "in_progress":
                        yield from self._flush_transcript()
                case SpeechStarted():
                    self._has_replied = False
                    yield parsed_event
                    if self._reply:  # xAI cancels it on barge-in, sometimes without `response.done`.
                        yield from self._end_reply(self._reply, {"status": "cancelled"})
                case AudioDelta() | TextDelta() | ReplyDone(cancelled=False):
                    self._has_replied = True
                    yield from self._flush_transcript()
                    if isinstance(parsed_event, ReplyDone):
                        yield self._filter_tool_calls(parsed_event)
                    else:
                        yield parsed_event
                case _:
                    yield parsed_event

    def _flush_transcript(self) -> Iterator[InputTranscript]:
        """Yield the part of the pending transcript that has not been emitted yet."""
        transcript = self._pending_transcript
        if not transcript:
            return
        self._pending_transcript = None
        emitted_text = self._emitted_texts.get(transcript.utterance_id)
        if transcript.text != emitted_text:
            self._emitted_texts[transcript.utterance_id] = transcript.text
            yield InputTranscript(
                transcript.utterance_id, transcript.text.removeprefix(emitted_text or "").strip()
            )

    def _filter_tool_calls(self, reply_done: ReplyDone) -> ReplyDone:
        """Drop the searches that xAI ran itself, and restore the original names of the other calls."""
        tool_calls = tuple(
            replace(call, name=get_original_name(call.name, self.tool_aliases))
            for call in reply_done.tool_calls
            if call.name not in RESERVED_TOOL_NAMES
        )
        return ReplyDone(tool_calls)
