"""Self Care → My Calls. It has its own templates, so that admin-only data cannot leak into them."""

from typing import Literal

from flask import Response, abort, render_template
from flask.typing import ResponseReturnValue
from htmx_flask import request

from hub.db.tables import CallRow, Role
from hub.schema.base import ConfigModel
from hub.services.call_diagnostics import diagnosis
from hub.services.calls import queries as call_queries
from hub.services.calls.end_user_access import EndUserCalls
from webapp.auth import access_audit
from webapp.auth.permissions import ProtectedBlueprint, get_current_user, get_tenant_scope
from webapp.core import query_string
from webapp.exports import downloads
from webapp.views.reports import transcription_tabs, waveform
from webapp.views.reports.calls import CALLS_PER_PAGE, FILTER_CHOICES

blueprint = ProtectedBlueprint("self_care", tenant={Role.END_USER})


class OwnCallDetailQuery(ConfigModel):
    tab: Literal["transcription", "summary"] | None = None
    seen: int | None = None  # The checksum of the job status that a polling page already shows.


@blueprint.get("/my-calls")
def list_calls() -> str:
    search = query_string.parse_query_string(call_queries.CallQuery)
    own_calls = _get_own_calls()
    page = call_queries.search_calls(get_tenant_scope(), search, CALLS_PER_PAGE, own_calls.visibility)
    return render_template(
        "self_care/index.html", page=page, search=search, choices=FILTER_CHOICES, own_calls=own_calls
    )


@blueprint.get("/my-calls/<id>")
def show_call(id: str) -> ResponseReturnValue:
    return _render_call(_get_own_calls().get_call(id), query_string.parse_query_string(OwnCallDetailQuery))


@blueprint.get("/my-calls/<id>/recording")
def download_recording(id: str) -> Response:
    own_calls = _get_own_calls()
    call = own_calls.get_call(id)
    return downloads.send_recording(call) if own_calls.can_access_recording(call) else abort(404)


@blueprint.get("/my-calls/<id>/transcription")
def download_transcript(id: str) -> Response:
    return downloads.send_transcript(_get_readable_call(id), for_admin=False)


@blueprint.post("/my-calls/<id>/transcription")
def request_transcription(id: str) -> ResponseReturnValue:
    call = _get_readable_call(id)
    response = transcription_tabs.request_artifact(call, "transcription", is_end_user=True)
    return response or _render_call(call, OwnCallDetailQuery(tab="transcription"))


@blueprint.post("/my-calls/<id>/summary")
def request_summary(id: str) -> ResponseReturnValue:
    call = _get_readable_call(id)
    response = transcription_tabs.request_artifact(call, "summary", is_end_user=True)
    return response or _render_call(call, OwnCallDetailQuery(tab="summary"))


def _get_own_calls() -> EndUserCalls:
    return EndUserCalls(get_tenant_scope(), get_current_user().username)


def _get_readable_call(id: str) -> CallRow:
    own_calls = _get_own_calls()
    call = own_calls.get_call(id)
    return call if own_calls.can_read_transcripts and own_calls.can_access_recording(call) else abort(403)


def _render_call(call: CallRow, query: OwnCallDetailQuery) -> ResponseReturnValue:
    access_audit.record_read(f"call {call.id}")
    own_calls = _get_own_calls()
    can_access_recording = own_calls.can_access_recording(call)
    tabs = (
        transcription_tabs.list_tabs(call) if can_access_recording and own_calls.can_read_transcripts else []
    )
    tab = query.tab if query.tab in tabs else next(iter(tabs), None)
    context = transcription_tabs.build_tab_context(call, tab, is_end_user=True)
    if query.seen == context["status_checksum"]:
        return "", 204
    is_tabs_only = request.htmx.target == "call-tabs"
    # Only the state, since the text of a diagnosis names providers, tools and other parties.
    diagnosis_state = (
        diagnosis.diagnose_call(call).state if can_access_recording and not is_tabs_only else None
    )
    owns_voicemail = call.voicemail and call.voicemail.extension_id in own_calls.extension_ids
    return render_template(
        "self_care/tabs.html" if is_tabs_only else "self_care/show.html",
        call=call,
        can_access_recording=can_access_recording,
        diagnosis_state=diagnosis_state,
        message=call.voicemail if owns_voicemail else None,
        tabs=tabs,
        tab=tab,
        waveform=waveform,
        **context,
    )
