"""Voicemail and tickets by e-mail, and System → E-mail."""

from pathlib import Path

import pytest
from sqlalchemy import update

from hub.config.speech_features import VoicemailTranscriptionConfig
from hub.db.tables import JobRow, TicketRow, VoicemailRow, get_utc_now
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.calls.voicemail import Mailboxes
from hub.services.jobs import queue as job_queue
from hub.services.tenant_config import speech_settings
from tests.support.environment import get_stored_file_path
from tests.support.factories import routed_calls, sample_data
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import find_resource_row
from tests.support.smtp_server import run_smtp_server
from workers.jobs import runner as worker


@pytest.fixture
def mailbox(set_env, tmp_path, app):
    with run_smtp_server(set_env, tmp_path) as mailbox:
        yield mailbox


@pytest.fixture
def email_extension(tenant_scope):
    routed_calls.create_extension(tenant_scope, "201", name="Ann", voicemail={"email": "ann@example.com"})


def get_body_text(message):
    return message.get_body().get_content()


def make_jobs_due(session, kind):
    session.execute(
        update(JobRow).filter_by(kind=kind).where(JobRow.due_at.is_not(None)).values(due_at=get_utc_now())
    )
    session.commit()


def enable_voicemail_transcription(tenant_scope):
    settings = VoicemailTranscriptionConfig(enabled=True, provider="Cloud")
    speech_settings.save_speech_settings(tenant_scope, OPERATOR_ACTOR, "voicemail_transcription", settings)


def test_voicemail_email_is_sent_once_with_audio_and_a_stable_message_id(
    mailbox, email_extension, tenant_scope, session
):
    mailbox.replies.append("451 Later")
    voicemail_id = routed_calls.create_voicemail("acme", "201")
    session.execute(update(VoicemailRow).values(left_at=sample_data.NOON))
    session.commit()
    run_pending_jobs()
    make_jobs_due(session, "voicemail_mail")
    run_pending_jobs()
    [message] = mailbox.messages
    assert [attempt["Message-ID"] for attempt in mailbox.attempted_messages] == [
        f"<voicemail.{voicemail_id}@example.com>"
    ] * 2
    assert mailbox.recipients == ["ann@example.com"]
    assert message["Subject"] == "Voicemail from +15550100123"
    assert get_body_text(message) == (
        "From: +15550100123\nFor: Ann (201)\nTime: 2026-06-01 13:00 (Europe/London)\nLength: 0:02\n\n"
        "https://hub.example.com/t/acme/voicemail\n"
    )
    [audio] = message.iter_attachments()
    assert (
        audio.get_content()
        == get_stored_file_path(tenant_scope.get_row(VoicemailRow, id=voicemail_id).audio).read_bytes()
    )
    assert job_queue.list_jobs(tenant_scope, "voicemail_mail") == []


@pytest.mark.parametrize(
    ("fault", "expected_text"),
    [("", "Ring me back."), ("no_credit", "could not be transcribed"), ("silence", "No speech")],
)
def test_email_contains_the_transcript_or_the_reason_for_its_absence(
    mailbox, email_extension, tenant_scope, cloud_server, fault, expected_text
):
    enable_voicemail_transcription(tenant_scope)
    cloud_server.queue_transcripts(*["" if fault == "silence" else "Ring me back."] * 5)
    if fault == "no_credit":
        cloud_server.inject_fault(fault)
    speech = (Path(__file__).parents[4] / "hub/audio/voicemail-en.ulaw").read_bytes()
    routed_calls.create_voicemail("acme", "201", voicemail_audio=speech)
    run_pending_jobs()
    [message] = mailbox.messages
    assert expected_text in get_body_text(message)


def test_email_is_sent_when_the_transcript_wait_times_out(
    mailbox, email_extension, tenant_scope, cloud_server, session
):
    enable_voicemail_transcription(tenant_scope)
    voicemail_id = routed_calls.create_voicemail("acme", "201")
    make_jobs_due(session, "voicemail_mail")
    worker.run_job(job_queue.find_job(tenant_scope, "voicemail_mail", voicemail_id).id)
    assert "still to come" in get_body_text(mailbox.messages[0])


def test_a_deleted_message_sends_nothing(mailbox, email_extension, tenant_scope):
    Mailboxes(tenant_scope).delete_message(routed_calls.create_voicemail("acme", "201"), OPERATOR_ACTOR)
    run_pending_jobs()
    assert mailbox.attempted_messages == []
    assert job_queue.list_jobs(tenant_scope, "voicemail_mail") == []


