"""A fake of Groq: the OpenAI double's replies and faults, validated against the groq SDK's types.

`stream_errors` lists errors that end the next replies: a string is sent in `x_groq`, a dict as an SSE
event.
"""

import json

from groq.types import ModelListResponse
from groq.types.chat import ChatCompletionChunk
from groq.types.chat.completion_create_params import CompletionCreateParams

from tests.doubles import openai
from tests.doubles.openai_script import build_error, validate_schema

REASONING_EFFORTS = {"openai/gpt-oss": ("low", "medium", "high"), "qwen/": ("none", "default")}
MODELS = ("openai/gpt-oss-120b", "whisper-large-v3")
USAGE = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}


class GroqServer(openai.OpenAIServer):
    def __init__(self):
        super().__init__("gsk_double0123456789abcdef")
        self.RequestHandlerClass = _Handler
        self.url = f"{self.origin}/openai/v1"
        self.stream_errors = []


class _Handler(openai._Handler):
    prefix = "/openai/v1/"

    def _list_models(self):
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "Groq"} for name in MODELS]
        self._send_json(validate_schema(ModelListResponse, {"object": "list", "data": models}))

    def _validate_request(self, route, _, fields):
        self._require(route == "chat/completions", "The double supports only chat completions.")
        super()._validate_request(route, CompletionCreateParams, fields)
        efforts = next(
            (values for name, values in REASONING_EFFORTS.items() if fields["model"].startswith(name)), ()
        )
        self._require(fields.get("reasoning_effort") in (None, *efforts), "Bad `reasoning_effort`.")
        self._require(len(fields.get("tools", ())) <= 128, "'tools' has at most 128 items.")
        return fields

    def _encode_events(self, chunks):
        error = self.server.stream_errors.pop(0) if self.server.stream_errors else None
        if isinstance(error, str):
            chunks = [*chunks[:2], chunks[-1] | {"x_groq": {"error": error}}]
        else:
            chunks[-1]["x_groq"] = {"id": "req_1", "usage": USAGE}
        events = [f"data: {json.dumps(validate_schema(ChatCompletionChunk, chunk))}\n\n" for chunk in chunks]
        if isinstance(error, dict):
            return [*events[:2], f"event: error\ndata: {json.dumps({'error': build_error(**error)})}\n\n"]
        return [*events, "data: [DONE]\n\n"]
