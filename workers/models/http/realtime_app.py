"""The model server for live calls: STT, TTS, embeddings and chat completions."""

import io
import json
from base64 import b64encode

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from hub.providers.builtin.models import (
    EMBEDDING_MODEL,
    LLM_MODELS,
    MODELS,
    MULTILINGUAL_EMBEDDING_MODEL,
    RETRIEVAL_MODEL,
    TTS_MODEL,
)
from hub.providers.builtin.provider import BuiltinProvider
from hub.providers.events import ChatMessage, TextDelta
from hub.providers.openai.llm import build_tool_call
from workers.models import audio_io, downloads
from workers.models.concurrency_limit import InferenceLimiter
from workers.models.embeddings import MiniLmEmbedder
from workers.models.http import chat_responses, request_models
from workers.models.http.common import create_base_app, parse_request
from workers.models.http.on_demand_handlers import OnDemandHandlers
from workers.models.multilingual_embeddings import LazyMultilingualEmbedder
from workers.models.on_demand.ipc_messages import GenerationFinished
from workers.models.onnx_runtime import FloatArray
from workers.models.retrieval_bot.dialogue_policy import DialoguePolicy
from workers.models.retrieval_bot.similarity import SimilarityScorer
from workers.models.stt import SAMPLE_RATE, MoonshineRecognizer
from workers.models.tts import PiperSynthesizer

ON_DEMAND_IDLE_TIMEOUT_SECONDS = 3600
ON_DEMAND_QUEUE_TIMEOUT_SECONDS = 8


class RealtimeHandlers:
    def __init__(self) -> None:
        # Separate limiters: text requests take milliseconds, and must not queue behind speech.
        self.speech_limiter = InferenceLimiter("speech")
        self.text_limiter = InferenceLimiter("text")
        self.recognizer = MoonshineRecognizer()
        self.synthesizer = PiperSynthesizer(self.speech_limiter)
        self.embedder = MiniLmEmbedder()
        self.multilingual = LazyMultilingualEmbedder()
        self.scorer = SimilarityScorer(self.embedder)
        # Not shared with the batch server, so that a call never waits behind a batch job.
        self.on_demand = OnDemandHandlers(
            idle_timeout_seconds=ON_DEMAND_IDLE_TIMEOUT_SECONDS,
            queue_timeout_seconds=ON_DEMAND_QUEUE_TIMEOUT_SECONDS,
        )

    def warm_up(self) -> None:
        """Run each model once, so that no caller gets the latency of its first inference."""
        for voice in downloads.VOICE_FILES:
            wav = self.synthesizer.synthesize("Hello there.", voice, "wav")
        samples = audio_io.decode_audio_file(io.BytesIO(wav), SAMPLE_RATE, request_models.MAX_AUDIO_SECONDS)
        self.recognizer.transcribe(samples)
        DialoguePolicy(self.scorer, [ChatMessage("user", "Who are you?")], []).choose_reply()

    def list_models(self) -> ResponseReturnValue:
        data = [{"id": name, "object": "model", "created": 0, "owned_by": "aihub"} for name in MODELS]
        return {"object": "list", "data": data}

    def handle_transcription(self) -> ResponseReturnValue:
        return self.on_demand.handle_transcription(self._transcribe_with_moonshine)

    def _transcribe_with_moonshine(self, samples: FloatArray, prompt: str) -> str:
        with self.speech_limiter.acquire_slot():
            return self.recognizer.transcribe(samples, prompt)

    def handle_speech(self) -> ResponseReturnValue:
        body = parse_request(request_models.SpeechRequest, request.get_json(), TTS_MODEL)
        voice = body.voice or BuiltinProvider.tts_class.voices[0]
        if voice not in downloads.VOICE_FILES:
            raise BadRequest(
                f"There is no voice named {voice:.100}. Choose {' or '.join(downloads.VOICE_FILES)}."
            )
        audio = self.synthesizer.synthesize(body.input, voice, body.response_format, body.speed)
        return Response(audio, mimetype=audio_io.MEDIA_TYPES[body.response_format])

    def handle_embeddings(self) -> ResponseReturnValue:
        body = parse_request(
            request_models.EmbeddingsRequest,
            request.get_json(),
            EMBEDDING_MODEL,
            MULTILINGUAL_EMBEDDING_MODEL,
        )
        embedder = (
            self.multilingual.get_embedder() if body.model == MULTILINGUAL_EMBEDDING_MODEL else self.embedder
        )
        with self.text_limiter.acquire_slot():
            vectors = embedder.embed(body.input)
        use_base64 = body.encoding_format == "base64"
        embeddings = (
            b64encode(vector.tobytes()).decode() if use_base64 else vector.tolist() for vector in vectors
        )
        token_count = sum(len(embedder.tokenize(text)) for text in body.input)
        return {
            "object": "list",
            "model": body.model or EMBEDDING_MODEL,
            "data": [
                {"object": "embedding", "index": index, "embedding": embedding}
                for index, embedding in enumerate(embeddings)
            ],
            "usage": {"prompt_tokens": token_count, "total_tokens": token_count},
        }

    def handle_chat(self) -> ResponseReturnValue:
        body = parse_request(
            request_models.ChatCompletionRequest,
            request.get_json(),
            RETRIEVAL_MODEL,
            *LLM_MODELS,
        )
        if body.model in LLM_MODELS:
            return self.on_demand.handle_chat()
        with self.text_limiter.acquire_slot():
            policy = DialoguePolicy(self.scorer, body.get_messages(), body.get_enabled_tools())
            reply = policy.choose_reply()
        tool_calls = [build_tool_call("", reply.tool, json.dumps(reply.arguments))] if reply.tool else []
        events: list[chat_responses.CompletionEvent] = [
            TextDelta(reply.text),
            *tool_calls,
            GenerationFinished("tool_calls" if tool_calls else "stop", 0, 0),
        ]
        if body.stream:  # The reply is already complete, so all events are sent in one body.
            text = "".join(chat_responses.stream_completion_chunks(RETRIEVAL_MODEL, events))
            return Response(text, mimetype="text/event-stream")
        return chat_responses.build_completion(RETRIEVAL_MODEL, events)


def create_app() -> Flask:
    handlers = RealtimeHandlers()
    handlers.warm_up()
    app = create_base_app()
    app.get("/v1/models")(handlers.list_models)
    app.post("/v1/audio/transcriptions")(handlers.handle_transcription)
    app.post("/v1/audio/speech")(handlers.handle_speech)
    app.post("/v1/embeddings")(handlers.handle_embeddings)
    app.post("/v1/chat/completions")(handlers.handle_chat)
    return app
