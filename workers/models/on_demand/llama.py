"""LLM inference on llama.cpp, with tool calls and streaming."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import xllamacpp
from tokenizers import Tokenizer

from hub.providers.builtin.models import CONTEXT_TOKENS, CORE_COUNT
from hub.providers.client import JsonDict
from hub.providers.events import TextDelta, ToolCall, ToolDefinition
from workers.models.on_demand import chat_template
from workers.models.on_demand.ipc_messages import (
    GenerateCommand,
    GenerationFinished,
    InvalidModelRequestError,
    ModelFailureError,
)

_MIN_REPLY_TOKENS = 256
_TURN_START_TOKEN = 1
_TURN_END_TOKEN = 2


class LlamaEngine:
    def __init__(self, directory: Path) -> None:
        self._tokenizer = Tokenizer.from_file(directory / "tokenizer.json").compile()
        options = xllamacpp.CommonParams()
        options.model.path = str(directory / "model.gguf")
        options.n_ctx = CONTEXT_TOKENS
        options.n_parallel = 1
        options.cache_ram_mib = 512  # The prompt cache, for calls whose requests alternate.
        for cpu_options in (options.cpuparams, options.cpuparams_batch):
            cpu_options.n_threads = CORE_COUNT
            cpu_options.poll = 0
        options.verbosity = 1
        options.warmup = False
        # The server always opens an HTTP listener. It is unused, so protect it with a discarded key.
        options.hostnames = ["127.0.0.1"]
        options.api_keys = [secrets.token_hex()]
        options.ui = False
        self._server = xllamacpp.Server(options)

    def run(self, request: GenerateCommand, send: Callable[[Any], bool]) -> None:
        prompt = self._build_prompt(request)
        max_tokens = min(request.max_tokens, CONTEXT_TOKENS - len(prompt))
        text = ""
        sent_length = 0

        def has_tool_call() -> bool:
            return bool(request.tools) and chat_template.TOOL_CALL_START in text

        def forward_text(fragment: str) -> bool:
            """Send new text, withholding a possible tool call. Return False to stop generating."""
            nonlocal text, sent_length
            text += fragment
            visible_text = chat_template.strip_tool_call(text) if request.tools else text
            delta = visible_text[sent_length:]
            sent_length = len(visible_text)
            if delta and not send(TextDelta(delta)):
                return False
            return not has_tool_call()

        options = {"temperature": request.temperature, "n_predict": max_tokens}
        finish_reason = self._generate_text(prompt, options, forward_text)
        if has_tool_call():
            sent_text = text[:sent_length]
            call_prompt = [*prompt, *self._tokenize(sent_text + chat_template.TOOL_CALL_START)]
            if call := self._generate_tool_call(call_prompt, request.tools):
                send(call)
                finish_reason = "tool_calls"
                text += call.name + call.arguments
            elif not sent_text.strip():
                # The model produced neither text nor a valid call, so retry without tools to get a reply.
                self.run(request._replace(tools=()), send)
                return
        send(GenerationFinished(finish_reason, len(prompt), len(self._tokenize(text))))

    def _generate_tool_call(self, prompt: list[int], tools: Sequence[ToolDefinition]) -> ToolCall | None:
        """Generate a tool call under a grammar, which llama.cpp ignores if it cannot compile it."""
        fragments: list[str] = []

        def append_fragment(fragment: str) -> bool:
            fragments.append(fragment)
            return chat_template.TOOL_CALL_END not in "".join(fragments)

        grammar = xllamacpp.json_schema_to_grammar(chat_template.build_tool_call_schema(tools))
        self._generate_text(
            prompt, {"grammar": grammar, "temperature": 0, "n_predict": _MIN_REPLY_TOKENS}, append_fragment
        )
        return chat_template.parse_tool_call("".join(fragments), tools)

    def _generate_text(self, prompt: list[int], options: JsonDict, on_text: Callable[[str], bool]) -> str:
        """Pass generated text to `on_text` until that returns False, and return the finish reason."""
        last_event: JsonDict = {}

        def should_stop(event: JsonDict) -> bool:
            nonlocal last_event
            last_event = event
            return "choices" not in event or not on_text(event["choices"][0]["text"])

        self._server.handle_completions({"prompt": prompt, "stream": True} | options, should_stop)
        if "choices" not in last_event:
            raise ModelFailureError(f"The language model failed: {last_event}.")
        return last_event["choices"][0]["finish_reason"] or "stop"

    def _build_prompt(self, request: GenerateCommand) -> list[int]:
        """Tokenize the conversation, dropping its oldest turns to fit the context window."""
        system, *turns = (
            [_TURN_START_TOKEN, *self._tokenize(f"{role}\n{text}"), _TURN_END_TOKEN, *self._tokenize("\n")]
            for role, text in chat_template.format_turns(request.messages, request.tools)
        )
        reply_header = [_TURN_START_TOKEN, *self._tokenize("assistant\n")]
        available_tokens = CONTEXT_TOKENS - _MIN_REPLY_TOKENS - len(system) - len(reply_header)
        while sum(map(len, turns)) > available_tokens:
            if len(turns) <= 1:
                raise InvalidModelRequestError(
                    f"The request exceeds the model's context length of {CONTEXT_TOKENS} tokens."
                )
            # Drop several turns at a time, so that the next prompts share this one's cached prefix.
            del turns[: min(8, len(turns) - 1)]
        return [*system, *(token for turn in turns for token in turn), *reply_header]

    def _tokenize(self, text: str) -> list[int]:
        """Tokenize `text`, treating special-token syntax in it as plain text."""
        return self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
