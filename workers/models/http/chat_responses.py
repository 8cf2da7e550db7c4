"""Serialization of generation events as OpenAI chat completions."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hub.providers.events import TextDelta, ToolCall
from workers.models.on_demand.ipc_messages import GenerationFinished

type CompletionJson = dict[str, Any]
type CompletionEvent = TextDelta | ToolCall | GenerationFinished


def build_completion(model: str, events: Sequence[CompletionEvent]) -> CompletionJson:
    """Build a non-streaming response from all `events` of one generation."""
    finish = next(event for event in events if isinstance(event, GenerationFinished))
    choice = {"index": 0, "message": _build_message(events), "finish_reason": finish.reason}
    return _build_envelope("chat.completion", model) | {"choices": [choice]} | _build_usage(finish)


def stream_completion_chunks(model: str, events: Iterable[CompletionEvent]) -> Iterator[str]:
    """Yield one server-sent event for each of `events`, and then the terminator."""
    envelope = _build_envelope("chat.completion.chunk", model)
    for event in events:
        if isinstance(event, GenerationFinished):
            choice = {"index": 0, "delta": {}, "finish_reason": event.reason}
            chunk = {"choices": [choice]} | _build_usage(event)
        else:
            choice = {"index": 0, "delta": _build_message([event], index=0), "finish_reason": None}
            chunk = {"choices": [choice]}
        yield f"data: {json.dumps(envelope | chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _build_envelope(object_type: str, model: str) -> CompletionJson:
    completion_id = f"chatcmpl-{uuid.uuid4().hex}"
    return {"id": completion_id, "object": object_type, "created": int(time.time()), "model": model}


def _build_message(events: Sequence[CompletionEvent], **tool_call_fields: int) -> CompletionJson:
    text = "".join(event.text for event in events if isinstance(event, TextDelta))
    tool_calls = [
        {"id": event.id, "type": "function", "function": {"name": event.name, "arguments": event.arguments}}
        | tool_call_fields
        for event in events
        if isinstance(event, ToolCall)
    ]
    message: CompletionJson = {"role": "assistant", "content": text or None}
    if tool_calls:
        message["tool_calls"] = tool_calls
    return message


def _build_usage(finish: GenerationFinished) -> CompletionJson:
    counts = {"prompt_tokens": finish.input_tokens, "completion_tokens": finish.output_tokens}
    return {"usage": counts | {"total_tokens": sum(counts.values())}} if finish.input_tokens else {}
