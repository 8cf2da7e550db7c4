"""Streaming STT for providers with their own endpointing.

All audio since the last final transcript is buffered. When a stream fails or nears the provider's duration
limit, a new stream receives that audio again, so words are neither lost nor duplicated.
"""

from contextlib import closing
from dataclasses import replace

import gevent
from gevent.event import Event

from hub.audio import g711
from hub.audio.g711 import FRAME_SECONDS, SAMPLE_RATE
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.base import AiProvider
from hub.providers.stt import SttStream
from hub.schema.model_configs import StreamingSttConfig
from media.speech.safe_stt_stream import SafeSttStream
from media.speech.utterance_stt import STT_CHUNK_BYTES
from media.transcription.channel_stt import MAX_BACKLOG_SECONDS, TranscriptSink, get_backoff_seconds

# Audio that the provider has had for longer without a transcript is assumed to have no words. If the stream
# then fails, it is reported as a gap.
MAX_SENTENCE_SECONDS = 30
STABLE_STREAM_SECONDS = 3  # A stream that lasts this long resets the failure count.
# Fractions of the provider's stream duration limit.
SOFT_RENEWAL_FRACTION = 0.8  # Renew the stream after the next final transcript.
HARD_RENEWAL_FRACTION = 0.95  # Renew it unconditionally.
SILENCE_BLOCK_BYTES = SAMPLE_RATE // 2


