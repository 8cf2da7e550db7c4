"""System → E-mail: the SMTP test, and the e-mails that could not be sent."""

from urllib.parse import urlsplit

from flask import flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from hub.core.errors import ProviderError
from hub.core.settings import get_settings
from hub.db.tables import JobRow
from hub.db.tenant_scope import TenantScope
from hub.net import smtp
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services import mail
from hub.services.jobs import queue as job_queue
from hub.services.jobs.kinds import EMAIL_JOB_LABELS
from hub.services.mail import EmailTestRequest
from webapp.auth.permissions import (
    ADMIN_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_actor,
    get_tenant_scope,
    is_tenant_request,
)
from webapp.core.database import session
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("mail", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)
admin_blueprint = ProtectedBlueprint("mail_admin", system=SYSTEM_ADMIN_ROLES)

MAX_LISTED_MESSAGES = 100


@blueprint.get("/mail")
def list_unsent_emails() -> ResponseReturnValue:
    return _render_page(ModelForm(EmailTestRequest))


@admin_blueprint.post("/mail")
def send_test_email() -> ResponseReturnValue:
    form = ModelForm(EmailTestRequest)
    session.close()  # A slow server must not hold a database connection.
    with form.catch_validation_errors():
        recipient = form.parse().to
        try:
            mail.send_test_email(recipient)
        except ProviderError as error:
            raise InvalidInputError(ValidationIssue((), str(error))) from None
        flash(f"The mail server accepted a test e-mail for {recipient}.")
        return redirect(url_for("mail.list_unsent_emails"))
    return _render_page(form)


@blueprint.post("/mail/retry")
def retry_emails() -> ResponseReturnValue:
    for job_id in [job.id for job in _list_selected_jobs()]:
        job_queue.retry_failed_jobs(session, get_actor(), id=job_id)
    return redirect(url_for(".list_unsent_emails"))


@blueprint.post("/mail/discard")
def discard_emails() -> ResponseReturnValue:
    mail.discard_unsent_emails(session, get_actor(), *_list_selected_jobs())
    return redirect(url_for(".list_unsent_emails"))


@blueprint.app_template_global()
def get_email_unavailable_reason() -> str:
    return smtp.get_email_unavailable_reason()


@blueprint.app_template_global()
def has_unsent_emails() -> bool:
    return mail.has_unsent_emails(session, _get_optional_tenant_scope())


def _get_optional_tenant_scope() -> TenantScope | None:
    return get_tenant_scope() if is_tenant_request() else None


def _list_selected_jobs() -> list[JobRow]:
    """Return the permanently failed jobs that the form field `job` selects: one ID, or "all"."""
    failed_jobs = session.scalars(
        mail.select_unsent_emails(_get_optional_tenant_scope()).filter_by(due_at=None)
    )
    return [job for job in failed_jobs if request.form.get("job") in (str(job.id), "all")]


def _render_page(form: ModelForm[EmailTestRequest]) -> ResponseReturnValue:
    return form.render(
        "mail.html",
        unsent=mail.list_unsent_emails(session, _get_optional_tenant_scope(), MAX_LISTED_MESSAGES),
        kinds=EMAIL_JOB_LABELS,
        server=urlsplit(get_settings().smtp_url).hostname,
        sender=get_settings().mail_from,
    )
