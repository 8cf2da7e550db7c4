"""The Deepgram double with TTS and the model list. A query must match the SDK's client and types."""

import inspect
import json
from typing import get_args
from urllib.parse import parse_qsl, urlsplit

from deepgram.speak.v1.audio.client import AudioClient
from deepgram.speak.v1.audio.types import AudioGenerateRequestModel
from deepgram.types import ListModelsV1Response

from tests.doubles import deepgram, tts_base

MODELS = get_args(get_args(AudioGenerateRequestModel)[0])
PARAMETERS = {*inspect.signature(AudioClient.generate).parameters} - {"self", "text", "request_options"}
THALIA = {
    "name": "thalia",
    "canonical_name": "aura-2-thalia-en",
    "architecture": "aura-2",
    "languages": ["en", "en-US"],
    "metadata": {"accent": "American"},
}


class DeepgramTtsServer(deepgram.DeepgramServer):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.synthesized_texts = []
        self.queries = []


class _Handler(deepgram._Handler):
    def handle_request(self, body):
        url = urlsplit(self.path)
        route = self.command, url.path
        if self.headers.get("Authorization") != f"Token {self.server.key}":
            super().handle_request(body)
        elif route == ("GET", "/v1/models"):
            models = {"stt": [{"canonical_name": "nova-3-general"}], "tts": [THALIA]}
            ListModelsV1Response.model_validate(models, extra="forbid")
            self.send_body(json.dumps(models).encode(), headers={"Content-Type": "application/json"})
        elif route == ("POST", "/v1/speak"):
            self._synthesize_speech(dict(parse_qsl(url.query)), **json.loads(body))
        else:
            super().handle_request(body)

    def _synthesize_speech(self, query, text):
        self.server.queries.append(query)
        assert query.keys() <= PARAMETERS
        assert (query["encoding"], float(query["sample_rate"]), query["container"]) == ("mulaw", 8000, "none")
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault in deepgram._FAULT_RESPONSES:
            self._reject_request(*deepgram._FAULT_RESPONSES[fault])
        elif query["model"] not in MODELS:
            self._reject_request(400, "Bad Request", "No such model/version combination found.")
        elif len(text) > 2000:
            self._reject_request(
                413, "Payload Too Large", "Input text exceeds maximum character limit of 2000."
            )
        else:
            tts_base.stream_speech(self, text, fault, "audio/mulaw;rate=8000")
