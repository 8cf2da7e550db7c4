"""Construction of a call's stored transcript from its live transcription events."""

from operator import attrgetter

from hub.cdr.events import (
    LegAnsweredEvent,
    TranscriptGapEvent,
    TranscriptionStartedEvent,
    TranscriptSegmentEvent,
)
from hub.db.tables import CallRow, TranscriptRow
from hub.schema.base import JsonObject
from workers.ingest.event_splitter import PartitionedEvents, replace_nul_characters


def attach_live_transcript(call: CallRow, partitioned: PartitionedEvents) -> None:
    """Add a `TranscriptRow` to `call` if it was transcribed live."""
    start_events = [
        event for event in partitioned.live_transcript_events if isinstance(event, TranscriptionStartedEvent)
    ]
    if not start_events:
        return
    primary_start = next((event for event in start_events if event.heard), start_events[0])
    sorted_events = sorted(partitioned.live_transcript_events, key=attrgetter("at"))
    segments: list[JsonObject] = [
        {
            "speaker": event.speaker,
            "start": event.at,
            "end": event.until,
            "text": replace_nul_characters(event.text),
            "sentiment": event.sentiment,
        }
        for event in sorted_events
        if isinstance(event, TranscriptSegmentEvent) and event.text.strip()
    ]
    missing_spans = [
        (event.at, event.until) for event in sorted_events if isinstance(event, TranscriptGapEvent)
    ]
    missing_spans += _find_unstreamed_spans(call, start_events)
    if partitioned.is_truncated:  # Speech in progress was lost when the media process died.
        transcribed_until = max((segment["end"] for segment in segments), default=primary_start.at)
        missing_spans.append((transcribed_until, max(transcribed_until, call.seconds)))
    call.transcripts.append(
        TranscriptRow(
            tenant_id=call.tenant_id,
            source="live",
            configuration=primary_start.configuration,
            provider=primary_start.provider,
            model=primary_start.model,
            language=primary_start.language,
            redacted=any(event.redacted for event in start_events),
            is_complete=not missing_spans,
            gaps=_merge_spans(missing_spans),
            segments=segments,
            text="\n".join(segment["text"] for segment in segments),
        )
    )


def _find_unstreamed_spans(
    call: CallRow, start_events: list[TranscriptionStartedEvent]
) -> list[tuple[float, float]]:
    """Return the (start, end) spans of conversation that had no STT stream.

    These occur when a stream could not start, and before a transfer to a party who has live transcription.
    """
    start_times = [event.at for event in start_events]
    end_times = [*start_times[1:], max(start_times[-1], call.seconds)]
    spans = [(event.at, end) for event, end in zip(start_events, end_times, strict=True) if not event.heard]
    answer_times = [event.at for event in call.entries if isinstance(event, LegAnsweredEvent)]
    earlier_answer_times = [time for time in answer_times if time <= start_times[0]]
    if len(earlier_answer_times) > 1:
        spans.append((earlier_answer_times[0], start_times[0]))
    return spans


def _merge_spans(spans: list[tuple[float, float]]) -> list[JsonObject]:
    """Merge overlapping `spans`. Each channel has its own stream, so an outage is often recorded twice."""
    gaps: list[JsonObject] = []
    for start, end in sorted(spans):
        if gaps and start <= gaps[-1]["end"]:
            gaps[-1]["end"] = max(end, gaps[-1]["end"])
        else:
            gaps.append({"start": start, "end": end})
    return gaps
