"""Sans-I/O callers that measure an agent's latencies. Times are in seconds."""

import random
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchmarks.load.caller import PAUSE_FRAMES, REPLY_TIMEOUT_FRAMES
from benchmarks.peers import signals
from hub.audio import g711
from hub.audio.g711 import FRAME_SECONDS, SILENCE

STOP_SILENCE_SECONDS = 0.3  # After this much silence the agent has stopped. A shorter gap is a stall.
HESITATION_FRAMES = 18  # Long enough to start a preemptive LLM request, and too short to end the turn.
NOISE_OBSERVATION_FRAMES = 30
NOISES = signals.generate_noises()


@dataclass
class TurnStats:
    """Statistics shared by all callers."""

    frames_expected: int = 0  # Of replies that have ended.
    frames_received: int = 0
    packet_gaps: array[float] = field(default_factory=lambda: array("f"))
    response_latencies: list[float] = field(default_factory=list)
    unanswered_turns: int = 0
    barge_in_latencies: list[float] = field(default_factory=list)
    false_barge_ins: list[bool] = field(default_factory=list)  # One entry per noise.

    def snapshot_and_reset(self) -> TurnStats:
        """Return the statistics since the previous call, and reset them."""
        snapshot = TurnStats(**vars(self))
        vars(self).update(vars(TurnStats()))
        return snapshot


class TimingCaller:
    """Waits for the end of each reply before it speaks.

    With `adds_timestamps`, each speech frame carries its send time. That must be off if the framework runs
    VAD on the audio.
    """

    def __init__(
        self, seed: int, utterances: list[list[bytes]], stats: TurnStats, *, adds_timestamps: bool
    ) -> None:
        self.is_last_turn = False
        self.first_audio_at = 0.0
        self._utterances = utterances
        self._stats = stats
        self._adds_timestamps = adds_timestamps
        self._seed = seed
        self._random = random.Random(seed)
        self._frames = self._generate_frames()
        self._now = self._speech_ended_at = self._last_packet_at = self._last_audio_at = 0.0
        self._frames_sent = self._frames_received = self._quiet_frames = 0

    def get_next_frame(self, now: float) -> bytes | None:
        self._now = now
        return None if self.is_last_turn else next(self._frames, None)

    def receive_frame(self, frame: bytes, arrived_at: float) -> None:
        if self._last_packet_at:
            self._stats.packet_gaps.append(arrived_at - self._last_packet_at)
        self._last_packet_at = arrived_at
        if g711.is_quiet(frame):
            self._quiet_frames += 1
            return
        if self._speech_ended_at and not self._frames_received:
            self._stats.response_latencies.append(arrived_at - self._speech_ended_at)
        self.first_audio_at = self.first_audio_at or arrived_at
        self._frames_received = self._frames_received + 1
        self._last_audio_at = arrived_at

    def _generate_frames(self) -> Iterator[bytes]:
        yield from self._receive_reply(signals.OPENING_FRAMES)
        while True:
            yield from [SILENCE] * self._random.choice(PAUSE_FRAMES)
            yield from self._send_utterance(self._random.choice(self._utterances))
            yield from self._receive_reply(signals.REPLY_FRAMES)

    def _send_utterance(self, utterance: list[bytes]) -> Iterator[bytes]:
        self._speech_ended_at = 0
        for offset_from_end, frame in enumerate(utterance, 1 - len(utterance)):
            self._frames_sent += 1
            if offset_from_end == 0:
                # Response latency is undefined if the agent is already speaking.
                self._speech_ended_at = self._now if self._has_agent_stopped() else 0
                self._frames_received = 0
            yield (
                signals.embed_timestamp(frame, self._now, self._frames_sent)
                if self._adds_timestamps
                else frame
            )

    def _wait_for_reply(self) -> Iterator[bytes]:
        for _ in range(REPLY_TIMEOUT_FRAMES):
            if self._frames_received:
                return
            yield SILENCE
        self._stats.unanswered_turns += 1

    def _receive_reply(self, frame_count: int) -> Iterator[bytes]:
        yield from self._wait_for_reply()
        while self._frames_received < frame_count and not self._has_agent_stopped():
            yield SILENCE
        self._stats.frames_expected += frame_count
        self._stats.frames_received += min(self._frames_received, frame_count)

    def _has_agent_stopped(self) -> bool:
        return self._now - self._last_audio_at > STOP_SILENCE_SECONDS


class BargeInCaller(TimingCaller):
    """Sends a noise during each reply and then barges in. It hesitates in every third turn."""

    turn_count = 7

    def _generate_frames(self) -> Iterator[bytes]:
        yield from self._receive_reply(signals.OPENING_FRAMES)
        yield from [SILENCE] * PAUSE_FRAMES.start
        for turn in range(self._seed, self._seed + self.turn_count):
            utterance = self._random.choice(self._utterances)
            if turn % 3 == 0:
                middle = len(utterance) // 2
                utterance = [*utterance[:middle], *[SILENCE] * HESITATION_FRAMES, *utterance[middle:]]
            yield from self._barge_in(utterance)
            yield from self._wait_for_reply()
            yield from [SILENCE] * self._random.randrange(10, 20)
            if self._frames_received:
                yield from self._send_noise(NOISES[turn % len(NOISES)])

    def _barge_in(self, utterance: list[bytes]) -> Iterator[bytes]:
        started_at = self._now
        is_measuring = self._last_audio_at == self._last_packet_at > 0
        for frame in self._send_utterance(utterance):
            if is_measuring and self._has_agent_stopped():
                is_measuring = False
                self._stats.barge_in_latencies.append(self._last_audio_at + FRAME_SECONDS - started_at)
            yield frame
        if is_measuring:  # The agent has not stopped, so this latency is a lower bound.
            self._stats.barge_in_latencies.append(self._last_audio_at + FRAME_SECONDS - started_at)

    def _send_noise(self, noise: list[bytes]) -> Iterator[bytes]:
        self._quiet_frames = 0
        yield from noise
        yield from [SILENCE] * NOISE_OBSERVATION_FRAMES
        self._stats.false_barge_ins.append(self._quiet_frames > 1)
