"""LLM chat through OpenAI's `/chat/completions` endpoint."""

import re
import uuid
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence, Set
from dataclasses import asdict, replace
from typing import ClassVar

import orjson

from hub.net.http_client import iter_sse_events
from hub.providers.client import JsonDict
from hub.providers.error_mapping import get_text_field
from hub.providers.events import (
    ChatMessage,
    LlmEvent,
    ReplyDone,
    TextDelta,
    TokenUsage,
    ToolCall,
    ToolDefinition,
)
from hub.providers.llm import BaseLlm
from hub.providers.openai.client import OpenAICompatibleClient, build_model_field
from hub.providers.openai.errors import OpenAIApiError
from hub.schema.model_configs import LlmConfig

REASONING_EFFORT = "reasoning_effort"
# For servers that reject an oversized request instead of truncating it, so an overestimate loses nothing.
LARGE_CONTEXT_TOKENS = 100_000

# The reasoning efforts to try, lowest first, by model name. An unknown name (a deployment's) gets all.
_EFFORTS_BY_PATTERN = (
    (r"gpt-[34]|chatgpt|.*-chat-latest", ()),
    (r"o\d|gpt-[\d.]+-astra", ("low",)),
    (r"gpt-5(-|$)", ("minimal", "low")),
    (r"", ("none", "minimal", "low")),
)

# The parameters rejected by each (URL, model), as `name` or `name=value`, so that only one request retries.
_rejected_parameters: defaultdict[tuple[str, str], set[str]] = defaultdict(set)


def build_chat_request(messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]) -> JsonDict:
    body: JsonDict = {"messages": [_serialize_message(message) for message in messages], "stream": True}
    if tools:
        body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in tools]
    return body


def summarize_chat_request(body: JsonDict) -> JsonDict:
    """Return `body` for the call log, without the messages that earlier requests already sent."""
    messages = body["messages"]
    earlier_count = max(
        (number for number, message in enumerate(messages, 1) if message["role"] == "assistant"), default=0
    )
    tools = [tool["function"]["name"] for tool in body.get("tools", ())]
    return body | {"earlier_messages": earlier_count, "messages": messages[earlier_count:], "tools": tools}


def build_tool_call(call_id: str, name: str, arguments: str) -> ToolCall:
    """Build a `ToolCall`, with defaults for the ID and arguments, which some servers omit."""
    return ToolCall(call_id or f"call_{uuid.uuid4().hex[:24]}", name, arguments or "{}")


