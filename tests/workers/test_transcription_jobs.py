"""The transcription jobs for recordings and voicemail, against the OpenAI double."""

import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from hub.audio import chunking, wav
from hub.cdr.events import (
    LegAnsweredEvent,
    LegStartedEvent,
    TranscriptGapEvent,
    TranscriptionStartedEvent,
    TranscriptSegmentEvent,
)
from hub.db.tables import JobStepRow, TranscriptRow, get_utc_now
from hub.providers.openai.provider import OpenAIProvider
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.calls import post_processing
from hub.services.calls.voicemail import Mailboxes
from hub.services.jobs import context as job_context
from hub.services.jobs import queue as job_queue
from hub.services.transcription.recognizer import is_prompt_echo
from tests.doubles.openai_script import generate_silence
from tests.doubles.openai_size_limit import MAX_REQUEST_BYTES, SizeLimitedOpenAIServer
from tests.support.environment import get_stored_file_path
from tests.support.factories import recordings
from tests.support.factories.recordings import (
    ANSWERED_EVENTS,
    SPEECH_AUDIO,
    VOICEMAIL_EVENTS,
    build_channel_audio,
    configure_features,
    create_recorded_call,
    make_jobs_due,
    run_jobs_and_refresh,
)
from tests.support.factories.spool import AGENT_JOINED_EVENT
from tests.support.provider_patches import patch_capabilities
from workers.jobs import runner

SUMMARY_SETTINGS = {"generation": "automatic", "provider": "Ears"}


