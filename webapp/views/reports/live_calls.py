"""Reports → Live Calls."""

from flask import abort, render_template
from flask.typing import ResponseReturnValue
from htmx_flask import request
from redis import RedisError

from hub.db.tables import CallRow
from hub.services.transcription import queries as transcription_queries
from hub.transcription import live_call_store
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope

blueprint = ProtectedBlueprint("live_calls", tenant=ADMIN_ROLES)

MAX_CALLS_WITH_TEXT = 20  # The list is re-rendered every second.
MAX_UTTERANCES_PER_CALL = 3
MAX_FINISHED_CALLS = 5
HTMX_STOP_POLLING_STATUS = 286


@blueprint.get("/live-calls")
def list_live_calls() -> str:
    tenant_slug = get_tenant_scope().tenant.slug
    try:
        calls = live_call_store.list_live_calls(tenant_slug)
        transcripts = {
            live_call.id: live_call_store.get_live_transcript(tenant_slug, live_call.id)[
                -MAX_UTTERANCES_PER_CALL:
            ]
            for live_call in calls[:MAX_CALLS_WITH_TEXT]
        }
    except RedisError:
        calls = None
        transcripts = {}
    finished = transcription_queries.list_latest_live_calls(get_tenant_scope(), MAX_FINISHED_CALLS)
    return render_template(
        "live_calls/index.html", calls=calls, transcripts=transcripts, finished_calls=finished
    )


@blueprint.get("/live-calls/<id>")
def show_live_call(id: str) -> ResponseReturnValue:
    tenant_slug = get_tenant_scope().tenant.slug
    try:
        call = next(
            (live_call for live_call in live_call_store.list_live_calls(tenant_slug) if live_call.id == id),
            None,
        )
        utterances = live_call_store.get_live_transcript(tenant_slug, id)
    except RedisError:
        call = None
        utterances = None
    call_row = get_tenant_scope().find_row(CallRow, id=id)
    # An open page may poll between the end of the call and the ingestion of its CDR.
    if not (call or utterances or utterances is None or call_row or request.htmx):
        abort(404)
    page = render_template("live_calls/show.html", call=call, utterances=utterances, call_row=call_row)
    return page, HTMX_STOP_POLLING_STATUS if call_row and request.htmx else 200
