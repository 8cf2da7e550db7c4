"""STT for providers without endpointing: local VAD splits the audio, and each segment is one request."""

from collections import deque
from dataclasses import dataclass

import gevent
from gevent.event import Event

from hub.config.agent.turn_handling import VadConfig
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.base import AiProvider
from hub.schema.model_configs import StreamingSttConfig
from media.runtime.call_timers import Timeline
from media.speech.utterance_stt import UtteranceStt
from media.speech.vad_segmenter import SpeechSegment, VadSegmenter
from media.transcription.channel_stt import MAX_BACKLOG_SECONDS, TranscriptSink, get_backoff_seconds

_VAD_SETTINGS = VadConfig(stop_seconds=0.5)  # A shorter pause is often in mid-sentence.


@dataclass
class _SttSegment:
    stt: UtteranceStt | None  # None while its request is deferred behind earlier segments.
    speech: SpeechSegment | None = None  # Set when the speech ends.


class SegmentedStt:
    def __init__(
        self, provider: AiProvider, stt_config: StreamingSttConfig, sink: TranscriptSink, timeline: Timeline
    ) -> None:
        self._provider = provider
        self._stt_config = stt_config
        self._sink = sink
        self._timeline = timeline
        self._segmenter = VadSegmenter(
            _VAD_SETTINGS, timeline, self._on_speech_started, self._on_speech_stopped
        )
        self._segments: deque[_SttSegment] = deque()
        self._changed = Event()
        self._finishing = Event()
        self._failure_count = 0
        self._task = gevent.spawn(self._run)

    def receive_frame(self, frame: bytes) -> None:
        self._segmenter.vad_stream.feed(frame)

    def run_maintenance(self) -> None:
        """Do nothing: `_run` drops expired segments after each request."""

    def finish(self) -> None:
        self._segmenter.vad_stream.close()
        if self._segmenter.is_speaking:
            self._segmenter.end_segment()
        self._finishing.set()
        self._changed.set()
        self._task.join()

    def close(self) -> None:
        self._task.kill(block=False)
        self._drop_segments(len(self._segments))

    def _on_speech_started(self) -> None:
        has_backlog = self._failure_count or len(self._segments) > 1
        stt = None
        if not has_backlog:
            stt = UtteranceStt(self._provider, self._stt_config, self._segmenter.get_recent_audio())
        self._segmenter.on_audio = stt.add_audio if stt else None
        self._segments.append(_SttSegment(stt))
        self._changed.set()

    def _on_speech_stopped(self, speech: SpeechSegment) -> None:
        segment = self._segments[-1]
        segment.speech = speech
        if segment.stt:
            segment.stt.end_audio()
        self._changed.set()

    def _run(self) -> None:
        while self._segments or not self._finishing.is_set():
            if not (self._segments and (self._segments[0].stt or self._segments[0].speech)):
                self._changed.clear()
                self._changed.wait()
                continue
            try:
                self._transcribe_segment(self._segments[0])
            except ProviderError as error:
                self._failure_count += 1
                self._segments[0].stt = None
                self._sink.restart_sentence()
                if self._failure_count > 1:
                    self._sink.report_status(str(error))
                    if self._finishing.is_set() and (self._failure_count > 3 or not error.retryable):
                        return
                    self._finishing.wait(get_backoff_seconds(error, self._failure_count))
            cutoff = self._timeline.now - MAX_BACKLOG_SECONDS
            expired = [
                segment for segment in self._segments if segment.speech and segment.speech.ended_at < cutoff
            ]
            self._drop_segments(len(expired))

    def _transcribe_segment(self, segment: _SttSegment) -> None:
        if not segment.stt:
            assert segment.speech, "a deferred segment is transcribed only after its speech has ended"
            segment.stt = UtteranceStt(self._provider, self._stt_config, segment.speech.ulaw)
            segment.stt.end_audio()
        for event in segment.stt.iter_interim_events():
            self._sink.receive_stt_event(event)
        text = segment.stt.wait_for_text()
        assert segment.speech, "wait_for_text() succeeded before the segment's speech ended"
        self._segments.popleft()
        self._sink.receive_stt_event(
            FinalTranscript(text, segment.speech.started_at, segment.speech.ended_at)
        )
        if self._failure_count:
            self._failure_count = 0
            self._sink.report_status("")

    def _drop_segments(self, count: int) -> None:
        """Discard the oldest `count` segments, and report their time span as one gap."""
        segments = [self._segments.popleft() for _ in range(count)]
        for segment in segments:
            if segment.stt:
                segment.stt.close()
        if speeches := [segment.speech for segment in segments if segment.speech]:
            self._sink.report_gap(speeches[0].started_at, speeches[-1].ended_at)
