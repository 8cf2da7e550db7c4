"""System → Retention and Erasure. Each previews what it will delete before it does."""

from flask import flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from hub.config.retention import RetentionPolicy
from hub.services.jobs import queue as job_queue
from hub.services.privacy import erasure, retention
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.core.database import session
from webapp.forms.form import ModelForm

retention_blueprint = ProtectedBlueprint("retention", tenant=ADMIN_ROLES)
erasure_blueprint = ProtectedBlueprint("erasure", tenant=ADMIN_ROLES)

# Holds the input that was previewed, so that an edit after the preview is previewed again.
CONFIRMATION_FIELD = "_confirmed"


@retention_blueprint.route("/retention", methods=["GET", "POST"])
def edit_retention() -> ResponseReturnValue:
    form = ModelForm(RetentionPolicy, get_tenant_scope().tenant.profile.retention.to_json_object())
    counts = None
    previewed_policy = ""
    if form.is_submitted:
        with form.catch_validation_errors():
            policy = form.parse()
            counts = retention.preview_retention(get_tenant_scope(), policy)
            previewed_policy = policy.model_dump_json()
            if not counts or request.form.get(CONFIRMATION_FIELD) == previewed_policy:
                retention.save_retention(get_tenant_scope(), get_actor(), policy)
                flash(
                    f"Retention is saved. Deleting {counts}."
                    if counts
                    else "Retention is saved. Nothing is due yet."
                )
                return redirect(url_for(".edit_retention"))
    pending = job_queue.list_jobs(get_tenant_scope(), "retention")
    return form.render(
        "privacy/retention.html", counts=counts, previewed_policy=previewed_policy, pending_jobs=pending
    )


@erasure_blueprint.route("/erasure", methods=["GET", "POST"])
def erase_number() -> ResponseReturnValue:
    """Preview or erase a number's data. It is sent only by POST, to stay out of URLs, logs and cookies."""
    form = ModelForm(erasure.ErasureRequest)
    match = None
    if form.is_submitted:
        with form.catch_validation_errors():
            match = erasure.find_erasure_match(get_tenant_scope(), form.parse().number)
            if request.form.get(CONFIRMATION_FIELD) == str(match.matcher):
                is_finished = erasure.erase_phone_number(get_tenant_scope(), get_actor(), match)
                flash(f"The number is {'erased' if is_finished else 'being erased'}. It had {match.counts}.")
                return redirect(url_for(".erase_number"))
    return form.render(
        "privacy/erasure.html", match=match, pending_jobs=job_queue.list_jobs(get_tenant_scope(), "erasure")
    )


@retention_blueprint.post("/retention/retry")
@erasure_blueprint.post("/erasure/retry")
def retry_deletion() -> ResponseReturnValue:
    job_queue.retry_failed_jobs(
        session, get_actor(), tenant_id=get_tenant_scope().tenant.id, kind=request.blueprint
    )
    return redirect(request.script_root + request.path.removesuffix("/retry"))