class StreamingStt:
    """Implements `ChannelStt`. Every offset counts mu-law bytes since the call was answered."""

    def __init__(
        self, provider: AiProvider, stt_config: StreamingSttConfig, sink: TranscriptSink, now: float
    ) -> None:
        self._provider = provider
        self._stt_config = stt_config
        self._sink = sink
        self._audio = bytearray()
        self._start_offset = round(now * SAMPLE_RATE)  # Of the first byte of `_audio`.
        self._sent_offset = self._start_offset  # Of the next byte to send.
        self._stream_offset = self._start_offset  # Of the current stream's first byte.
        self._end_offset_at_open = self._start_offset
        self._gap_offset: int | None = None  # Start of a gap that has not been reported yet.
        self._untranscribed_offset: int | None = None  # Start of speech discarded without a transcript.
        self._stream: SttStream | None = None
        self._finished_stream: SttStream | None = None  # The stream on which `end_input` was called.
        self._failure_count = 0
        self._finishing = Event()
        self._task = gevent.spawn(self._run)

    def receive_frame(self, frame: bytes) -> None:
        self._audio += frame
        if self._stream and self._start_offset + len(self._audio) - self._sent_offset >= STT_CHUNK_BYTES:
            self._send_chunk(self._stream)  # A chunk is longer than a frame, so a backlog drains.

    def run_maintenance(self) -> None:
        processed_offset = self._sent_offset if self._stream else self._end_offset
        while processed_offset - self._start_offset >= 2 * SILENCE_BLOCK_BYTES and g711.is_quiet(
            self._audio[: 2 * SILENCE_BLOCK_BYTES]
        ):
            self._discard_audio(self._start_offset + SILENCE_BLOCK_BYTES)
        if self._stream:
            self._discard_untranscribed_audio()
            if self._limit_fraction > HARD_RENEWAL_FRACTION:
                self._stream.close()
                self._stream = None
        elif len(self._audio) > MAX_BACKLOG_SECONDS * SAMPLE_RATE:
            if self._gap_offset is None:
                self._gap_offset = self._start_offset
            self._discard_audio(processed_offset - MAX_BACKLOG_SECONDS * SAMPLE_RATE)

    def finish(self) -> None:
        self._finishing.set()
        while not self._task.dead:
            stream = self._stream
            if stream and self._sent_offset < self._end_offset:
                self._send_chunk(stream)
            if stream and self._sent_offset >= self._end_offset and stream is not self._finished_stream:
                self._finished_stream = stream
                stream.end_input()
            self._task.join(FRAME_SECONDS)

    def close(self) -> None:
        self._task.kill(block=False)
        self._mark_untranscribed_as_gap()
        if self._gap_offset is None and not g711.is_quiet(self._audio):
            self._gap_offset = self._start_offset
        self._discard_audio(self._end_offset)
        self._report_gap()

    @property
    def _end_offset(self) -> int:
        return self._start_offset + len(self._audio)

    @property
    def _limit_fraction(self) -> float:
        """The fraction of the provider's stream duration limit that has been used."""
        sent_seconds = (self._sent_offset - self._stream_offset) / SAMPLE_RATE
        return sent_seconds / self._provider.stt_class.capabilities.max_stream_seconds

    @property
    def _is_stable(self) -> bool:
        return self._end_offset - self._end_offset_at_open > STABLE_STREAM_SECONDS * SAMPLE_RATE

    def _send_chunk(self, stream: SttStream) -> None:
        offset = self._sent_offset - self._start_offset
        chunk = bytes(self._audio[offset : offset + STT_CHUNK_BYTES])
        self._sent_offset += len(chunk)
        stream.send_audio(chunk)

    def _discard_audio(self, end_offset: int) -> None:
        if end_offset > self._start_offset:
            del self._audio[: end_offset - self._start_offset]
            self._start_offset = end_offset

    def _discard_untranscribed_audio(self) -> None:
        """Discard audio that the provider has had for `MAX_SENTENCE_SECONDS` without transcribing it.

        A provider may process a backlog only in real time, however fast it is sent.
        """
        processed_offset = min(
            self._sent_offset, self._stream_offset + self._end_offset - self._end_offset_at_open
        )
        end_offset = processed_offset - MAX_SENTENCE_SECONDS * SAMPLE_RATE
        if end_offset > self._start_offset:
            if self._untranscribed_offset is None and not g711.is_quiet(
                self._audio[: end_offset - self._start_offset]
            ):
                self._untranscribed_offset = self._start_offset
            self._discard_audio(end_offset)

    def _mark_untranscribed_as_gap(self) -> None:
        if self._untranscribed_offset is not None:
            self._gap_offset = self._untranscribed_offset
            self._untranscribed_offset = None

    def _report_gap(self) -> None:
        if self._gap_offset is not None:
            self._sink.report_gap(self._gap_offset / SAMPLE_RATE, self._start_offset / SAMPLE_RATE)
            self._gap_offset = None

    def _run(self) -> None:
        while True:
            try:
                if self._run_stream():
                    self._audio.clear()
                    self._untranscribed_offset = None
                    return
            except ProviderError as error:
                self._failure_count += 1
                self._mark_untranscribed_as_gap()
                if self._failure_count > 1:
                    self._sink.report_status(str(error))
                    if self._finishing.is_set():
                        return
                self._finishing.wait(get_backoff_seconds(error, self._failure_count))
            self._sink.restart_sentence()

    def _run_stream(self) -> bool:
        """Run one provider stream. Return True if it delivered the call's last transcript."""
        with closing(SafeSttStream(self._provider, self._stt_config)) as stream:
            self._sent_offset = self._stream_offset = self._start_offset
            self._stream = stream
            self._end_offset_at_open = self._end_offset
            self._report_gap()
            try:
                for event in stream.iter_events():
                    if self._is_stable or (isinstance(event, FinalTranscript) and event.text):
                        self._clear_failures()
                    self._sink.receive_stt_event(
                        self._commit_sentence(event) if isinstance(event, FinalTranscript) else event
                    )
                    if (
                        isinstance(event, FinalTranscript)
                        and self._limit_fraction > SOFT_RENEWAL_FRACTION
                        and not self._finishing.is_set()
                    ):
                        return False
            finally:
                self._stream = None
                if self._is_stable:
                    self._clear_failures()
            return stream is self._finished_stream

    def _clear_failures(self) -> None:
        if self._failure_count:
            self._failure_count = 0
            self._sink.report_status("")

    def _commit_sentence(self, sentence: FinalTranscript) -> FinalTranscript:
        """Discard the audio of `sentence`, and return it with its times converted to the call's timeline."""
        stream_start_seconds = self._stream_offset / SAMPLE_RATE
        self._untranscribed_offset = None
        self._discard_audio(min(self._stream_offset + round(sentence.end * SAMPLE_RATE), self._sent_offset))
        return replace(
            sentence, start=stream_start_seconds + sentence.start, end=stream_start_seconds + sentence.end
        )
