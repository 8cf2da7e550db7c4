"""The parser for the server events of OpenAI's Realtime API. Sans-I/O.

Compatible servers omit fields and whole events, so nearly everything is optional here.
"""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from dataclasses import dataclass, field

from cachetools import FIFOCache

from hub.audio.g711 import SAMPLE_RATE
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
)
from hub.providers.openai.client_events import IGNORABLE_ERROR_EVENT_ID
from hub.providers.openai.errors import OpenAIApiError
from hub.providers.openai.llm import build_tool_call

MAX_TRACKED_REPLIES = 32  # To truncate a reply that is still playing, and to recognize its late events.
_RACE_ERROR_PATTERN = re.compile(
    r"cancel_not_active|active.response|truncat|audio_end_ms|already shorter", re.I
)


@dataclass(slots=True)
class _ReplyState:
    id: str
    has_server_id: bool  # False if `id` was generated here.
    status: str = ""  # Empty until the reply is done.
    char_count: int = 0
    samples_by_item: dict[str, int] = field(default_factory=dict)  # In playback order.
    items_with_text: set[str] = field(default_factory=set)
    calls: dict[str, JsonDict] = field(default_factory=dict)

    def has_text(self, item_id: str) -> bool:
        """Return whether text has arrived for `item_id`. An empty ID, on either side, matches any item."""
        return bool(self.items_with_text & {item_id, ""} if item_id else self.items_with_text)


