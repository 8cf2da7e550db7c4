"""Calls, with their transcripts and recordings."""

from typing import Annotated

from flask import Response, abort, url_for

from hub.config.upload_metadata import MAX_UPLOAD_BYTES, UploadMetadata
from hub.db.tables import CallRow
from hub.services.calls import audio_import, job_status, post_processing
from hub.services.calls import queries as call_queries
from hub.services.serializers.calls import (
    CallDetailResponse,
    CallResponse,
    JobStatusResponse,
    serialize_artifact_status,
    serialize_call,
    serialize_call_detail,
)
from webapp.api.framework import request_body
from webapp.api.framework.pagination import PageResponse, PaginationQuery, build_page_response
from webapp.api.framework.routing import ApiBlueprint, MediaTypes, get_tenant_api_url, set_location_header
from webapp.auth import access_audit
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.exports import downloads

blueprint = ApiBlueprint("calls", "Calls")


class CallListQuery(call_queries.CallQuery, PaginationQuery):
    pass


class RecordingUploadRequest(UploadMetadata, request_body.MultipartBody):
    """The audio of an imported call: one file, or one for each side."""

    max_file_bytes = MAX_UPLOAD_BYTES

    file: request_body.UploadedFile | None = None
    caller_file: request_body.UploadedFile | None = None
    callee_file: request_body.UploadedFile | None = None


@blueprint.get("/calls", operation_id="calls_index")
def list_calls(query: CallListQuery) -> PageResponse[CallResponse]:
    """List or search calls.

    A call is listed once the worker has filed it, a moment after it ends.
    """
    page = call_queries.search_calls(get_tenant_scope(), query, query.limit)
    return build_page_response(
        query,
        [serialize_call(call, get_tenant_api_url(), page.snippets.get(call.id)) for call in page.items],
        page.next_cursor,
    )


@blueprint.post("/calls", operation_id="calls_upload", status=[201, 200])
def upload_call(query: UploadMetadata, body: RecordingUploadRequest) -> tuple[CallDetailResponse, int]:
    """Upload a recording or a voicemail message from another phone system.

    Its details may be in the form or in the query. The answer is 200 if the call is there already.
    """
    fields = body.model_dump(include=set(UploadMetadata.model_fields), exclude_unset=True)
    files = {
        name: file for name, file in body if name not in UploadMetadata.model_fields and file is not None
    }
    if list(files) not in (["file"], ["caller_file", "callee_file"]):
        abort(400, "Send multipart/form-data with one file, or with a caller_file and a callee_file.")
    sides = [audio_import.UploadedAudio(file.stream, file.filename or "") for file in files.values()]
    call, is_new = audio_import.import_call_audio(
        get_tenant_scope(),
        sides,
        UploadMetadata.parse(fields | query.model_dump(exclude_unset=True)),
        actor=get_actor(),
    )
    if not is_new:
        access_audit.record_read(f"call {call.id}")
    set_location_header(url_for(".get_call", id=call.id, _external=True))
    return serialize_call_detail(get_tenant_scope(), call, get_tenant_api_url()), 201 if is_new else 200


@blueprint.get("/calls/<id>", operation_id="calls_show")
def get_call(id: str) -> CallDetailResponse:
    """Read a call, with all that was said and done on it."""
    call = _get_call_row(id)
    access_audit.record_read(f"call {id}")
    return serialize_call_detail(get_tenant_scope(), call, get_tenant_api_url())


@blueprint.get("/calls/<id>/recording", operation_id="calls_recording", status=[200, 206], errors=[416])
def download_recording(id: str) -> Annotated[Response, MediaTypes("audio/wav")]:
    """Download a call's recording.

    A stereo WAV (8 kHz mu-law) with the caller on the left, or mono if it was uploaded so. This takes Range.
    """
    return downloads.send_recording(_get_call_row(id))


@blueprint.get("/calls/<id>/sip-trace", operation_id="calls_sip_trace")
def download_sip_trace(id: str) -> Annotated[Response, MediaTypes("text/plain")]:
    """Download a call's SIP messages.

    They may hold a withheld number, so keep them from end users.
    """
    return downloads.send_sip_trace(_get_call_row(id))


@blueprint.get(
    "/calls/<id>/legs/<id:position>/events", operation_id="calls_events", status=[200, 206], errors=[416]
)
def download_leg_events(id: str, position: int) -> Annotated[Response, MediaTypes("application/jsonl")]:
    """Download what passed between an agent and its providers.

    The call's first leg has the position 0.
    """
    return downloads.send_vendor_events(_get_call_row(id).find_agent_leg(position) or abort(404))


@blueprint.get("/calls/<id>/transcription", operation_id="calls_dialogue")
def download_transcript(
    id: str, query: downloads.TranscriptFormatQuery
) -> Annotated[Response, MediaTypes(*downloads.TRANSCRIPT_MEDIA_TYPES.values())]:
    """Download all that was said on a call, agents included."""
    return downloads.send_transcript(_get_call_row(id), for_admin=True)


@blueprint.post(
    "/calls/<id>/transcription", operation_id="calls_request_transcript", status=[202, 200], errors=[409]
)
def request_transcript(id: str) -> tuple[JobStatusResponse, int]:
    """Ask for a call's transcript.

    This is safe to repeat, and starts a failed job again. The answer is 200 once it is there.
    """
    return _request_artifact(_get_call_row(id), "transcript")


@blueprint.post("/calls/<id>/summary", operation_id="calls_request_summary", status=[202, 200], errors=[409])
def request_summary(id: str) -> tuple[JobStatusResponse, int]:
    """Ask for a call's summary.

    This is safe to repeat, and starts a failed job again. The answer is 200 once it is there.
    """
    return _request_artifact(_get_call_row(id), "summary")


def _get_call_row(id: str) -> CallRow:
    return get_tenant_scope().get_row(CallRow, id=id)


def _request_artifact(call: CallRow, artifact: job_status.CallArtifact) -> tuple[JobStatusResponse, int]:
    try:
        job_status.request_artifact(get_tenant_scope(), call, artifact, actor=get_actor())
    except post_processing.RequestNotAllowedError as error:
        abort(409, str(error))
    status = serialize_artifact_status(get_tenant_scope(), call, artifact)
    return status, 200 if status.state == "done" else 202
