"""The scripted vendor's messages in OpenAI's wire format, encoded in advance to save CPU."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from benchmarks.load.speech import SENTENCES
from hub.audio.g711 import SAMPLE_RATE
from hub.providers.openai.tts import PCM_SAMPLE_RATE

CHUNK_SECONDS = 0.1  # Audio in one message.
STEP_SECONDS = 0.02  # Interval between chunks and between words, so audio is sent at five times real time.
TURN_PLACEHOLDER = b"@turn@"  # Replaced by the turn number, which makes each turn's IDs unique.
QUESTION = "Where is my order?"
REPLY_TEXT = " ".join(SENTENCES)
REPLY_WORDS = [f"{word} " for word in REPLY_TEXT.split()]
STT_PATH = "/v1/audio/transcriptions"
LLM_PATH = "/v1/chat/completions"
TTS_PATH = "/v1/audio/speech"


class HttpResponse(NamedTuple):
    content_type: str
    chunks: list[bytes]


def encode_event(event_type: str, **fields: Any) -> bytes:
    return orjson.dumps(
        {"type": event_type, "event_id": f"event_{event_type}_{TURN_PLACEHOLDER.decode()}", **fields}
    )


_UTTERANCE_ID, _ITEM_ID, _RESPONSE_ID = (
    f"{name}_{TURN_PLACEHOLDER.decode()}" for name in ("utterance", "item", "response")
)
SESSION_CREATED = encode_event("session.created", session={"type": "realtime"})
SESSION_UPDATED = encode_event("session.updated", session={"type": "realtime"})
SPEECH_STARTED = encode_event("input_audio_buffer.speech_started", item_id=_UTTERANCE_ID, audio_start_ms=0)
SPEECH_STOPPED = [
    encode_event("input_audio_buffer.speech_stopped", item_id=_UTTERANCE_ID, audio_end_ms=0),
    encode_event("input_audio_buffer.committed", item_id=_UTTERANCE_ID),
    encode_event(
        "conversation.item.input_audio_transcription.completed",
        item_id=_UTTERANCE_ID,
        content_index=0,
        transcript=QUESTION,
        usage={"type": "duration", "seconds": 3},
    ),
]
TRANSFER_TOOL = "transfer_to_desk"  # The vendor calls it immediately in any session that declares it.
_RESPONSE_CREATED = encode_event("response.created", response={"id": _RESPONSE_ID, "status": "in_progress"})
_TOOL_CALL = {"type": "function_call", "call_id": "call_1", "name": TRANSFER_TOOL, "arguments": "{}"}
TRANSFER_EVENTS = [
    _RESPONSE_CREATED,
    encode_event(
        "response.done", response={"id": _RESPONSE_ID, "status": "completed", "output": [_TOOL_CALL]}
    ),
]
_RATE_LIMIT_ERROR = {"type": "tokens", "code": "rate_limit_exceeded", "message": "Rate limit reached."}
_FAILED_STATUS = {"status": "failed", "status_details": {"type": "failed", "error": _RATE_LIMIT_ERROR}}
RATE_LIMIT_EVENTS = [
    _RESPONSE_CREATED,
    encode_event("response.done", response={"id": _RESPONSE_ID, **_FAILED_STATUS}),
]
RATE_LIMIT_BODY = orjson.dumps({"error": _RATE_LIMIT_ERROR})  # Body of an HTTP 429 response.


def iter_realtime_reply(audio: bytes, bytes_per_second: int = SAMPLE_RATE) -> Iterator[list[bytes]]:
    """Yield the Realtime events of a reply with `audio`, as one list for each step."""
    output_ids = {"response_id": _RESPONSE_ID, "output_index": 0}
    content_ids = output_ids | {"item_id": _ITEM_ID, "content_index": 0}
    item = {"id": _ITEM_ID, "type": "message", "role": "assistant", "content": []}
    steps = [
        [encode_event("response.output_audio.delta", **content_ids, delta=b64encode(chunk).decode())]
        for chunk in _split_audio(audio, bytes_per_second)
    ]
    for step, word in zip(steps, REPLY_WORDS, strict=False):
        step.append(encode_event("response.output_audio_transcript.delta", **content_ids, delta=word))
    yield [
        _RESPONSE_CREATED,
        encode_event("response.output_item.added", **output_ids, item=item),
        encode_event("conversation.item.added", item=item),
        encode_event("response.content_part.added", **content_ids, part={"type": "audio", "transcript": ""}),
        *steps[0],
    ]
    yield from steps[1:]
    completed_item = item | {"content": [{"type": "output_audio", "transcript": REPLY_TEXT}]}
    final_fields = {
        "status": "completed",
        "output": [completed_item],
        "usage": {"input_tokens": 90, "output_tokens": 90},
    }
    yield [
        encode_event("response.output_audio.done", **content_ids),
        encode_event("response.output_audio_transcript.done", **content_ids, transcript=REPLY_TEXT),
        encode_event(
            "response.content_part.done", **content_ids, part={"type": "audio", "transcript": REPLY_TEXT}
        ),
        encode_event("conversation.item.done", item=completed_item),
        encode_event("response.output_item.done", **output_ids, item=completed_item),
        encode_event("response.done", response={"id": _RESPONSE_ID, **final_fields}),
    ]


def build_http_responses(sentence_pcm: bytes) -> dict[str, HttpResponse]:
    """Return the STT, LLM and TTS responses by request path."""
    chunk_fields = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    choices: list[dict[str, Any]] = [{"delta": {"content": word}} for word in REPLY_WORDS]
    choices.append({"delta": {}, "finish_reason": "stop"})
    payloads = [
        *(orjson.dumps(chunk_fields | {"choices": [{"index": 0, **choice}]}) for choice in choices),
        b"[DONE]",
    ]
    return {
        STT_PATH: HttpResponse("application/json", [orjson.dumps({"text": QUESTION})]),
        LLM_PATH: HttpResponse("text/event-stream", [b"data: %s\n\n" % payload for payload in payloads]),
        TTS_PATH: HttpResponse("audio/pcm", _split_audio(sentence_pcm, 2 * PCM_SAMPLE_RATE)),
    }


def _split_audio(audio: bytes, bytes_per_second: int) -> list[bytes]:
    chunk_bytes = round(bytes_per_second * CHUNK_SECONDS)
    return [audio[start : start + chunk_bytes] for start in range(0, len(audio), chunk_bytes)]