class OpenAIServerEventParser:
    def __init__(self) -> None:
        self._replies: FIFOCache[str, _ReplyState] = FIFOCache(MAX_TRACKED_REPLIES)
        self._reply: _ReplyState | None = None
        self._utterance_count = 0
        self._reply_count = 0
        self._utterance_id = ""

    @property
    def is_replying(self) -> bool:
        return self._reply is not None

    def parse_event(self, event: JsonDict) -> Iterator[RealtimeEvent]:
        event_type: str = event["type"]
        if event_type.startswith("response."):
            yield from self._parse_response_event(event_type.removeprefix("response."), event)
            return
        item_id = get_text_field(event, "item_id")
        match event_type:
            case "input_audio_buffer.speech_started":
                self._utterance_count += 1
                self._utterance_id = item_id or f"utterance_{self._utterance_count}"
                yield SpeechStarted(self._utterance_id)
            case "input_audio_buffer.speech_stopped":
                yield SpeechStopped(item_id or self._utterance_id)
            case "conversation.item.input_audio_transcription.completed":
                yield InputTranscript(
                    item_id or self._utterance_id, get_text_field(event, "transcript").strip()
                )
            case "conversation.item.input_audio_transcription.failed":
                yield InputTranscript(item_id or self._utterance_id, "")
            case "error":
                _raise_unless_ignorable(event.get("error") or event)

    def truncate_reply(self, reply_id: str, played_seconds: float) -> list[tuple[str, int]]:
        """Return the items to truncate after a barge-in, each with the milliseconds of audio to keep."""
        reply = self._replies.get(reply_id)
        if not reply:
            return []
        truncations = []
        remaining_samples = max(round(played_seconds * SAMPLE_RATE), 0)
        items = list(reply.samples_by_item.items())
        for item_id, samples in items:
            # An unfinished item's text runs ahead of its audio, so it is truncated even if fully played.
            is_unfinished = item_id == items[-1][0] and reply.status != "completed"
            played_samples = min(remaining_samples, samples)
            reply.samples_by_item[item_id] = played_samples
            remaining_samples -= played_samples
            if item_id and (played_samples < samples or is_unfinished):
                truncations.append((item_id, played_samples * 1000 // SAMPLE_RATE))
        return truncations

    def _parse_response_event(self, event_type: str, event: JsonDict) -> Iterator[RealtimeEvent]:
        response = event.get("response") or {}
        reply_id = get_text_field(event, "response_id") or get_text_field(response, "id")
        reply = self._reply
        if not reply or (reply_id and reply.has_server_id and reply_id != reply.id):
            is_late_event = reply_id in self._replies or not (
                reply_id or _is_first_output(event_type, response)
            )
            if is_late_event and event_type != "created":
                return
            if reply:
                yield from self._end_reply(reply, {"status": "cancelled"})
            self._reply_count += 1
            reply = _ReplyState(reply_id or f"reply_{self._reply_count}", has_server_id=bool(reply_id))
            self._reply = reply
            self._replies[reply.id] = reply
            yield ReplyStarted(reply.id)

        item_id = get_text_field(event, "item_id")
        delta = get_text_field(event, "delta")
        reply.char_count += len(delta)
        if reply.char_count > MAX_REPLY_CHARS:
            raise ValueError("a reply does not end")
        match event_type.removeprefix("output_"):
            case "audio.delta":
                ulaw = a2b_base64(delta)
                reply.samples_by_item[item_id] = reply.samples_by_item.get(item_id, 0) + len(ulaw)
                yield AudioDelta(ulaw)
            case "audio_transcript.delta" | "text.delta":
                yield from _iter_text_delta(reply, item_id, delta)
            case "audio_transcript.done" | "text.done" if not reply.has_text(item_id):
                yield from _iter_text_delta(reply, item_id, _get_part_text(event))
            case "function_call_arguments.done":
                _record_call(reply, event)
            case "item.added" | "item.done" if _is_function_call(item := event.get("item") or {}):
                _record_call(reply, item)
            case "done":
                yield from self._end_reply(reply, response)

    def _end_reply(self, reply: _ReplyState, response: JsonDict) -> Iterator[RealtimeEvent]:
        self._reply = None
        reply.status = get_text_field(response, "status") or "completed"
        if usage := response.get("usage"):
            yield TokenUsage.from_totals(
                usage.get("input_tokens"),
                usage.get("output_tokens"),
                (usage.get("input_token_details") or {}).get("audio_tokens"),
                (usage.get("output_token_details") or {}).get("audio_tokens"),
            )
        if reply.status == "failed":
            raise OpenAIApiError((response.get("status_details") or {}).get("error") or "the reply failed")
        output = response.get("output") or ()
        if not reply.items_with_text:
            parts = (_get_part_text(part) for item in output for part in item.get("content") or ())
            yield from _iter_text_delta(reply, "", " ".join(filter(None, parts)))
        # Arguments also arrive for a reply that is later cancelled, whose tool calls must not run.
        call_items = [item for item in output if _is_function_call(item)] or list(reply.calls.values())
        calls = tuple(
            build_tool_call(
                get_text_field(call, "call_id"),
                get_text_field(call, "name"),
                get_text_field(call, "arguments"),
            )
            for call in call_items
            if reply.status == "completed"
        )
        yield ReplyDone(calls, cancelled=reply.status == "cancelled")


def _raise_unless_ignorable(details: object) -> None:
    """Raise the `details` of an error event, unless the error comes from a harmless race with the server."""
    error = OpenAIApiError(details)
    if isinstance(details, dict) and details.get("event_id") == IGNORABLE_ERROR_EVENT_ID:
        return
    if not _RACE_ERROR_PATTERN.search(f"{error.code} {error.param} {error.message}"):
        raise error


def _is_first_output(event_type: str, response: JsonDict) -> bool:
    """Return whether an event without a response ID can be the first of a new response."""
    return (
        event_type.endswith(".delta")
        or event_type == "function_call_arguments.done"
        or bool(response.get("output"))
    )


def _is_function_call(item: JsonDict) -> bool:
    return item.get("type") == "function_call"


def _record_call(reply: _ReplyState, fields: JsonDict) -> None:
    call = reply.calls.setdefault(get_text_field(fields, "call_id"), {})
    call.update({name: fields[name] for name in ("call_id", "name", "arguments") if fields.get(name)})


def _get_part_text(part: JsonDict) -> str:
    return get_text_field(part, "transcript") or get_text_field(part, "text")


def _iter_text_delta(reply: _ReplyState, item_id: str, text: str) -> Iterator[TextDelta]:
    if text:
        separator = " " if reply.items_with_text and item_id not in reply.items_with_text else ""
        reply.items_with_text.add(item_id)
        yield TextDelta(separator + text)
