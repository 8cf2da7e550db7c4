"""AI Hub → Live Transcription."""

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hub.config.live_transcription import LiveTranscription
from hub.config.tenant import TenantProfile
from hub.db.tables import ResourceRow
from hub.schema.base import InvalidInputError
from hub.services.audit import log as audit_log
from hub.services.live_transcription import test_call
from hub.services.live_transcription.health_check import check_live_transcription
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.transcription.callback_client import derive_tenant_signing_secret
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.core.database import session
from webapp.forms.form import ModelForm
from webapp.views import crud
from webapp.views.ai.live_transcription_form import LiveTranscriptionForm

blueprint = ProtectedBlueprint("live_transcriptions", tenant=ADMIN_ROLES)


def _render_list() -> str:
    return crud.render_list(LiveTranscription, config=build_snapshot(get_tenant_scope()))


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    form = LiveTranscriptionForm(row, build_snapshot(get_tenant_scope()))
    return crud.handle_form(form, row, "live_transcriptions/edit.html")


crud.register_crud_views(
    blueprint, LiveTranscription, "/live-transcriptions", list_view=_render_list, edit_view=_handle_edit
)


@blueprint.route("/live-transcriptions/configuration", methods=["GET", "POST"])
def edit_settings() -> ResponseReturnValue:
    form = ModelForm(TenantProfile, get_tenant_scope().tenant.document)
    if form.is_submitted:
        with form.catch_validation_errors():
            with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
                transaction.save_profile(form.parse())
            flash("The configuration is saved.")
            return redirect(url_for(".edit_settings"))
    return form.render("live_transcriptions/configuration.html")


@blueprint.post("/live-transcriptions/secret")
def reveal_secret() -> str:
    tenant = get_tenant_scope().tenant
    audit_log.record_audit_entry(session, get_actor(), tenant.id, "revealed", "the tenant's signing secret")
    session.commit()
    return render_template(
        "live_transcriptions/secret.html", secret=derive_tenant_signing_secret(tenant.slug)
    )


@blueprint.post("/live-transcriptions/<id:id>/status")
def check_health(id: int) -> str:
    saved = LiveTranscription.parse(crud.get_row(LiveTranscription, id).document)
    config = build_snapshot(get_tenant_scope())
    session.close()  # A slow vendor or receiver must not hold a database connection.
    health = check_live_transcription(config, saved, bypass_cache="afresh" in request.args)
    return render_template("live_transcriptions/status.html", id=id, status=health)


@blueprint.post("/live-transcriptions/new/test-call")
@blueprint.post("/live-transcriptions/<id:id>/test-call")
def send_sample_call(id: int | None = None) -> str:
    """Send a sample call to the receiver in the form, saved or not."""
    row = crud.get_optional_row(LiveTranscription, id)
    config = build_snapshot(get_tenant_scope())
    form = LiveTranscriptionForm(row, config)
    try:
        live_transcription = crud.parse_unsaved_connection(form, row.resource if row else None)
    except InvalidInputError as error:
        issue = error.issues[0]
        return crud.render_test_result(
            form.format_issue(issue) if form.vendor else "Choose an AI service first."
        )
    session.close()
    return render_template(
        "live_transcriptions/sample_call.html", result=test_call.send_sample_call(config, live_transcription)
    )
