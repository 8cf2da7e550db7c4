"""One agent utterance: its text, its audio, and how much of both the caller has heard."""

from dataclasses import dataclass

from gevent.event import Event

from hub.audio.g711 import FRAME_BYTES, SAMPLE_RATE, SILENCE
from hub.cdr.events import PipelineStage
from media.runtime.call_timers import Task, cancel_task

MAX_SPEECH_BYTES = 300 * SAMPLE_RATE  # Truncates a runaway reply after five minutes.
BYTES_PER_CHAR = SAMPLE_RATE // 15  # At a typical speaking rate.


@dataclass
class _SpeechPart:
    text: str = ""
    audio_bytes: int = 0


class SpeechHandle:
    def __init__(self) -> None:
        self.started_at = 0.0
        self.latencies: dict[PipelineStage, float] = {}  # Empty unless this replies to a user turn.
        self.is_complete = False  # No more text or audio will be added.
        self.is_interrupted = False
        self.ready = Event()  # Set when there is audio to play, or the speech is complete without any.
        self.done = Event()  # Set when playout finishes or is interrupted.
        self._parts = [_SpeechPart()]
        self._unplayed = bytearray()
        self._played_bytes = 0
        self._producer_tasks: list[Task] = []

    def add_producer_task(self, task: Task) -> None:
        """Register a task that generates this speech, so that `interrupt` cancels it."""
        self._producer_tasks.append(task)

    def start_sentence(self, text: str) -> None:
        """Start a sentence with `text`. Audio that is added from now on is aligned with it."""
        self._parts.append(_SpeechPart(text))

    def add_text(self, text: str) -> None:
        if not self.is_interrupted:
            self._parts[-1].text += text

    def add_audio(self, ulaw: bytes) -> None:
        if not self.is_interrupted and self._played_bytes + len(self._unplayed) < MAX_SPEECH_BYTES:
            self._unplayed += ulaw
            self._parts[-1].audio_bytes += len(ulaw)
            self.ready.set()

    def finish(self) -> None:
        """Mark the speech as complete, unless it was interrupted."""
        if not self.is_interrupted:
            self.is_complete = True
            self.ready.set()

    def interrupt(self) -> None:
        self.is_interrupted = True
        self._unplayed.clear()
        for task in self._producer_tasks:
            cancel_task(task)

    def get_next_frame(self) -> bytes | None:
        """Return the next frame, or None if less than one is buffered. The last is padded with silence."""
        if len(self._unplayed) < FRAME_BYTES and not (self.is_complete and self._unplayed):
            return None
        frame = bytes(self._unplayed[:FRAME_BYTES])
        del self._unplayed[:FRAME_BYTES]
        self._played_bytes += len(frame)
        return frame + SILENCE[len(frame) :]

    def wait_for_playout(self) -> bool:
        """Block until playout ends. Return False if it was interrupted."""
        self.done.wait()
        return not self.is_interrupted

    @property
    def is_final(self) -> bool:
        """Whether playout and all producer tasks have ended, so that `text` can no longer change."""
        return self.done.is_set() and not any(self._producer_tasks)

    @property
    def has_audio(self) -> bool:
        return bool(self._played_bytes or self._unplayed)

    @property
    def unplayed_seconds(self) -> float:
        return len(self._unplayed) / SAMPLE_RATE

    @property
    def played_seconds(self) -> float:
        return self._played_bytes / SAMPLE_RATE

    @property
    def text(self) -> str:
        """The full text or, after an interruption, an estimate of the words that were played."""
        words = []
        remaining_bytes = self._played_bytes
        for part in self._parts:
            part_bytes = part.audio_bytes
            if part is self._parts[-1] and not self.is_complete:  # Its text arrives ahead of its audio.
                part_bytes = max(part_bytes, len(part.text) * BYTES_PER_CHAR)
            part_words = part.text.split()
            if self.is_interrupted:
                played_word_count = round(len(part_words) * max(remaining_bytes, 0) / (part_bytes or 1))
                part_words = part_words[:played_word_count]
            words += part_words
            remaining_bytes -= part_bytes
        return " ".join(words)
