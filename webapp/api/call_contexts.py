"""Call contexts, for PBX dialplans. The routes also accept forms and can respond in plain text."""

from typing import Annotated, Literal

from flask import Response, abort
from pydantic import BaseModel, Field

from hub.cluster import call_contexts
from hub.cluster.call_contexts import (
    CallContext,
    CallMetadata,
    PassiveCallMetadata,
    PbxCallUpdate,
    StreamResult,
    StreamRole,
)
from hub.db.tenant_scope import NotFoundError
from hub.schema.base import ConfigModel
from hub.services.calls import pbx_annotations
from webapp.api.framework import errors
from webapp.api.framework.request_body import FormBody
from webapp.api.framework.routing import ApiBlueprint, MediaTypes, ResponseModel, create_optional_field
from webapp.auth.permissions import get_tenant_scope
from webapp.core.database import session

blueprint = ApiBlueprint("contexts", "Call contexts")

PLAIN_TEXT = MediaTypes("text/plain")


class ResponseFormatQuery(ConfigModel):
    format: Literal["json", "text"] = "json"


class StreamRequest(FormBody):
    role: StreamRole = "talk"


class CreateContextRequest(PassiveCallMetadata, FormBody):
    role: Literal["talk", "listen", "both"] = "talk"


class ContextUpdateRequest(PbxCallUpdate, FormBody):
    pass


class CreateContextResponse(ResponseModel):
    id: str
    stream: str | None = create_optional_field("With the role talk or both.")
    caller_stream: str | None = create_optional_field("With the role listen.")
    callee_stream: str | None = create_optional_field("With the role listen.")


class StreamResponse(ResponseModel):
    stream: str = Field(description="It works once, and within a minute.")


class CallContextResponse(StreamResult, PassiveCallMetadata):
    id: str
    held: bool = False
    ended: bool = False


@blueprint.post("/call-contexts", operation_id="contexts_create", status=201, errors=[429])
def create_context(
    query: ResponseFormatQuery, body: CreateContextRequest
) -> Annotated[CreateContextResponse | Response, PLAIN_TEXT]:
    """Tell the hub of a call whose audio will come as a bare stream.

    As text, the answer is the ID and the stream IDs, with commas between.
    """
    if body.outgoing and body.role != "both":
        abort(400, "Give outgoing only with the role both.")
    fields = body.model_dump(exclude={"role"}, exclude_unset=True)
    metadata = (CallMetadata if body.role == "talk" else PassiveCallMetadata).parse(fields)
    if body.role == "listen":
        context, caller_stream = CallContext.create(_get_slug_and_close_session(), metadata, "caller")
        response = CreateContextResponse(
            id=context.id, caller_stream=caller_stream, callee_stream=context.issue_stream_id("callee")
        )
    else:
        context, stream = CallContext.create(_get_slug_and_close_session(), metadata, body.role)
        response = CreateContextResponse(id=context.id, stream=stream)
    return _format_response(query, response, *CreateContextResponse.model_fields)


@blueprint.get("/call-contexts/<id>", operation_id="contexts_show")
def get_context(id: str, query: ResponseFormatQuery) -> Annotated[CallContextResponse | Response, PLAIN_TEXT]:
    """Read a call context.

    As text, the answer is its outcome.
    """
    return _format_response(query, _serialize_context(_get_context(id)), "outcome")


@blueprint.post("/call-contexts/<id>", operation_id="contexts_report", errors=[429])
def update_context(
    id: str, query: ResponseFormatQuery, body: ContextUpdateRequest
) -> Annotated[CallContextResponse | Response, PLAIN_TEXT]:
    """Report what has changed on a call."""
    context = _get_context(id)
    pbx_annotations.record_pbx_report(context, body)
    return _format_response(query, _serialize_context(context), "outcome")


@blueprint.post("/call-contexts/<id>/streams", operation_id="contexts_issue", status=201, errors=[429])
def issue_stream_id(
    id: str, query: ResponseFormatQuery, body: StreamRequest
) -> Annotated[StreamResponse | Response, PLAIN_TEXT]:
    """Get another stream ID for a call."""
    return _format_response(
        query, StreamResponse(stream=_get_context(id).issue_stream_id(body.role)), "stream"
    )


@blueprint.get("/call-contexts/<id>/outcome", operation_id="contexts_outcome")
def get_outcome(id: str, query: ResponseFormatQuery) -> Annotated[StreamResult | Response, PLAIN_TEXT]:
    """Ask what to do with a call whose stream has closed.

    As text, the answer is the outcome and, after a comma, any number to transfer to.
    """
    return _format_response(query, _get_context(id).wait_for_outcome(), "outcome", "transfer_to")


@blueprint.errorhandler(call_contexts.ContextLimitError)
def handle_limit_error(error: call_contexts.ContextLimitError) -> tuple[Response, int]:
    return errors.build_error_response(429, str(error))


def _get_slug_and_close_session() -> str:
    slug = get_tenant_scope().tenant.slug
    session.close()  # The rest needs only Redis, and may block.
    return slug


def _get_context(id: str) -> CallContext:
    if not id.isalnum():
        raise NotFoundError
    context = CallContext(_get_slug_and_close_session(), id)
    if not context.exists:
        raise NotFoundError
    return context


def _serialize_context(context: CallContext) -> CallContextResponse:
    (updates,) = call_contexts.get_merged_updates([context])
    fields = dict(context.get_metadata()) | updates.model_dump(exclude_none=True) | dict(context.get_result())
    return CallContextResponse(id=context.id, **fields)


def _format_response[ModelT: BaseModel](
    query: ResponseFormatQuery, response: ModelT, *text_fields: str
) -> ModelT | Response:
    """Return `response`, or for `format=text` its non-empty `text_fields`, joined with commas."""
    if query.format == "json":
        return response
    values = (getattr(response, name) for name in text_fields)
    return Response(",".join(filter(None, values)), mimetype="text/plain")