def test_oversized_audio_is_not_attached(set_env, tmp_path, email_extension):
    with run_smtp_server(set_env, tmp_path, data_size_limit=5000) as mailbox:
        routed_calls.create_voicemail("acme", "201")
        run_pending_jobs()
    assert "too large to attach" in get_body_text(mailbox.messages[0])


def test_a_ticket_goes_to_each_queue_that_it_enters(mailbox, tenant_admin_client, tenant_scope):
    for name in ("Support", "Sales"):
        tenant_admin_client.post_action("/t/acme/names/new", kind="ticket_queues", name=name)
        path = f"/t/acme/names/{find_resource_row(tenant_scope, name).id}"
        assert (
            "Write one address"
            in tenant_admin_client.post_action(path, name=name, email="a@b.c, d@e.f").get_text()
        )
        tenant_admin_client.post_action(path, name=name, email=f"{name.lower()}@example.com")
    tenant_admin_client.post_action(path, name="Shop")
    sample_data.create_call("acme", sample_data.TICKETED_CALL_EVENTS)
    run_pending_jobs()
    ticket = tenant_scope.get_row(TicketRow)
    tenant_admin_client.submit_form(f"/t/acme/tickets/{ticket.id}", status="open")
    tenant_admin_client.submit_form(f"/t/acme/tickets/{ticket.id}", queue="Shop")
    run_pending_jobs()
    first_message, second_message = mailbox.messages
    assert mailbox.recipients == ["support@example.com", "sales@example.com"]
    assert first_message["Subject"] == f"Ticket {ticket.id}: A call"
    assert first_message["Message-ID"] != second_message["Message-ID"]
    assert f"Caller: {sample_data.ARABIC_TEXT}" in get_body_text(first_message)
    assert f"https://hub.example.com/t/acme/tickets/{ticket.id}" in get_body_text(first_message)


def test_failed_email_is_shown_to_its_tenants_admins_and_can_be_retried(
    set_env, tmp_path, create_client, email_extension, tenant_scope
):
    tenant_admin_client = create_client("owner")
    other_admin_client = create_client("stranger")
    routed_calls.create_voicemail("acme", "201")
    routed_calls.create_voicemail("acme", "201")
    run_pending_jobs()
    assert "could not be sent" in tenant_admin_client.get_page("/t/acme/").get_text()
    assert "AIHUB_SMTP_URL" in tenant_admin_client.get_page("/t/acme/mail").get_text("tbody")
    assert (
        "AIHUB_SMTP_URL"
        in tenant_admin_client.get_page(
            f"/t/acme/extensions/{find_resource_row(tenant_scope, '201').id}"
        ).get_text()
    )
    assert "Acme" in create_client("root").get_page("/system/mail").get_text("tbody")
    assert "No e-mail has failed" in other_admin_client.get_page("/t/other/mail").get_text()
    assert create_client("clerk").get_page("/t/acme/mail").status == 403
    retried_job, discarded_job = job_queue.list_jobs(tenant_scope, "voicemail_mail")
    with run_smtp_server(set_env, tmp_path) as mailbox:
        other_admin_client.post_action("/t/other/mail/retry", job=retried_job.id)
        other_admin_client.post_action("/t/other/mail/discard", job=retried_job.id)
        run_pending_jobs()
        assert mailbox.attempted_messages == []
        tenant_admin_client.post_action("/t/acme/mail/discard", job=discarded_job.id)
        tenant_admin_client.post_action("/t/acme/mail/retry", job="all")
        run_pending_jobs()
    assert len(mailbox.messages) == 1
    assert "could not be sent" not in tenant_admin_client.get_page("/t/acme/").get_text()


def test_permanent_smtp_error_is_not_retried(mailbox, tenant_scope):
    routed_calls.create_extension(tenant_scope, "201", voicemail={"email": "nobody@example.com"})
    routed_calls.create_voicemail("acme", "201")
    run_pending_jobs()
    [job] = job_queue.list_jobs(tenant_scope, "voicemail_mail")
    assert job.due_at is None
    assert "550 No such user" in job.error_message


def test_system_admin_sends_a_test_email(mailbox, system_admin_client, tenant_admin_client):
    assert (
        "accepted a test e-mail"
        in system_admin_client.submit_form("/system/mail", {"to": "ann@example.com"}).get_text()
    )
    assert (
        "550 No such user"
        in system_admin_client.submit_form("/system/mail", {"to": "nobody@example.com"}).get_text()
    )
    assert system_admin_client.submit_form("/system/mail", {"to": ""}).status == 422
    assert tenant_admin_client.post_action("/system/mail", to="eve@example.com").status == 403
    assert mailbox.recipients == ["ann@example.com"]
    assert "word" not in system_admin_client.get_page("/system/mail").get_text("#form")
