"""Request parsing and OpenAI-style error responses, shared by both model servers."""

from typing import Any

from flask import Flask, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import BadRequest, HTTPException, NotFound, TooManyRequests

from hub.providers.builtin.models import MODEL_PREPARING_CODE
from workers.models import audio_io
from workers.models.http import chat_responses, request_models
from workers.models.on_demand.mel_spectrogram import SAMPLE_RATE
from workers.models.on_demand.model_process import ModelNotReadyError
from workers.models.onnx_runtime import FloatArray


class UnknownModelError(NotFound):
    """The request names a model that this endpoint does not serve."""


_ERROR_CODES = {
    UnknownModelError: "model_not_found",
    TooManyRequests: "rate_limit_exceeded",
    ModelNotReadyError: MODEL_PREPARING_CODE,
}


def create_base_app() -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = request_models.MAX_REQUEST_BYTES
    app.get("/health")(lambda: {"status": "ok"})
    app.register_error_handler(HTTPException, _handle_http_error)
    app.register_error_handler(ValidationError, _handle_validation_error)
    return app


def read_uploaded_samples() -> FloatArray:
    """Decode the request's audio file at 16 kHz, the rate that every STT model here expects."""
    if "file" not in request.files:
        raise BadRequest("Send the audio in a form field named file.")
    return audio_io.decode_audio_file(
        request.files["file"].stream, SAMPLE_RATE, request_models.MAX_AUDIO_SECONDS
    )


def parse_request[T: request_models.ModelRequest](request_class: type[T], fields: Any, *models: str) -> T:
    """Validate `fields` as a `request_class`, whose `model` must be empty or one of `models`."""
    parsed_request = request_class.model_validate(fields)
    if parsed_request.model not in ("", *models):
        raise UnknownModelError(
            f"There is no model named {parsed_request.model:.100} for this. Use {' or '.join(models)}."
        )
    return parsed_request


def _handle_http_error(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    code = _ERROR_CODES.get(type(error))
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    return _build_error_body(status, str(error.description), code=code), status, headers


def _handle_validation_error(error: ValidationError) -> ResponseReturnValue:
    first_error = error.errors()[0]
    param = ".".join(map(str, first_error["loc"]))
    return _build_error_body(
        400, f"{param or 'The request'}: {first_error['msg']}.", param=param or None
    ), 400


def _build_error_body(
    status: int, message: str, param: str | None = None, code: str | None = None
) -> chat_responses.CompletionJson:
    if status >= 500:
        error_type = "server_error"
    elif status == 429:
        error_type = "rate_limit_error"
    else:
        error_type = "invalid_request_error"
    return {"error": {"message": message, "type": error_type, "param": param, "code": code}}
