"""The model server for batch jobs: transcripts of recordings, summaries and tickets."""

import gc
from functools import cache, partial

from flask import Flask

from workers.models.http.common import create_base_app
from workers.models.http.on_demand_handlers import OnDemandHandlers
from workers.models.onnx_runtime import FloatArray
from workers.models.stt import MoonshineRecognizer

IDLE_TIMEOUT_SECONDS = 300
QUEUE_TIMEOUT_SECONDS = 120

_get_recognizer = cache(MoonshineRecognizer)  # Loaded on first use, and small enough to stay loaded.


def create_app() -> Flask:
    handlers = OnDemandHandlers(
        idle_timeout_seconds=IDLE_TIMEOUT_SECONDS, queue_timeout_seconds=QUEUE_TIMEOUT_SECONDS
    )
    app = create_base_app()
    app.post("/v1/audio/transcriptions", endpoint="transcriptions")(
        partial(handlers.handle_transcription, _transcribe_with_moonshine)
    )
    app.post("/v1/chat/completions")(handlers.handle_chat)
    app.teardown_request(_collect_garbage)
    return app


def _transcribe_with_moonshine(samples: FloatArray, prompt: str) -> str:
    return _get_recognizer().transcribe(samples, prompt)


def _collect_garbage(error: BaseException | None) -> None:
    """Free decoded audio, which reference cycles would otherwise accumulate over a long recording."""
    gc.collect()
