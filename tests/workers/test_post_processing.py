"""Which transcript, summary and e-mail jobs are enqueued for a call."""

import pytest

from hub.cdr.events import TranscriptGapEvent, TranscriptionStartedEvent, UtteranceEvent
from hub.db.tables import SummaryRow, get_utc_now
from hub.services.calls import post_processing
from hub.services.jobs import queue as job_queue
from tests.support.factories import recordings
from tests.support.factories.recordings import (
    ANSWERED_EVENTS,
    SPEECH_AUDIO,
    VOICEMAIL_EVENTS,
    configure_features,
    create_recorded_call,
)
from tests.support.factories.spool import AGENT_JOINED_EVENT

AGENT_CALL_EVENTS = AGENT_JOINED_EVENT, UtteranceEvent(at=1, until=2, speaker="caller", text="Hello.")


@pytest.fixture
def tenant_scope(session):
    return recordings.create_transcribing_tenant(session)


def build_summary_settings(generation):
    return {"generation": generation, "provider": "Ears"}


def build_transcription_started(*, redacted):
    return TranscriptionStartedEvent(
        configuration="Live", provider="Ears", model="m", language="en", redacted=redacted
    )


def list_queued_jobs(tenant_scope):
    jobs = job_queue.list_jobs(tenant_scope, "transcript", "summary", "voicemail_text", "voicemail_mail")
    return [(job.kind, job.is_interactive) for job in jobs]


@pytest.mark.parametrize(
    ("settings", "fields", "expected"),
    [
        ({}, {}, ["transcript"]),
        ({"provider": ""}, {}, []),
        ({"disable_automatic": True}, {}, []),
        ({"disable_on_demand": True}, {}, ["transcript"]),
        ({}, {"test": True}, []),
        ({}, {"entries": VOICEMAIL_EVENTS}, []),
        ({"summary": build_summary_settings("automatic")}, {"entries": AGENT_CALL_EVENTS}, ["summary"]),
        ({"summary": build_summary_settings("automatic")}, {"entries": [AGENT_JOINED_EVENT]}, []),
        ({"summary": build_summary_settings("on_demand")}, {"entries": AGENT_CALL_EVENTS}, []),
    ],
)
def test_post_call_jobs_have_batch_priority(tenant_scope, settings, fields, expected):
    configure_features(tenant_scope, call_transcription=settings)
    create_recorded_call(tenant_scope, SPEECH_AUDIO, **fields)
    assert list_queued_jobs(tenant_scope) == [(kind, False) for kind in expected]


@pytest.mark.parametrize("request_job", [post_processing.request_transcript, post_processing.request_summary])
@pytest.mark.parametrize(
    ("settings", "is_end_user", "reason"),
    [
        ({}, True, "not available in Self Care"),
        ({"disable_on_demand": True}, False, "on demand is switched off"),
        ({"disable_on_demand": True, "allow_in_self_care": True}, True, "on demand is switched off"),
        ({"provider": ""}, False, "not set up"),
    ],
)
def test_the_options_are_enforced(tenant_scope, request_job, settings, is_end_user, reason):
    configure_features(
        tenant_scope,
        call_transcription={"disable_automatic": True, "summary": build_summary_settings("on_demand")}
        | settings,
    )
    with pytest.raises(post_processing.RequestNotAllowedError, match=reason):
        request_job(tenant_scope, create_recorded_call(tenant_scope, SPEECH_AUDIO), is_end_user=is_end_user)
    assert list_queued_jobs(tenant_scope) == []


def test_two_summary_requests_enqueue_one_job_after_the_transcript_job(tenant_scope):
    configure_features(
        tenant_scope,
        call_transcription={"summary": build_summary_settings("on_demand"), "allow_in_self_care": True},
    )
    call = create_recorded_call(tenant_scope, SPEECH_AUDIO)
    post_processing.request_summary(tenant_scope, call, is_end_user=True)
    post_processing.request_summary(tenant_scope, call)
    assert list_queued_jobs(tenant_scope) == [("transcript", True), ("summary", True)]


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        ([AGENT_JOINED_EVENT], "Nothing was said on this call."),
        (VOICEMAIL_EVENTS, "Nobody answered the call."),
        ((*ANSWERED_EVENTS, build_transcription_started(redacted=False), TranscriptGapEvent(until=2)), ""),
    ],
)
def test_a_summary_requires_speech_or_a_recording(tenant_scope, entries, reason):
    configure_features(
        tenant_scope,
        call_transcription={"disable_automatic": True, "summary": build_summary_settings("on_demand")},
    )
    call = create_recorded_call(tenant_scope, SPEECH_AUDIO, entries=entries)
    assert post_processing.get_summary_unavailable_reason(tenant_scope, call) == reason


@pytest.mark.parametrize(
    ("enabled", "by_default", "choice", "transcribed"),
    [
        (True, True, "default", True),
        (True, False, "default", False),
        (True, False, "yes", True),
        (True, True, "no", False),
        (False, True, "yes", False),
    ],
)
def test_the_extension_setting_applies_and_the_email_waits_only_for_a_transcript(
    tenant_scope, enabled, by_default, choice, transcribed
):
    configure_features(tenant_scope, voicemail_transcription={"enabled": enabled, "by_default": by_default})
    recordings.configure_voicemail(tenant_scope, transcribe=choice, email="desk@example.com")
    call = create_recorded_call(tenant_scope, entries=VOICEMAIL_EVENTS, message=SPEECH_AUDIO)
    assert bool(job_queue.find_job(tenant_scope, "voicemail_text", call.id)) == transcribed
    assert (job_queue.find_job(tenant_scope, "voicemail_mail", call.id).due_at > get_utc_now()) == transcribed


def test_the_voicemail_of_a_redacted_call_is_not_transcribed(tenant_scope):
    configure_features(tenant_scope, voicemail_transcription={"enabled": True})
    assert create_recorded_call(
        tenant_scope,
        entries=(build_transcription_started(redacted=True), *VOICEMAIL_EVENTS),
        message=SPEECH_AUDIO,
    ).voicemail
    assert list_queued_jobs(tenant_scope) == []


def test_a_summary_that_predates_the_transcript_is_regenerated(tenant_scope):
    configure_features(
        tenant_scope,
        call_transcription={"disable_automatic": True, "summary": build_summary_settings("on_demand")},
    )
    call = create_recorded_call(tenant_scope, SPEECH_AUDIO, entries=AGENT_CALL_EVENTS)
    post_processing.handle_transcript_created(tenant_scope, call)
    assert list_queued_jobs(tenant_scope) == []
    call.summary = SummaryRow(
        tenant_id=tenant_scope.tenant.id, provider="Ears", model="m", text="Half of it."
    )
    tenant_scope.session.commit()
    post_processing.handle_transcript_created(tenant_scope, call)
    tenant_scope.session.commit()
    assert (call.summary, list_queued_jobs(tenant_scope)) == (None, [("summary", False)])
