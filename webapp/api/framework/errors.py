"""The API's error responses and error handlers."""

from flask import Response, jsonify
from pydantic import Field
from redis import RedisError

from hub.schema.base import InvalidInputError, ValidationIssue
from webapp.api.framework.routing import ResponseModel

STATUS_DESCRIPTIONS = {
    400: "A wrong or unknown parameter or setting. Nothing was changed.",
    401: "No token, or one that is unknown or revoked.",
    403: "This needs a system token, or one with more access.",
    404: "There is no such thing, or the tenant is not the token's.",
    409: "The state of things rules it out. The message says why.",
    413: "The request is too large.",
    416: "The range lies outside the file.",
    429: "There are too many. Try again later.",
    502: "A provider or another server failed. The message says how.",
    503: "The database, the storage or Redis does not answer.",
}


class FieldIssueResponse(ResponseModel):
    field: str = Field(description="Such as members.1. Empty for a problem that would arise in another item.")
    message: str

    @classmethod
    def from_issue(cls, issue: ValidationIssue) -> FieldIssueResponse:
        return cls(field=".".join(map(str, issue.field_path)), message=issue.message)


class ErrorDetail(ResponseModel):
    status: int
    message: str
    problems: list[FieldIssueResponse] = Field(
        [], description="With a 400, where the fields at fault are known."
    )

    model_config = ResponseModel.model_config | {"json_schema_serialization_defaults_required": False}


class ErrorResponse(ResponseModel):
    error: ErrorDetail


def build_error_response(status: int, message: str, **extra_fields: object) -> tuple[Response, int]:
    return jsonify(error={"status": status, "message": message} | extra_fields), status


def handle_invalid_input(error: InvalidInputError) -> tuple[Response, int]:
    return build_error_response(
        400, str(error), problems=[dict(FieldIssueResponse.from_issue(issue)) for issue in error.issues]
    )


def handle_redis_error(error: RedisError) -> tuple[Response, int]:
    return build_error_response(503, "Redis does not answer, and this needs it. Try again shortly.")
