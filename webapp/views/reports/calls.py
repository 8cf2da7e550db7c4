"""Reports → CDR, and the detail page of a call."""

from typing import Literal, get_args

from flask import Response, abort, render_template
from flask.typing import ResponseReturnValue
from htmx_flask import request
from pydantic import Field

from hub.cdr.events import CallDirection, Outcome
from hub.db.tables import CallRow, LegRow
from hub.schema.base import ConfigModel
from hub.services.call_diagnostics import diagnosis
from hub.services.calls import queries as call_queries
from hub.services.calls import sip_ladder
from webapp.auth import access_audit
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope
from webapp.core import query_string
from webapp.exports import call_csv, downloads
from webapp.views.reports import network_quality, transcription_tabs, waveform

blueprint = ProtectedBlueprint("calls", tenant=ADMIN_ROLES)

CALLS_PER_PAGE = 50
EVENTS_PER_PAGE = 50
FILTER_CHOICES = {"direction": get_args(CallDirection), "outcome": get_args(Outcome)}
# The template for an htmx request, by the ID of its target element.
PARTIAL_TEMPLATES = {"panel": "calls/panel.html", "call-tabs": "calls/tabs.html"}


class CallDetailQuery(ConfigModel):
    leg: int | None = Field(None, ge=0)  # The position of an agent leg. The default is the first.
    tab: (
        Literal["transcript", "transcription", "summary", "events", "route", "network", "sip", "info"] | None
    ) = None
    start: int = Field(0, ge=0, le=10**9)  # The offset of the first vendor event shown.
    seen: int | None = None  # The checksum of the job status that a polling page already shows.


@blueprint.get("/calls")
def list_calls() -> str:
    search = query_string.parse_query_string(call_queries.CallQuery)
    page = call_queries.search_calls(get_tenant_scope(), search, CALLS_PER_PAGE)
    return render_template("calls/index.html", page=page, search=search, choices=FILTER_CHOICES)


@blueprint.get("/calls.csv")
def export_calls() -> Response:
    return call_csv.send_cdr_csv(get_tenant_scope(), query_string.parse_query_string(call_queries.CallQuery))


@blueprint.get("/calls/<id>")
def show_call(id: str) -> ResponseReturnValue:
    return _render_call(
        get_tenant_scope().get_row(CallRow, id=id), query_string.parse_query_string(CallDetailQuery)
    )


@blueprint.post("/calls/<id>/transcription")
def request_transcription(id: str) -> ResponseReturnValue:
    call = get_tenant_scope().get_row(CallRow, id=id)
    response = transcription_tabs.request_artifact(call, "transcription")
    return response or _render_call(call, CallDetailQuery(tab="transcription"))


@blueprint.post("/calls/<id>/summary")
def request_summary(id: str) -> ResponseReturnValue:
    call = get_tenant_scope().get_row(CallRow, id=id)
    response = transcription_tabs.request_artifact(call, "summary")
    return response or _render_call(call, CallDetailQuery(tab="summary"))


@blueprint.get("/calls/<id>/recording")
def download_recording(id: str) -> Response:
    return downloads.send_recording(get_tenant_scope().get_row(CallRow, id=id))


@blueprint.get("/calls/<id>/sip-trace")
def download_sip_trace(id: str) -> Response:
    return downloads.send_sip_trace(get_tenant_scope().get_row(CallRow, id=id))


@blueprint.get("/calls/<id>/transcription")
def download_transcript(id: str) -> Response:
    return downloads.send_transcript(get_tenant_scope().get_row(CallRow, id=id), for_admin=True)


@blueprint.get("/calls/<id>/legs/<id:position>/transcript")
def download_leg_transcript(id: str, position: int) -> Response:
    call = get_tenant_scope().get_row(CallRow, id=id)
    leg = _get_agent_leg(call, position)
    text = render_template("calls/transcript.txt", call=call, leg=leg)
    access_audit.record_access("downloaded", f"the transcript of call {id}")
    return downloads.send_text(text, f"call-{call.id}-{leg.key}-transcript.txt")


@blueprint.get("/calls/<id>/legs/<id:position>/events")
def download_leg_events(id: str, position: int) -> Response:
    return downloads.send_vendor_events(_get_agent_leg(get_tenant_scope().get_row(CallRow, id=id), position))


def _render_call(call: CallRow, query: CallDetailQuery) -> ResponseReturnValue:
    access_audit.record_read(f"call {call.id}")
    leg = next(iter(call.agent_legs), None) if query.leg is None else _get_agent_leg(call, query.leg)
    tabs = _list_tabs(call)
    tab = query.tab if query.tab in tabs else tabs[0]
    context = transcription_tabs.build_tab_context(call, tab)
    if query.seen == context["status_checksum"]:
        return "", 204
    events, has_more_events = (
        call_queries.read_vendor_events(leg, query.start, EVENTS_PER_PAGE)
        if leg and tab == "events"
        else ([], False)
    )
    return render_template(
        PARTIAL_TEMPLATES.get(request.htmx.target, "calls/show.html"),
        call=call,
        query=query,
        diagnosis=None if request.htmx.target == "call-tabs" else diagnosis.diagnose_call(call),
        tabs=tabs,
        tab=tab,
        leg=leg,
        agent=call_queries.get_agent_joined_event(leg) if leg else None,
        latency_stats=call_queries.get_reply_latency_stats(leg) if leg else None,
        events=events,
        previous_start=max(0, query.start - EVENTS_PER_PAGE) if query.start else None,
        next_start=query.start + EVENTS_PER_PAGE if has_more_events else None,
        ladder_rows=list(sip_ladder.iter_ladder_rows(sip_ladder.read_sip_messages(call)))
        if tab == "sip"
        else [],
        network=network_quality,
        waveform=waveform,
        **context,
    )


def _list_tabs(call: CallRow) -> list[str]:
    """Return the tabs that have content for `call`."""
    tabs = ["transcript", "events"] if call.agent_legs else []
    tabs += [*transcription_tabs.list_tabs(call), "route"]
    if call.quality:
        tabs.append("network")
    if call.sip_trace:
        tabs.append("sip")
    return [*tabs, "info"]


def _get_agent_leg(call: CallRow, position: int) -> LegRow:
    return call.find_agent_leg(position) or abort(404)