def _serialize_message(message: ChatMessage) -> JsonDict:
    fields: JsonDict = {"role": message.role, "content": message.text}
    if message.role == "tool":
        fields["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        fields["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    return fields


class ChatCompletionParser:
    """Assembles a streamed chat completion from its chunks. Sans-I/O."""

    def __init__(self, error_class: type[OpenAIApiError] = OpenAIApiError) -> None:
        self._error_class = error_class
        self.finish_reason = ""
        self._id = ""
        self._text = ""
        self._usage: JsonDict = {}
        self._calls: list[ToolCall] = []
        self._call_positions: dict[object, int] = {}  # A fragment's `index` to its position in `_calls`.

    def parse_chunk(self, chunk: JsonDict) -> Iterator[TextDelta]:
        if error := chunk.get("error"):
            raise self._error_class(error)
        self._id = get_text_field(chunk, "id") or self._id
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices") or ():
            self.finish_reason = get_text_field(choice, "finish_reason") or self.finish_reason
            delta = choice.get("delta") or {}
            for fragment in delta.get("tool_calls") or ():
                self._merge_call_fragment(fragment)
            if text := get_text_field(delta, "content") or get_text_field(delta, "refusal"):
                self._text += text
                yield TextDelta(text)

    def iter_final_events(self) -> Iterator[TokenUsage | ReplyDone]:
        if usage := self._usage:
            yield TokenUsage.from_totals(usage.get("prompt_tokens"), usage.get("completion_tokens"))
        is_truncated = self.finish_reason in ("length", "content_filter")
        calls = () if is_truncated else self._calls
        yield ReplyDone(tuple(build_tool_call(call.id, call.name, call.arguments) for call in calls))

    def build_summary(self) -> JsonDict:
        return {
            "id": self._id,
            "content": self._text,
            "tool_calls": [asdict(call) for call in self._calls],
            "finish_reason": self.finish_reason,
            "usage": self._usage,
        }

    def _merge_call_fragment(self, fragment: JsonDict) -> None:
        index = fragment.get("index")
        call_id = get_text_field(fragment, "id")
        position = self._call_positions.get(index)
        # Some servers give every call the same index, or none, so a new ID also starts a new call.
        if position is None or call_id not in ("", self._calls[position].id):
            position = len(self._calls)
            self._call_positions[index] = position
            self._calls.append(ToolCall(call_id, "", ""))
        call = self._calls[position]
        function = fragment.get("function") or {}
        self._calls[position] = replace(
            call,
            name=call.name or get_text_field(function, "name"),
            arguments=call.arguments + get_text_field(function, "arguments"),
        )


def is_temperature_sent(model: str, config: LlmConfig) -> bool:
    return "temperature" in minimize_reasoning({"temperature": config.temperature}, model, config, set())


def minimize_reasoning(parameters: JsonDict, model: str, config: LlmConfig, rejected: Set[str]) -> JsonDict:
    """Return `parameters` with the lowest reasoning effort that is not in `rejected`, to minimize latency.

    The temperature is removed if the model will still reason, since it accepts none then.
    """
    base_model = model.removeprefix("ft:")
    efforts = next(values for pattern, values in _EFFORTS_BY_PATTERN if re.match(pattern, base_model))
    if REASONING_EFFORT not in rejected:
        allowed_efforts = [effort for effort in efforts if f"{REASONING_EFFORT}={effort}" not in rejected]
        if allowed_efforts:
            parameters = parameters | {REASONING_EFFORT: allowed_efforts[0]}
    if (parameters | config.extra_options).get(REASONING_EFFORT) in (None, "none"):
        return parameters
    return {name: value for name, value in parameters.items() if name != "temperature"}


class OpenAICompatibleLlm(BaseLlm):
    client: OpenAICompatibleClient

    def stream_chat(
        self, config: LlmConfig, messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> Generator[LlmEvent]:
        model = self.resolve_model(config)
        body = build_model_field(model) | config.extra_options | build_chat_request(messages, tools)
        rejected = _rejected_parameters[self.client.url, model]
        with self.client.error_translator.translate_errors():
            while True:
                previously_rejected = frozenset(rejected)
                candidates = self._build_optional_parameters(config, previously_rejected)
                optional = {name: value for name, value in candidates.items() if name not in rejected}
                try:
                    yield from self._stream_completion(optional | body)
                    return
                except OpenAIApiError as error:
                    rejections = error.find_rejected_parameters(
                        {name: optional[name] for name in optional.keys() - body}
                    )
                    if not rejections:
                        raise
                    # A value that is rejected twice has no alternative, so the whole parameter is dropped.
                    rejected |= {
                        name if rejection in previously_rejected else rejection
                        for name, rejection in rejections.items()
                    }

    def _build_optional_parameters(self, config: LlmConfig, rejected: Set[str]) -> JsonDict:
        """Return the request parameters that may be dropped if the server rejects them."""
        return {"temperature": config.temperature, "stream_options": {"include_usage": True}}

    def _normalize_chunk(self, chunk: JsonDict) -> JsonDict:
        """Return `chunk` with any vendor-specific fields copied to OpenAI's."""
        return chunk

    def _stream_completion(self, body: JsonDict) -> Iterator[LlmEvent]:
        self.client.trace_redacted("sent", {"type": "chat.request", **summarize_chat_request(body)})
        completion = ChatCompletionParser(self.client.api_error_class)
        has_ended = False
        with self.client.http_api.create_chat_completion(body) as response:
            # Reading past the last event lets the connection return to the pool.
            for event in iter_sse_events(response):
                if event.data == "[DONE]":
                    has_ended = True
                elif event.data:
                    yield from completion.parse_chunk(self._normalize_chunk(orjson.loads(event.data)))
        if not (has_ended or completion.finish_reason):
            raise ConnectionError("the reply stopped before its end")
        self.client.trace_redacted("received", {"type": "chat.result", **completion.build_summary()})
        yield from completion.iter_final_events()


class OpenAILlm(OpenAICompatibleLlm):
    models: ClassVar[tuple[str, ...]] = ("gpt-5.4-mini", "gpt-6-luna", "gpt-5.6-luna", "gpt-5.5")

    @classmethod
    def accepts_temperature(cls, config: LlmConfig) -> bool:
        return is_temperature_sent(cls.resolve_model(config), config)

    @classmethod
    def get_context_tokens(cls, config: LlmConfig) -> int:
        if re.match(r"gpt-\d|o\d", cls.resolve_model(config)):
            return LARGE_CONTEXT_TOKENS
        return super().get_context_tokens(config)

    def _build_optional_parameters(self, config: LlmConfig, rejected: Set[str]) -> JsonDict:
        parameters = super()._build_optional_parameters(config, rejected)
        return minimize_reasoning(parameters, self.resolve_model(config), config, rejected)
