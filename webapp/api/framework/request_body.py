"""Parses JSON, form and multipart request bodies."""

import json
import re
from typing import Annotated, Any, ClassVar

from flask import abort, request
from pydantic import InstanceOf, WithJsonSchema
from werkzeug.datastructures import FileStorage

from hub.schema.base import ConfigModel, FieldPath, InvalidInputError, JsonObject, ValidationIssue

JSON_MEDIA_TYPE = "application/json"
FORM_MEDIA_TYPE = "application/x-www-form-urlencoded"
MULTIPART_MEDIA_TYPE = "multipart/form-data"
MULTIPART_OVERHEAD_BYTES = 100_000  # For the form's other fields and its boundaries.
MAX_JSON_DEPTH = 40

UploadedFile = Annotated[InstanceOf[FileStorage], WithJsonSchema({"type": "string", "format": "binary"})]


class FormBody(ConfigModel):
    """A body sent as a form or as JSON. An empty value, as from an unset dialplan variable, is absent."""


class MultipartBody(ConfigModel):
    """A body sent as a multipart form, with fields of type `UploadedFile`."""

    max_file_bytes: ClassVar[int]


def get_media_types(model: type[ConfigModel]) -> tuple[str, ...]:
    if issubclass(model, MultipartBody):
        return (MULTIPART_MEDIA_TYPE,)
    return (JSON_MEDIA_TYPE, FORM_MEDIA_TYPE) if issubclass(model, FormBody) else (JSON_MEDIA_TYPE,)


def parse_body[ModelT: ConfigModel](model: type[ModelT]) -> ModelT:
    if issubclass(model, MultipartBody):
        request.max_content_length = model.max_file_bytes + MULTIPART_OVERHEAD_BYTES
        if any(len(files) > 1 for files in request.files.listvalues()):
            abort(400, "Send one file under each name.")
        return model.parse(_drop_empty_values(request.form.to_dict()) | request.files.to_dict())
    if issubclass(model, FormBody):
        fields = (
            _load_json_object("Send a form, or one JSON object.")
            if request.is_json
            else request.form.to_dict()
        )
        return model.parse(_drop_empty_values(fields))
    return model.parse(read_json_body())


def read_json_body() -> JsonObject:
    body = _load_json_object("Send the settings as one JSON object.")
    _validate_json_value(body, ())
    return body


def _load_json_object(error_message: str) -> JsonObject:
    try:
        body = json.loads(request.get_data())
    except ValueError, RecursionError:
        body = None
    if not isinstance(body, dict):
        abort(400, error_message)
    return body


def _validate_json_value(value: Any, field_path: FieldPath) -> None:
    """Reject JSON that a database cannot store, since some settings accept arbitrary JSON."""
    if len(field_path) > MAX_JSON_DEPTH:
        raise InvalidInputError(ValidationIssue(field_path[:1], "This is nested too deeply."))
    if isinstance(value, dict):
        for name, item in value.items():
            _validate_json_value(name, field_path)
            _validate_json_value(item, (*field_path, name))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _validate_json_value(item, (*field_path, index))
    elif isinstance(value, str) and (match := re.search(r"[\0\ud800-\udfff]", value)):
        error_message = (
            "Remove the null character." if match[0] == "\0" else "This holds half of a surrogate pair."
        )
        raise InvalidInputError(ValidationIssue(field_path, error_message))
    elif isinstance(value, int | float) and not abs(value) < 2**63:
        raise InvalidInputError(ValidationIssue(field_path, "This number is too large."))


def _drop_empty_values(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value not in ("", None)}