@pytest.fixture
def openai(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with SizeLimitedOpenAIServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def tenant_scope(openai, session):
    tenant_scope = recordings.create_transcribing_tenant(session, url=openai.url, key=openai.key)
    configure_features(tenant_scope, call_transcription={}, voicemail_transcription={"enabled": True})
    return tenant_scope


@pytest.fixture
def sequential_chunks(monkeypatch):
    patch_capabilities(monkeypatch, OpenAIProvider.stt_class, max_concurrent_chunks=1)


def get_speaker_times(transcript):
    return [(segment["speaker"], round(segment["start"])) for segment in transcript.segments]


def replace_recording(call, ulaw):
    get_stored_file_path(call.recording).write_bytes(wav.build_wav_header(len(ulaw), ulaw=True) + ulaw)


def test_speakers_and_times_come_from_the_recording(
    any_database, tenant_scope, openai, session, sequential_chunks
):
    configure_features(
        tenant_scope, call_transcription={"model": "gpt-4o-transcribe", "language": "fr", "prompt": "Acme"}
    )
    openai.queue_transcripts("One\0.", "Two.", "Three.")
    call = create_recorded_call(tenant_scope, build_channel_audio(15, 1, 11), build_channel_audio(15, 6))
    run_jobs_and_refresh(session)
    transcript = call.transcript
    assert get_speaker_times(transcript) == [("caller", 1), ("callee", 6), ("caller", 11)]
    assert (transcript.text, transcript.source, transcript.is_complete) == (
        "One.\nTwo.\nThree.",
        "recording",
        True,
    )
    assert (transcript.provider, transcript.model, transcript.language) == ("Ears", "gpt-4o-transcribe", "fr")
    assert {(request["language"], request["prompt"]) for request in openai.transcription_requests} == {
        ("fr", "Acme")
    }
    assert (job_queue.list_jobs(tenant_scope, "transcript"), session.scalar(select(JobStepRow))) == ([], None)


def test_chunks_are_transcribed_concurrently(tenant_scope, openai, session):
    barrier = threading.Barrier(3, timeout=10)

    def wait_at_barrier():
        barrier.wait()

    openai.request_hooks = dict.fromkeys((1, 2, 3), wait_at_barrier)
    call = create_recorded_call(tenant_scope, build_channel_audio(15, 1, 6, 11))
    run_jobs_and_refresh(session)
    assert len(call.transcript.segments) == 3


def test_one_channel_is_mixed(tenant_scope, session):
    call = create_recorded_call(tenant_scope, build_channel_audio(5, 1))
    replace_recording(call, build_channel_audio(5, 1))
    run_jobs_and_refresh(session)
    assert get_speaker_times(call.transcript) == [("mixed", 1)]


@pytest.mark.parametrize(("detects", "language"), [(True, ""), (False, "de")])
def test_an_unset_language_is_detected_or_taken_from_the_tenant(
    tenant_scope, session, monkeypatch, detects, language
):
    patch_capabilities(monkeypatch, OpenAIProvider.stt_class, detects_language=detects)
    call = create_recorded_call(tenant_scope, build_channel_audio(5, 1))
    run_jobs_and_refresh(session)
    assert call.transcript.language == language


def test_agent_legs_are_not_transcribed(tenant_scope, session):
    entries = (
        AGENT_JOINED_EVENT,
        LegStartedEvent(at=5, kind="extension", key="201", name="Desk"),
        LegAnsweredEvent(at=6),
    )
    call = create_recorded_call(tenant_scope, build_channel_audio(12, 1, 8), entries=entries)
    run_jobs_and_refresh(session)
    assert get_speaker_times(call.transcript) == [("caller", 8)]


@pytest.mark.parametrize("audio", [generate_silence(5), b""], ids=["silence", "only a header"])
def test_f30_silence_is_not_sent_and_has_no_summary(tenant_scope, openai, session, audio):
    configure_features(tenant_scope, call_transcription={"summary": SUMMARY_SETTINGS})
    call = create_recorded_call(tenant_scope, generate_silence(5))
    replace_recording(call, audio)
    run_jobs_and_refresh(session)
    assert (call.transcript.segments, openai.request_sizes, job_queue.list_jobs(tenant_scope, "summary")) == (
        [],
        [],
        [],
    )
    assert (
        post_processing.get_summary_unavailable_reason(tenant_scope, call) == "Nothing was said on this call."
    )


def test_f30_a_silent_side_is_not_sent_and_a_real_thank_you_is_kept(tenant_scope, openai, session):
    openai.queue_transcripts("Thank you.")
    call = create_recorded_call(tenant_scope, generate_silence(5), build_channel_audio(5, 1))
    run_jobs_and_refresh(session)
    assert (get_speaker_times(call.transcript), call.transcript.text) == ([("callee", 1)], "Thank you.")
    assert len(openai.request_sizes) == 1


@pytest.mark.parametrize(("unprompted", "text"), [("", ""), ("harbor dental", "Harbour Dental.")])
def test_f30_the_prompt_is_kept_only_if_it_was_really_said(tenant_scope, openai, session, unprompted, text):
    configure_features(tenant_scope, call_transcription={"prompt": "Harbour Dental"})
    openai.queue_transcripts("Harbour Dental.", unprompted)
    call = create_recorded_call(tenant_scope, build_channel_audio(5, 1))
    run_jobs_and_refresh(session)
    assert call.transcript.text == text
    assert ["prompt" in request for request in openai.transcription_requests] == [True, False]


@given(st.text("abc é,", min_size=1).filter(lambda text: text.strip(" ,")), st.integers(1, 4))
def test_prompt_echo_detection_ignores_repetition_and_case(prompt, times):
    assert is_prompt_echo(f"{prompt.upper()}. " * times, prompt)
    assert not is_prompt_echo(prompt, "")
    assert not is_prompt_echo(f"{prompt} {'xyz' * len(prompt)}", prompt)


def test_f31_forty_minutes_fit_the_request_size_limit_and_a_429_retries_one_chunk(
    tenant_scope, openai, session
):
    start_times = range(1, 2380, 20)
    speech = SPEECH_AUDIO * 8
    assert 2 * len(speech) * len(start_times) > MAX_REQUEST_BYTES
    openai.request_hooks[2] = lambda: (429, {"Retry-After": "300"})
    call = create_recorded_call(
        tenant_scope,
        build_channel_audio(2400, *start_times[::2], speech=speech),
        build_channel_audio(2400, *start_times[1::2], speech=speech),
    )
    run_jobs_and_refresh(session)
    job = job_queue.find_job(tenant_scope, "transcript", call.id)
    assert (call.transcript, 200 < (job.due_at - get_utc_now()).total_seconds() <= 300) == (None, True)
    make_jobs_due(session)
    run_jobs_and_refresh(session)
    assert get_speaker_times(call.transcript) == [
        (("caller", "callee")[index % 2], start) for index, start in enumerate(start_times)
    ]
    assert (len(openai.transcription_requests), len(openai.request_sizes)) == (
        len(start_times),
        len(start_times) + 1,
    )
    assert max(openai.request_sizes) < MAX_REQUEST_BYTES


def test_the_recording_is_split_once_and_changed_settings_discard_old_chunks(
    tenant_scope, openai, session, sequential_chunks, monkeypatch
):
    monkeypatch.setattr(job_context, "TIME_SLICE_SECONDS", -1)
    call = create_recorded_call(tenant_scope, build_channel_audio(15, 1, 6, 11))
    openai.queue_transcripts("Old.")
    runner.run_next_job(False)
    assert (
        job_queue.find_job(tenant_scope, "transcript", call.id).progress
        == "Transcribing: 1 of 3 pieces are done."
    )
    monkeypatch.delattr(chunking, "split_recording")
    configure_features(tenant_scope, call_transcription={"language": "en"})
    run_jobs_and_refresh(session)
    assert (call.transcript.text, len(openai.transcription_requests)) == ("Hello.\nHello.\nHello.", 4)


def test_a_rejected_key_fails_immediately_and_a_retry_keeps_finished_chunks(
    tenant_scope, openai, session, sequential_chunks
):
    openai.request_hooks[2] = lambda: (401, {})
    call = create_recorded_call(tenant_scope, build_channel_audio(15, 1, 6, 11))
    run_jobs_and_refresh(session)
    [job] = job_queue.list_jobs(tenant_scope, "transcript")
    assert (job.due_at, "refused the API key" in job.error_message, len(openai.request_sizes)) == (
        None,
        True,
        2,
    )
    post_processing.request_transcript(tenant_scope, call)
    session.commit()
    run_jobs_and_refresh(session)
    assert (len(call.transcript.segments), len(openai.transcription_requests)) == (3, 3)


def test_missing_audio_fails_the_job(tenant_scope, session):
    get_stored_file_path(create_recorded_call(tenant_scope, build_channel_audio(5, 1)).recording).unlink()
    run_jobs_and_refresh(session)
    [job] = job_queue.list_jobs(tenant_scope, "transcript")
    assert (job.due_at, job.error_message) == (None, "The audio is missing from the hub's files.")


@pytest.mark.parametrize(
    ("redacted", "has_gap", "text"), [(False, True, "Hello."), (True, True, "Live."), (False, False, "Live.")]
)
def test_only_a_live_transcript_with_gaps_and_no_redaction_is_replaced(
    tenant_scope, session, redacted, has_gap, text
):
    live_events = [
        TranscriptionStartedEvent(
            configuration="Live", provider="Ears", model="m", language="en", redacted=redacted
        ),
        TranscriptSegmentEvent(at=1, until=2, speaker="caller", text="Live."),
    ]
    if has_gap:
        live_events.append(TranscriptGapEvent(at=2, until=3))
    call = create_recorded_call(
        tenant_scope, build_channel_audio(5, 1), entries=(*ANSWERED_EVENTS, *live_events)
    )
    job_queue.ensure_job(tenant_scope, "transcript", call.id, is_interactive=True)
    session.commit()
    run_jobs_and_refresh(session)
    assert [transcript.text for transcript in call.transcripts] == [text]


def build_transcription_started(**fields):
    defaults = {
        "configuration": "Live",
        "provider": "Ears",
        "model": "m",
        "language": "en",
        "redacted": False,
    }
    return TranscriptionStartedEvent(**defaults | fields)


def test_speech_before_live_transcription_is_transcribed_and_unrecorded_segments_are_kept(
    tenant_scope, session
):
    transfer = (
        LegStartedEvent(at=5, kind="extension", key="202", name="Sales"),
        LegAnsweredEvent(at=6),
        build_transcription_started(at=6),
    )
    segment = TranscriptSegmentEvent(at=7, until=8, speaker="caller", text="Live.")
    call = create_recorded_call(
        tenant_scope, build_channel_audio(5, 1), entries=(*ANSWERED_EVENTS, *transfer, segment)
    )
    assert call.transcript.gaps == [{"start": 0, "end": 6}]
    job_queue.ensure_job(tenant_scope, "transcript", call.id, is_interactive=True)
    session.commit()
    run_jobs_and_refresh(session)
    assert [transcript.text for transcript in call.transcripts] == ["Hello.\nLive."]


@pytest.mark.parametrize(
    "earlier_events", [(), (build_transcription_started(), TranscriptGapEvent(at=0, until=2))]
)
def test_gaps_of_a_redacting_stream_are_not_transcribed(tenant_scope, session, earlier_events):
    call = create_recorded_call(
        tenant_scope,
        build_channel_audio(5, 1),
        entries=(
            *ANSWERED_EVENTS,
            *earlier_events,
            build_transcription_started(at=1, redacted=True, heard=False),
        ),
    )
    job_queue.ensure_job(tenant_scope, "transcript", call.id, is_interactive=True)
    session.commit()
    run_jobs_and_refresh(session)
    assert [(transcript.text, transcript.gaps[-1]["end"]) for transcript in call.transcripts] == [
        ("", call.seconds)
    ]


def test_a_voicemail_gets_its_own_transcript_which_expedites_the_email(tenant_scope, session, monkeypatch):
    emailed_call_ids = []
    monkeypatch.setitem(
        runner.HANDLERS, "voicemail_mail", lambda context: emailed_call_ids.append(context.subject)
    )
    recordings.configure_voicemail(tenant_scope, email="desk@example.com")
    call = create_recorded_call(
        tenant_scope, build_channel_audio(5, 1), entries=VOICEMAIL_EVENTS, message=build_channel_audio(5, 1)
    )
    run_jobs_and_refresh(session)
    [transcript] = call.transcripts
    assert (transcript.part, get_speaker_times(transcript), emailed_call_ids) == (
        "voicemail",
        [("caller", 1)],
        [call.id],
    )


def test_the_email_is_sent_when_voicemail_transcription_fails(tenant_scope, openai, session, monkeypatch):
    emailed_call_ids = []
    monkeypatch.setitem(
        runner.HANDLERS, "voicemail_mail", lambda context: emailed_call_ids.append(context.subject)
    )
    recordings.configure_voicemail(tenant_scope, email="desk@example.com")
    openai.inject_fault("no_credit")
    call = create_recorded_call(tenant_scope, entries=VOICEMAIL_EVENTS, message=build_channel_audio(5, 1))
    run_jobs_and_refresh(session)
    assert (call.transcripts, emailed_call_ids) == ([], [call.id])


def test_a_voicemail_deleted_during_transcription_leaves_no_transcript(
    any_database, tenant_scope, openai, session, caplog
):
    call_id = create_recorded_call(
        tenant_scope, entries=VOICEMAIL_EVENTS, message=build_channel_audio(5, 1)
    ).id
    openai.request_hooks[1] = lambda: Mailboxes(tenant_scope).delete_message(call_id, OPERATOR_ACTOR)
    run_jobs_and_refresh(session)
    row_counts = [
        session.scalar(select(func.count()).select_from(table)) for table in (TranscriptRow, JobStepRow)
    ]
    assert (
        len(openai.transcription_requests),
        row_counts,
        job_queue.list_jobs(tenant_scope, "voicemail_text"),
    ) == (
        1,
        [0, 0],
        [],
    )
    assert "failed" not in caplog.text
