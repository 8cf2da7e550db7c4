"""A sans-I/O parser from a hosted agent's messages to realtime events.

An agent sends `agent_response_complete` only if it is configured to. Otherwise a reply ends at the next
caller turn or tool call, or at a ping after its playback.
"""

from base64 import b64decode
from collections.abc import Iterator

import orjson

from hub.audio.g711 import SAMPLE_RATE
from hub.audio.resample import Transcoder
from hub.providers.client import JsonDict
from hub.providers.error_mapping import get_text_field
from hub.providers.events import (
    AudioDelta,
    InputTranscript,
    RealtimeEvent,
    ReplyDone,
    ReplyStarted,
    SpeechStarted,
    SpeechStopped,
    TextDelta,
    ToolCall,
)

REPLY_IDLE_SECONDS = 1.0  # After the playback of a reply's audio, until a ping ends the reply.


class ElevenLabsServerEventParser:
    def __init__(self, to_ulaw: Transcoder) -> None:
        self.is_replying = False
        self.playback_ends_at = 0.0
        self._to_ulaw = to_ulaw
        self._reply_count = 0
        self._utterance_count = 0
        self._interrupted_id = -1  # Audio up to this event ID was cancelled by a barge-in.
        self._is_caller_speaking = False
        self._has_text = False

    def parse_message(self, message: JsonDict, now: float) -> Iterator[RealtimeEvent]:
        match message["type"]:
            case "audio" if int(message["audio_event"]["event_id"]) > self._interrupted_id:
                yield from self._begin_reply(now)
                ulaw = self._to_ulaw(b64decode(message["audio_event"]["audio_base_64"]))
                self.playback_ends_at = max(self.playback_ends_at, now) + len(ulaw) / SAMPLE_RATE
                yield AudioDelta(ulaw)
            case "agent_response":
                if text := get_text_field(message["agent_response_event"], "agent_response").strip():
                    yield from self._begin_reply(now)
                    yield TextDelta(f" {text}" if self._has_text else text)
                    self._has_text = True
            case "client_tool_call":
                call = message["client_tool_call"]
                arguments = orjson.dumps(call.get("parameters") or {}).decode()
                yield from self._begin_reply(now)
                yield from self.end_reply(
                    ToolCall(
                        get_text_field(call, "tool_call_id"), get_text_field(call, "tool_name"), arguments
                    )
                )
            case "agent_tool_response" if message["agent_tool_response"].get("tool_name") == "skip_turn":
                yield from self._begin_reply(now)  # The agent stays silent: an empty reply.
                yield from self.end_reply()
            case "interruption":
                self._interrupted_id = int(message["interruption_event"]["event_id"])
                yield from self._begin_utterance()
                yield from self.end_reply(cancelled=True)
            case "user_transcript":
                text = get_text_field(message["user_transcription_event"], "user_transcript")
                yield from self._parse_user_transcript(text)
            case "agent_response_complete":
                yield from self.end_reply()
            case "ping" if now > self.playback_ends_at + REPLY_IDLE_SECONDS:
                yield from self.end_reply()

    def end_reply(self, *tool_calls: ToolCall, cancelled: bool = False) -> Iterator[RealtimeEvent]:
        if self.is_replying:
            self.is_replying = False
            yield ReplyDone(tool_calls, cancelled)

    def _begin_reply(self, now: float) -> Iterator[RealtimeEvent]:
        if not self.is_replying:
            self.is_replying = True
            self.playback_ends_at = now
            self._has_text = self._is_caller_speaking = False
            self._reply_count += 1
            yield ReplyStarted(f"reply_{self._reply_count}")

    def _begin_utterance(self) -> Iterator[RealtimeEvent]:
        if not self._is_caller_speaking:
            self._is_caller_speaking = True
            self._utterance_count += 1
            yield SpeechStarted(f"utterance_{self._utterance_count}")

    def _parse_user_transcript(self, text: str) -> Iterator[RealtimeEvent]:
        if any(map(str.isalnum, text)):  # Silence is transcribed as "...".
            yield from self._begin_utterance()
            yield from self.end_reply()
            self._is_caller_speaking = False
            utterance_id = f"utterance_{self._utterance_count}"
            yield SpeechStopped(utterance_id)
            yield InputTranscript(utterance_id, text.strip())
