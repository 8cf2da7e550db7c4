"""Request handlers for the on-demand models: Whisper and the LLMs."""

from collections.abc import Callable
from itertools import chain

from flask import Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from hub.audio import chunking
from hub.providers.builtin.models import LLM_MODELS, STT_MODEL, WHISPER_MODELS
from workers.models.http import chat_responses, request_models
from workers.models.http.common import parse_request, read_uploaded_samples
from workers.models.on_demand.ipc_messages import GenerateCommand, TranscribeCommand
from workers.models.on_demand.model_process import ModelProcess
from workers.models.on_demand.registry import ON_DEMAND_MODELS
from workers.models.onnx_runtime import FloatArray


class OnDemandHandlers:
    def __init__(self, *, idle_timeout_seconds: float, queue_timeout_seconds: float) -> None:
        self._processes = {
            name: ModelProcess(
                model, idle_timeout_seconds=idle_timeout_seconds, queue_timeout_seconds=queue_timeout_seconds
            )
            for name, model in ON_DEMAND_MODELS.items()
        }

    def handle_transcription(
        self, transcribe_with_moonshine: Callable[[FloatArray, str], str]
    ) -> ResponseReturnValue:
        """Transcribe with a Whisper model if the request names one, and otherwise with Moonshine."""
        fields = request.form.to_dict()
        body = parse_request(request_models.TranscriptionRequest, fields, STT_MODEL, *WHISPER_MODELS)
        if body.model in WHISPER_MODELS:
            command = TranscribeCommand(read_uploaded_samples(), body.language, body.prompt)
            [transcript] = self._processes[body.model].run_request(command)
            text = chunking.join_transcripts(transcript.segments)
            words = [
                {"word": word.text, "start": word.start, "end": word.end} for word in transcript.segments
            ]
            details = {"language": transcript.language, "words": words}
        elif body.language in ("", "en"):
            text = transcribe_with_moonshine(read_uploaded_samples(), body.prompt)
            details = {"language": "en"}
        else:
            raise BadRequest(f"{STT_MODEL} knows English only. Choose {WHISPER_MODELS[0]}.")
        if body.response_format == "text":
            return Response(text, mimetype="text/plain")
        return {"text": text} | (details if body.response_format == "verbose_json" else {})

    def handle_chat(self) -> ResponseReturnValue:
        body = parse_request(request_models.ChatCompletionRequest, request.get_json(), *LLM_MODELS)
        name = body.model or LLM_MODELS[0]
        command = GenerateCommand(
            body.get_messages(), body.get_enabled_tools(), body.temperature, body.max_tokens
        )
        events = self._processes[name].run_request(command)
        if not body.stream:
            return chat_responses.build_completion(name, list(events))
        first_event = next(events)  # Before the response starts, so that an error can set the HTTP status.
        response = Response(
            chat_responses.stream_completion_chunks(name, chain([first_event], events)),
            mimetype="text/event-stream",
        )
        response.call_on_close(events.close)
        return response
