"""Transcribing a recording in concurrent chunks, across as many time slices as that takes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from hub.audio import chunking
from hub.audio.chunking import AudioChunk, TimeSpan
from hub.cdr.usage_counter import UsageCounter
from hub.core import logging_config
from hub.core.errors import ProviderError
from hub.monitoring import provider_health
from hub.schema.base import InvalidInputError, JsonObject, ValidationIssue
from hub.services.jobs.context import JobContext, JobDeferredError
from hub.services.transcription.recognizer import BatchRecognizer


class RecordingTranscript(NamedTuple):
    segments: list[JsonObject]  # In time order.
    language: str  # The detected language of most of the text.


def transcribe_recording(
    job_context: JobContext, recognizer: BatchRecognizer, path: Path, excluded_spans: Sequence[TimeSpan]
) -> RecordingTranscript:
    """Transcribe the audio at `path`, raising `JobDeferredError` until every chunk is done.

    Checkpoint names include the settings, so that results from different settings are never mixed.
    """
    vendor = recognizer.vendor
    checkpoints = job_context.load_checkpoints()
    max_seconds = vendor.stt_class.capabilities.max_chunk_seconds
    pack = vendor.stt_class.has_timestamps(recognizer.stt_config)
    layout = f"{max_seconds:g} s {'packed' if pack else 'apart'}"
    if layout not in checkpoints:
        job_context.report_progress("Finding the speech.")
        checkpoints[layout] = _plan_chunks(path, max_seconds, pack, excluded_spans)
        job_context.save_checkpoint(layout, checkpoints[layout])
    speakers = ("mixed",) if checkpoints[layout]["channels"] == 1 else ("caller", "callee")
    chunks = {
        f"{layout} {recognizer.fingerprint} {index}": AudioChunk(*fields)
        for index, fields in enumerate(checkpoints[layout]["cuts"])
    }
    pending_chunks = {name: chunk for name, chunk in chunks.items() if name not in checkpoints}

    def report_progress() -> None:
        job_context.report_progress(
            f"Transcribing: {sum(name in checkpoints for name in chunks)} of {len(chunks)} pieces are done."
        )

    # While a provider defers the job, keep its reason as the progress message, or that would flicker.
    if pending_chunks and not job_context.is_waiting_for_provider:
        report_progress()
    job_context.tenant_scope.session.commit()  # Do not hold a transaction during a provider request.
    # One counter for each chunk, so that its usage is recorded only with its checkpoint.
    usage_counters = {name: UsageCounter(job_context.usage_counter.limit_error) for name in pending_chunks}
    tasks = (
        (
            name,
            partial(
                _transcribe_chunk,
                recognizer.attach_usage_counter(usage_counters[name]),
                path,
                chunk,
                speakers[chunk.channel],
            ),
        )
        for name, chunk in pending_chunks.items()
    )
    for name, result in _run_concurrently(
        job_context, tasks, vendor.stt_class.capabilities.max_concurrent_chunks
    ):
        checkpoints[name] = result
        job_context.usage_counter.extend(usage_counters[name].drain())
        job_context.save_checkpoint(name, result)
        report_progress()
    if not checkpoints.keys() >= chunks.keys():
        raise JobDeferredError
    return _merge_results([checkpoints[name] for name in chunks])


def _plan_chunks(
    path: Path, max_seconds: float, pack: bool, excluded_spans: Sequence[TimeSpan]
) -> JsonObject:
    try:
        chunks = chunking.split_recording(path, max_seconds, pack=pack, excluded_spans=excluded_spans)
        return {"channels": chunking.get_channel_count(path), "cuts": chunks}
    except ValueError as error:
        raise InvalidInputError(ValidationIssue((), f"The stored audio cannot be read. {error}")) from None


def _transcribe_chunk(recognizer: BatchRecognizer, path: Path, chunk: AudioChunk, speaker: str) -> JsonObject:
    ulaw = chunking.read_chunk_audio(path, chunk)
    with provider_health.track_provider_health(
        recognizer.stt_config.provider, recognizer.stt_config.capability
    ):
        transcript = recognizer.transcribe_chunk(ulaw)
    segments = [
        {"speaker": speaker, "start": segment.start, "end": segment.end, "text": text, "sentiment": None}
        for segment in chunking.align_segments(chunk, transcript.segments)
        if any(map(str.isalnum, text := _sanitize_text(segment.text)))
    ]
    return {"segments": segments, "language": _sanitize_text(transcript.language)}


def _run_concurrently(
    job_context: JobContext, tasks: Iterable[tuple[str, Callable[[], JsonObject]]], max_concurrency: int
) -> Iterator[tuple[str, JsonObject]]:
    """Yield each task's name and result as it completes.

    After a failure or the end of the time slice, no task is started. Running ones are billed, so they are
    awaited.
    """
    remaining_tasks = iter(tasks)
    errors: list[ProviderError] = []
    with ThreadPoolExecutor(max_concurrency) as pool:
        running: dict[Future[JsonObject], str] = {
            pool.submit(logging_config.bind_log_context(task)): name
            for name, task in islice(remaining_tasks, max_concurrency)
        }
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name = running.pop(future)
                try:
                    yield name, future.result()
                except ProviderError as error:
                    errors.append(error)
            if not (errors or job_context.is_time_slice_expired):
                next_tasks = islice(remaining_tasks, max_concurrency - len(running))
                running |= {
                    pool.submit(logging_config.bind_log_context(task)): name for name, task in next_tasks
                }
    if errors:
        raise max(errors, key=lambda error: (not error.retryable, error.retry_after_seconds))


def _merge_results(results: Sequence[JsonObject]) -> RecordingTranscript:
    chars_by_language: Counter[str] = Counter()
    for result in results:
        chars_by_language[result["language"]] += sum(len(segment["text"]) for segment in result["segments"])
    segments = sorted(
        (segment for result in results for segment in result["segments"]), key=itemgetter("start")
    )
    return RecordingTranscript(
        segments, next((code for code, count in chars_by_language.most_common() if code and count), "")
    )


def _sanitize_text(text: str) -> str:
    """Remove NUL, which PostgreSQL rejects, and replace lone surrogates, which both databases reject."""
    return text.replace("\0", "").encode(errors="replace").decode().strip()
