"""Post-call processing: which jobs and webhooks follow a call, and who may request them.

Each function adds its jobs to the caller's transaction, with the call ID as their `subject`.
"""

from hub.config.telephony.extensions import Extension
from hub.db.tables import CallRow, LegRow, ResourceRow
from hub.db.tenant_scope import TenantScope
from hub.services.jobs.kinds import JOB_KINDS
from hub.services.jobs.queue import ensure_job, expedite_job, find_job
from hub.services.webhook_outbox import enqueue_webhook_event

VOICEMAIL_EMAIL_DELAY_SECONDS = 120  # How long the e-mail waits for the voicemail's transcript.


class RequestNotAllowedError(Exception):
    """A transcript or summary cannot be requested. The message is shown to the user."""


def handle_call_ingested(tenant_scope: TenantScope, call: CallRow, *, is_interactive: bool = False) -> None:
    """Enqueue the webhooks and automatic jobs for a new call, unless it is a test call."""
    settings = tenant_scope.tenant.profile.call_transcription
    if call.test:
        return
    enqueue_webhook_event(tenant_scope, call, "call.ended")
    if has_dialogue(call):
        enqueue_webhook_event(tenant_scope, call, "transcript.ready")
    if call.voicemail:
        enqueue_webhook_event(tenant_scope, call, "voicemail.received")
        _enqueue_voicemail_jobs(tenant_scope, call)
    if settings.provider and not settings.disable_automatic and needs_transcript(call):
        ensure_job(tenant_scope, "transcript", call.id, is_interactive=is_interactive)
    elif settings.summary.generation == "automatic" and has_dialogue(call):
        ensure_job(tenant_scope, "summary", call.id, is_interactive=is_interactive)


def handle_transcript_created(
    tenant_scope: TenantScope, call: CallRow, *, is_interactive: bool = False
) -> None:
    """Enqueue the webhook, and regenerate a summary that predates the transcript or failed without it."""
    enqueue_webhook_event(tenant_scope, call, "transcript.ready")
    generation = tenant_scope.tenant.profile.call_transcription.summary.generation
    if generation == "disabled" or not has_dialogue(call):
        return
    if generation == "automatic" or call.summary or find_job(tenant_scope, "summary", call.id):
        call.summary = None
        ensure_job(tenant_scope, "summary", call.id, is_interactive=is_interactive)


def release_voicemail_email(tenant_scope: TenantScope, call_id: str) -> None:
    """Send the voicemail's e-mail now, because its transcript is ready or will not be made."""
    expedite_job(tenant_scope, "voicemail_mail", call_id)


def handle_job_failed(tenant_scope: TenantScope, kind: str, subject: str) -> None:
    """Expedite the job that depends on a permanently failed job of `kind`, if any."""
    info = JOB_KINDS.get(kind)
    if info and info.expedites:
        expedite_job(tenant_scope, info.expedites, subject)


def list_separately_transcribed_legs(call: CallRow) -> list[LegRow]:
    """List the legs that the call's transcript excludes.

    An agent leg has its own event log. A voicemail has its own settings, and its text is deleted with it.
    """
    return [leg for leg in call.legs if leg.kind in ("agent", "voicemail")]


def needs_transcript(call: CallRow) -> bool:
    """Return whether the recording still needs transcribing. A redacted transcript is never replaced."""
    separate_legs = list_separately_transcribed_legs(call)
    has_human_conversation = not (separate_legs or call.voicemail) or any(
        leg.answered for leg in call.legs if leg not in separate_legs
    )
    has_final_transcript = call.transcript and (call.transcript.is_complete or call.transcript.redacted)
    return bool(call.recording) and has_human_conversation and not has_final_transcript


def has_dialogue(call: CallRow) -> bool:
    has_agent_dialogue = any(
        event["type"] == "said" and event["speaker"] == "caller"
        for leg in call.agent_legs
        for event in leg.log
    )
    return has_agent_dialogue or bool(call.transcript and call.transcript.segments)


def get_transcript_unavailable_reason(
    tenant_scope: TenantScope, call: CallRow, *, is_end_user: bool = False
) -> str:
    """Return why a transcript cannot be requested, or an empty string if it can."""
    settings = tenant_scope.tenant.profile.call_transcription
    if is_end_user and not settings.allow_in_self_care:
        return "Transcripts are not available in Self Care."
    if not settings.provider:
        return "Call transcription is not set up."
    if settings.disable_on_demand:
        return "Transcription on demand is switched off."
    if not call.recording:
        return "The call was not recorded."
    if needs_transcript(call):
        return ""
    return (
        "The call has its transcript." if call.transcript or call.agent_legs else "Nobody answered the call."
    )


def get_summary_unavailable_reason(
    tenant_scope: TenantScope, call: CallRow, *, is_end_user: bool = False
) -> str:
    """Return why a summary cannot be requested, or an empty string if it or its transcript can."""
    settings = tenant_scope.tenant.profile.call_transcription
    if is_end_user and not settings.allow_in_self_care:
        return "Summaries are not available in Self Care."
    if settings.summary.generation == "disabled":
        return "Summaries are switched off."
    if call.summary:
        return "The call has its summary."
    if has_dialogue(call) or find_job(tenant_scope, "transcript", call.id):
        return ""
    if (call.transcript or call.agent_legs) and not needs_transcript(call):
        return "Nothing was said on this call."
    return get_transcript_unavailable_reason(tenant_scope, call)


def request_transcript(tenant_scope: TenantScope, call: CallRow, *, is_end_user: bool = False) -> None:
    """Enqueue the transcript job, or restart a failed one. Raises `RequestNotAllowedError`."""
    if reason := get_transcript_unavailable_reason(tenant_scope, call, is_end_user=is_end_user):
        raise RequestNotAllowedError(reason)
    ensure_job(tenant_scope, "transcript", call.id, is_interactive=True)


def request_summary(tenant_scope: TenantScope, call: CallRow, *, is_end_user: bool = False) -> None:
    """Enqueue the summary job, and any transcript job that it needs. Raises `RequestNotAllowedError`."""
    if reason := get_summary_unavailable_reason(tenant_scope, call, is_end_user=is_end_user):
        raise RequestNotAllowedError(reason)
    transcript_job = find_job(tenant_scope, "transcript", call.id)
    if transcript_job or not get_transcript_unavailable_reason(tenant_scope, call):
        ensure_job(tenant_scope, "transcript", call.id, is_interactive=True)
    ensure_job(tenant_scope, "summary", call.id, is_interactive=True)


def _enqueue_voicemail_jobs(tenant_scope: TenantScope, call: CallRow) -> None:
    assert call.voicemail, f"Call {call.id} has no voicemail"
    settings = tenant_scope.tenant.profile.voicemail_transcription
    mailbox = None
    if extension_id := call.voicemail.extension_id:
        mailbox = Extension.parse(tenant_scope.get_row(ResourceRow, id=extension_id).document).voicemail
    choice = mailbox.transcribe if mailbox else "default"
    is_requested = settings.by_default if choice == "default" else choice == "yes"
    is_redacted = call.transcript and call.transcript.redacted
    email_delay_seconds = 0
    if settings.enabled and is_requested and not is_redacted:
        ensure_job(tenant_scope, "voicemail_text", call.id, is_interactive=True)
        email_delay_seconds = VOICEMAIL_EMAIL_DELAY_SECONDS
    if mailbox and mailbox.email and not call.voicemail.heard:
        ensure_job(
            tenant_scope, "voicemail_mail", call.id, is_interactive=True, delay_seconds=email_delay_seconds
        )
