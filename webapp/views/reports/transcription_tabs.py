"""A call's Transcription and Transcription Summary tabs, which the CDR and Self Care share."""

from typing import Any
from zlib import crc32

from flask import abort, redirect, url_for
from flask.typing import ResponseReturnValue
from htmx_flask import request

from hub.db.tables import CallRow
from hub.services.calls import job_status, post_processing
from hub.services.calls.job_status import CallArtifact
from hub.services.jobs import queue as job_queue
from hub.services.transcription import queries as transcription_queries
from webapp.auth.permissions import get_actor, get_tenant_scope

ARTIFACTS_BY_TAB: dict[str, CallArtifact] = {"transcription": "transcript", "summary": "summary"}


def list_tabs(call: CallRow) -> list[str]:
    """Return the tabs whose content exists or can be requested."""
    settings = get_tenant_scope().tenant.profile.call_transcription
    has_transcript_tab = (
        call.transcript
        or post_processing.has_dialogue(call)
        or (settings.provider and post_processing.needs_transcript(call))
        or job_queue.find_job(get_tenant_scope(), "transcript", call.id)
    )
    tabs = ["transcription"] if has_transcript_tab else []
    if call.summary or (has_transcript_tab and settings.summary.generation != "disabled"):
        tabs.append("summary")
    return tabs


def build_tab_context(call: CallRow, tab: str | None, *, is_end_user: bool = False) -> dict[str, Any]:
    """Build the template context of `tab`.

    A polling page sends back the checksum of the job status, so that an unchanged status needs no render.
    """
    status = (
        job_status.get_artifact_status(
            get_tenant_scope(), call, ARTIFACTS_BY_TAB[tab], is_end_user=is_end_user
        )
        if tab in ARTIFACTS_BY_TAB
        else None
    )
    return {
        "job_status": status,
        "status_checksum": crc32(repr(status).encode()),
        "segments": transcription_queries.list_segments_with_gaps(call) if tab == "transcription" else [],
        "is_end_user": is_end_user,
    }


def request_artifact(call: CallRow, tab: str, *, is_end_user: bool = False) -> ResponseReturnValue | None:
    """Request the transcript or summary of `tab`. Return a redirect, or None for an htmx request."""
    try:
        job_status.request_artifact(
            get_tenant_scope(), call, ARTIFACTS_BY_TAB[tab], is_end_user=is_end_user, actor=get_actor()
        )
    except post_processing.RequestNotAllowedError as error:
        abort(422, str(error))
    return None if request.htmx else redirect(url_for(".show_call", id=call.id, tab=tab))
