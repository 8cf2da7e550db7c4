"""A sans-I/O caller that alternates turns with the agent and collects statistics."""

import random
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchmarks.load.speech import SpeechCorpus
from hub.audio.g711 import SILENCE

PAUSE_FRAMES = range(15, 51)  # Silence before each utterance.
# Time for a reply to start or continue. Frames that are still missing then count as lost.
REPLY_TIMEOUT_FRAMES = 250


@dataclass
class CallerStats:
    """Statistics shared by all callers. Times are in seconds."""

    replies_expected: int = 0
    frames_sent: int = 0  # Speech frames only.
    frames_received: int = 0  # Intact reply frames only.
    frames_stalled: int = 0  # Other frames that arrived in the middle of a reply.
    response_latencies: list[float] = field(default_factory=list)
    packet_gaps: array[float] = field(default_factory=lambda: array("f"))
    lateness: array[float] = field(default_factory=lambda: array("f"))  # Of each packet sent.


class Caller:
    def __init__(self, seed: int, speech: SpeechCorpus, stats: CallerStats) -> None:
        self.is_last_turn = False
        self._speech = speech
        self._stats = stats
        self._random = random.Random(seed)
        self._frames = self._generate_frames()
        self._now = self._speech_ended_at = self._last_packet_at = 0.0
        self._missing_frames = 0  # Frames of the expected reply that have not arrived.
        self._frames_until_timeout = 0
        self._expect_reply()  # The agent speaks first.

    def get_next_frame(self, now: float) -> bytes | None:
        """Return the next frame to send, or None to hang up."""
        self._now = now
        return next(self._frames, None)

    def receive_frame(self, frame: bytes, arrived_at: float) -> None:
        stats = self._stats
        if self._last_packet_at:
            stats.packet_gaps.append(arrived_at - self._last_packet_at)
        self._last_packet_at = arrived_at
        if not self._missing_frames:
            return
        has_reply_started = self._missing_frames < self._speech.reply_frame_count
        if frame in self._speech.reply_frames:
            if self._speech_ended_at and not has_reply_started:
                stats.response_latencies.append(arrived_at - self._speech_ended_at)
            stats.frames_received += 1
            self._missing_frames = self._missing_frames - 1
            self._frames_until_timeout = REPLY_TIMEOUT_FRAMES
        elif has_reply_started:
            stats.frames_stalled += 1

    def _generate_frames(self) -> Iterator[bytes]:
        yield from self._wait_for_reply()
        while not self.is_last_turn:
            yield from [SILENCE] * self._random.choice(PAUSE_FRAMES)
            utterance = self._random.choice(self._speech.utterances)
            self._stats.frames_sent += len(utterance)
            yield from utterance
            self._speech_ended_at = self._now
            self._expect_reply()
            yield from self._wait_for_reply()

    def _expect_reply(self) -> None:
        self._stats.replies_expected += 1
        self._missing_frames = self._speech.reply_frame_count
        self._frames_until_timeout = REPLY_TIMEOUT_FRAMES

    def _wait_for_reply(self) -> Iterator[bytes]:
        while self._missing_frames and self._frames_until_timeout:
            self._frames_until_timeout -= 1
            yield SILENCE
        self._missing_frames = 0
