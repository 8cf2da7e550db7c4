"""Load-dependent batching of VAD runs and provider audio, which trades latency for CPU on a busy node."""

from collections.abc import Sequence
from dataclasses import dataclass

from hub.audio import g711
from media.runtime.media_clock import PHASE_COUNT

CALLS_PER_LOAD_LEVEL = 40
MAX_SPEECH_BATCH_FRAMES = 3
MAX_SILENCE_BATCH_FRAMES = 10


@dataclass
class BatchingPolicy:
    call_count: int = 0
    _steps_since_vad: int = 0

    def is_vad_due(self) -> bool:
        """Return whether to run the VAD now. Call it once per clock read. Each run has a fixed cost."""
        self._steps_since_vad = (self._steps_since_vad + 1) % min(self._load_level, PHASE_COUNT)
        return not self._steps_since_vad

    def is_batch_ready(self, frames: Sequence[bytes], *, between_turns: bool) -> bool:
        """Return whether to send the buffered `frames` to the provider now.

        Sending is a call's largest CPU cost. Silence `between_turns` is not urgent, so it gets larger
        batches.
        """
        if self.call_count < CALLS_PER_LOAD_LEVEL:
            return True
        if len(frames) < min(self._load_level, MAX_SPEECH_BATCH_FRAMES):
            return False
        if len(frames) >= MAX_SILENCE_BATCH_FRAMES:
            return True
        return not (between_turns and g711.is_quiet(b"".join(frames)))

    @property
    def _load_level(self) -> int:
        return 1 + self.call_count // CALLS_PER_LOAD_LEVEL


batching_policy = BatchingPolicy()
