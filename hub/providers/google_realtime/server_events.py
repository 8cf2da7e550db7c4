"""A sans-I/O parser from the server messages of the Gemini Live API to realtime events.

Gemini has no reply IDs, and its newest models report no voice activity. So a caller's turn starts at the
first message that implies it, and stops when the reply begins.
"""

from base64 import urlsafe_b64decode
from collections.abc import Iterator
from itertools import count

from hub.audio.resample import Downsampler
from hub.providers.client import JsonDict
from hub.providers.error_mapping import get_text_field
from hub.providers.events import (
    MAX_REPLY_CHARS,
    AudioDelta,
    InputTranscript,
    RealtimeEvent,
    ReplyDone,
    ReplyStarted,
    SpeechStarted,
    SpeechStopped,
    TextDelta,
    TokenUsage,
    ToolCall,
)
from hub.providers.google_realtime.tool_schemas import GeminiToolAdapter

OUTPUT_SAMPLE_RATE = 24_000
MAX_REJECTED_TOOL_CALLS = 3  # `toolCall` messages in a reply that was requested without tools.


class GeminiServerEventParser:
    def __init__(self, tool_adapter: GeminiToolAdapter) -> None:
        self.tool_adapter = tool_adapter
        self.is_model_turn = False  # It lasts until the reply's audio would have finished playing.
        self.is_replying = False
        self.is_caller_speaking = False
        self.is_transcribing = False  # The caller's transcript is arriving, so a reply is imminent.
        self.is_auto_reply_pending = False  # The caller's turn has ended, and its reply has not begun.
        self.is_reply_requested = False
        self.is_muted = False  # The rest of the model's turn is discarded.
        self.open_calls: dict[str, str] = {}  # Function names by call ID.
        self.rejected_call_ids: list[str] = []
        self._id_counter = count(1)
        self._is_output_expected = False  # The next output does not imply new caller speech.
        self._is_superseded = False  # The client interrupted this turn, so `interrupted` is no barge-in.
        self._tools_allowed = True
        self._rejection_count = 0
        self._utterance_id = ""
        self._input_text = ""
        self._is_transcript_pending = False
        self._reply_chars = 0
        self._downsampler = Downsampler(OUTPUT_SAMPLE_RATE)

    @property
    def is_busy(self) -> bool:
        return (
            self.is_model_turn or self.is_reply_requested or self.is_caller_speaking or bool(self.open_calls)
        )

    def record_reply_request(self, *, allow_tools: bool) -> None:
        self.is_reply_requested = self._is_output_expected = True
        self._tools_allowed = allow_tools
        self._rejection_count = 0

    def supersede_turn(self) -> None:
        """Record that the client is sending text, which interrupts the model's turn."""
        self._is_superseded = self.is_model_turn

    def parse_message(self, message: JsonDict) -> Iterator[RealtimeEvent]:
        content = message.get("serverContent") or {}
        activity = message.get("voiceActivity") or {}
        if usage := message.get("usageMetadata"):
            yield _parse_usage(usage)
        if cancellation := message.get("toolCallCancellation"):
            for call_id in cancellation.get("ids") or ():
                self.open_calls.pop(call_id, None)
        if cancellation or content.get("interrupted"):
            yield from self._handle_interruption()
        if "ACTIVITY_START" in (activity.get("type"), activity.get("voiceActivityType")):
            yield from self._begin_caller_turn()
        text = get_text_field(content.get("inputTranscription") or {}, "text")
        # During the model's turn, a transcript belongs to the utterance that the model is answering.
        if (text.strip() or content.get("interimInputTranscription")) and not self.is_model_turn:
            self.is_transcribing = True
            yield from self._begin_caller_turn()
        self._input_text = (self._input_text + text)[:MAX_REPLY_CHARS]
        if not self.is_muted:
            yield from self._parse_output(content)
        if function_calls := (message.get("toolCall") or {}).get("functionCalls"):
            yield from self._parse_tool_calls(function_calls)
        if content.get("generationComplete"):
            yield from self.end_reply()
        if content.get("turnComplete"):
            yield from self._complete_turn(will_continue=content.get("interactionStatus") == "IN_PROGRESS")

    def end_reply(
        self, tool_calls: tuple[ToolCall, ...] = (), *, cancelled: bool = False
    ) -> Iterator[RealtimeEvent]:
        if self.is_replying:
            if not cancelled and self._reply_chars:
                yield AudioDelta(self._downsampler.flush())
            if self._input_text.strip() and not self.is_caller_speaking:
                yield from self._flush_input_transcript()
            self.is_replying = False
            yield ReplyDone(tool_calls, cancelled)

    def abandon_caller_turn(self) -> Iterator[RealtimeEvent]:
        """End a caller turn that got no reply. Gemini ignores some utterances."""
        self.is_caller_speaking = self.is_transcribing = False
        yield from self._flush_input_transcript()

    def _parse_output(self, content: JsonDict) -> Iterator[RealtimeEvent]:
        parts = (content.get("modelTurn") or {}).get("parts") or ()
        audio_chunks = [
            get_text_field(part["inlineData"], "data") for part in parts if part.get("inlineData")
        ]
        text = get_text_field(content.get("outputTranscription") or {}, "text")
        # Text that arrives after its reply has ended does not start another reply.
        if audio_chunks or (text and (self.is_reply_requested or not self.is_model_turn)):
            yield from self._begin_reply()
        if not self.is_replying:
            return
        self._reply_chars += len(text) + sum(map(len, audio_chunks))
        if self._reply_chars > MAX_REPLY_CHARS:
            raise ValueError("a reply does not end")
        if text:
            yield TextDelta(text)
        for chunk in audio_chunks:
            if ulaw := self._downsampler.feed(urlsafe_b64decode(chunk)):
                yield AudioDelta(ulaw)

    def _parse_tool_calls(self, function_calls: list[JsonDict]) -> Iterator[RealtimeEvent]:
        if not self.is_muted:
            yield from self._begin_reply()
        tool_calls = tuple(map(self.tool_adapter.parse_call, function_calls))
        for tool_call, function_call in zip(tool_calls, function_calls, strict=True):
            self.open_calls[tool_call.id] = function_call["name"]
        self._is_output_expected = True
        if not self.is_muted and self._tools_allowed:
            yield from self.end_reply(tool_calls)
            return
        self.rejected_call_ids += [tool_call.id for tool_call in tool_calls]
        self._rejection_count += 1
        if self._rejection_count > MAX_REJECTED_TOOL_CALLS:
            raise ValueError("the model keeps calling tools that it may not use")

    def _begin_reply(self) -> Iterator[RealtimeEvent]:
        if self.is_replying:
            return
        if not self._is_output_expected:
            yield from self._begin_caller_turn()
        if self.is_caller_speaking:
            self.is_caller_speaking = False
            self.is_auto_reply_pending = True
            yield SpeechStopped(self._utterance_id)
        self.is_replying = self.is_model_turn = True
        self.is_reply_requested = self.is_transcribing = self.is_auto_reply_pending = False
        self._is_output_expected = self._is_superseded = False
        self._reply_chars = 0
        self._downsampler = Downsampler(OUTPUT_SAMPLE_RATE)
        yield ReplyStarted(f"reply_{next(self._id_counter)}")

    def _handle_interruption(self) -> Iterator[RealtimeEvent]:
        if not self._is_superseded:
            yield from self._begin_caller_turn()
        self.is_muted = self.is_muted or self.is_replying
        yield from self.end_reply(cancelled=True)

    def _complete_turn(self, *, will_continue: bool) -> Iterator[RealtimeEvent]:
        is_empty_turn = not (self.is_model_turn or will_continue)
        if is_empty_turn and self.is_reply_requested:
            yield from self._begin_reply()
        yield from self.end_reply(cancelled=self.is_muted)
        if is_empty_turn or (not self.is_caller_speaking and self._input_text.strip()):
            yield from self.abandon_caller_turn()
        if not self.is_reply_requested:
            self._tools_allowed = True
            self._rejection_count = 0
        self._is_output_expected = self._is_output_expected or will_continue
        self.is_model_turn = self.is_muted = self._is_superseded = False

    def _begin_caller_turn(self) -> Iterator[RealtimeEvent]:
        if not self.is_caller_speaking:
            if self._is_transcript_pending:
                yield from self._flush_input_transcript()
            self._utterance_id = f"utterance_{next(self._id_counter)}"
            self.is_caller_speaking = self._is_transcript_pending = True
            self.is_reply_requested = False
            self._tools_allowed = True
            yield SpeechStarted(self._utterance_id)

    def _flush_input_transcript(self) -> Iterator[InputTranscript]:
        text = self._input_text.strip()
        self._input_text = ""
        if text or self._is_transcript_pending:
            self._is_transcript_pending = False
            yield InputTranscript(self._utterance_id, text)


def _parse_usage(usage: JsonDict) -> TokenUsage:
    """Parse `usageMetadata`. Gemini counts thinking tokens separately, but they are output too."""
    output_tokens = sum(int(usage.get(name) or 0) for name in ("responseTokenCount", "thoughtsTokenCount"))
    return TokenUsage.from_totals(
        usage.get("promptTokenCount"),
        output_tokens,
        _count_audio_tokens(usage.get("promptTokensDetails") or []),
        _count_audio_tokens(usage.get("responseTokensDetails") or []),
    )


def _count_audio_tokens(details: list[JsonDict]) -> int:
    return sum(int(detail.get("tokenCount") or 0) for detail in details if detail.get("modality") == "AUDIO")
