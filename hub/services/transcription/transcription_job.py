"""The jobs that transcribe a call's recording or a voicemail."""

from collections.abc import Sequence
from operator import itemgetter

from sqlalchemy import delete, update

from hub import storage
from hub.audio.chunking import TimeSpan
from hub.config.speech_features import BatchTranscriptionConfig
from hub.db.tables import CallRow, TranscriptRow, VoicemailRow
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.calls import post_processing
from hub.services.jobs.context import JobContext
from hub.services.transcription.chunk_dispatcher import transcribe_recording
from hub.services.transcription.recognizer import BatchRecognizer
from hub.services.webhook_outbox import enqueue_webhook_event


def transcribe_call(job_context: JobContext) -> None:
    tenant_scope = job_context.tenant_scope
    call = tenant_scope.find_row(CallRow, id=job_context.subject)
    if not (call and call.recording and post_processing.needs_transcript(call)):
        return
    excluded_spans = [
        (leg.start, leg.start + leg.seconds) for leg in post_processing.list_separately_transcribed_legs(call)
    ]
    transcript = _transcribe_audio(
        job_context, tenant_scope.tenant.profile.call_transcription, call.recording, excluded_spans
    )
    if _lock_row(job_context, CallRow):
        _merge_live_segments(transcript, call.transcript)
        _store_transcript(job_context, transcript, "call")
        post_processing.handle_transcript_created(
            tenant_scope, call, is_interactive=job_context.is_interactive
        )


def transcribe_voicemail(job_context: JobContext) -> None:
    tenant_scope = job_context.tenant_scope
    settings = tenant_scope.tenant.profile.voicemail_transcription
    voicemail = tenant_scope.find_row(VoicemailRow, id=job_context.subject)
    if voicemail and settings.enabled:
        transcript = _transcribe_audio(job_context, settings, voicemail.audio)
        transcript.segments = [segment | {"speaker": "caller"} for segment in transcript.segments]
        if _lock_row(job_context, VoicemailRow):
            _store_transcript(job_context, transcript, "voicemail")
            enqueue_webhook_event(tenant_scope, voicemail.call, "voicemail.transcribed")
    post_processing.release_voicemail_email(tenant_scope, job_context.subject)


def _transcribe_audio(
    job_context: JobContext,
    settings: BatchTranscriptionConfig,
    key: str,
    excluded_spans: Sequence[TimeSpan] = (),
) -> TranscriptRow:
    recognizer = BatchRecognizer.from_settings(job_context.tenant_scope, settings)
    try:
        with storage.get_storage().as_local_file(key) as path:
            result = transcribe_recording(job_context, recognizer, path, excluded_spans)
    except FileNotFoundError:
        raise InvalidInputError(ValidationIssue((), "The audio is missing from the hub's files.")) from None
    return TranscriptRow(
        source="recording",
        configuration="",
        provider=recognizer.stt_config.provider,
        model=recognizer.model,
        language=recognizer.stt_config.language or result.language,
        redacted=False,
        is_complete=True,
        gaps=[],
        segments=result.segments,
        text="\n".join(segment["text"] for segment in result.segments),
    )


def _merge_live_segments(transcript: TranscriptRow, live_transcript: TranscriptRow | None) -> None:
    """Add the live segments that overlap no recorded one. They cover unrecorded parts of the call."""
    recorded_segments = transcript.segments
    unrecorded_segments = [
        live_segment
        for live_segment in (live_transcript.segments if live_transcript else ())
        if not any(
            segment["start"] < live_segment["end"] and live_segment["start"] < segment["end"]
            for segment in recorded_segments
        )
    ]
    transcript.segments = sorted([*recorded_segments, *unrecorded_segments], key=itemgetter("start"))
    transcript.text = "\n".join(segment["text"] for segment in transcript.segments)


def _lock_row(job_context: JobContext, table: type[CallRow] | type[VoicemailRow]) -> bool:
    """Lock the job's row in `table` until the commit, with a no-op UPDATE. Return whether it still exists."""
    statement = update(table).filter_by(id=job_context.subject).values(seconds=table.seconds)
    return job_context.tenant_scope.session.scalar(statement.returning(table.id)) is not None


def _store_transcript(job_context: JobContext, transcript: TranscriptRow, part: str) -> None:
    """Replace the call's transcript of `part`. The worker commits it with the job's completion."""
    session = job_context.tenant_scope.session
    transcript.tenant_id = job_context.tenant_scope.tenant.id
    transcript.call_id = job_context.subject
    transcript.part = part
    session.execute(delete(TranscriptRow).filter_by(call_id=job_context.subject, part=part, redacted=False))
    session.add(transcript)
    session.flush()
    session.expire_all()
