"""The playout queue of the agent's speech."""

from collections import deque
from collections.abc import Callable

from hub.cdr.events import CallEvent, UtteranceEvent
from media.agent.audio.latency_tracker import LatencyTracker
from media.agent.audio.speech_handle import SpeechHandle
from media.runtime.call_timers import Timeline


class SpeechPlayout:
    """Plays queued `SpeechHandle`s in order, one frame at a time, and logs what the caller received."""

    def __init__(self, timeline: Timeline, log_event: Callable[[CallEvent], None]) -> None:
        self._timeline = timeline
        self._log_event = log_event
        self._queue: deque[SpeechHandle] = deque()
        self.latency_tracker = LatencyTracker(timeline)
        self.pause_reasons: set[str] = set()  # Playout is paused while this is not empty.
        self.is_speaking = False  # From a speech's first frame to its end, including underruns and pauses.
        self.has_spoken = False  # At least one speech has finished.
        self.last_audio_at = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def enqueue_speech(self, speech: SpeechHandle) -> SpeechHandle:
        self._queue.append(speech)
        return speech

    def get_next_frame(self) -> bytes | None:
        """Return the next frame, or None while idle, paused or waiting for more audio."""
        while self._queue and not self.pause_reasons:
            speech = self._queue[0]
            if frame := speech.get_next_frame():
                self.last_audio_at = self._timeline.now
                if not self.is_speaking:
                    self._start_speech(speech)
                return frame
            if not speech.is_complete:
                break
            self._finish_speech()
        return None

    def interrupt(self) -> list[SpeechHandle]:
        """Discard all unplayed audio, and return the interrupted speech handles."""
        interrupted = list(self._queue)
        for speech in interrupted:
            speech.interrupt()
            self._finish_speech()
        return interrupted

    def _start_speech(self, speech: SpeechHandle) -> None:
        self.is_speaking = True
        speech.started_at = self._timeline.now
        speech.latencies = self.latency_tracker.stop()

    def _finish_speech(self) -> None:
        speech = self._queue.popleft()
        if text := speech.text:
            if not self.is_speaking:  # A text test produces text without audio.
                self._start_speech(speech)
            self.has_spoken = True
            self._log_event(
                UtteranceEvent(
                    speaker="agent",
                    text=text,
                    at=speech.started_at,
                    until=max(speech.started_at, self.last_audio_at),
                    interrupted=speech.is_interrupted,
                    delay=round(sum(speech.latencies.values()), 2) if speech.latencies else None,
                    delay_by_stage=speech.latencies,
                )
            )
        self.is_speaking = False
        speech.done.set()
