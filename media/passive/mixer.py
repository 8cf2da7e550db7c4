"""Mixing of the SIPREC streams that belong to one side of a call."""

from collections import deque
from collections.abc import Callable, Iterable

from hub.audio import g711

MAX_QUEUED_FRAMES = 100


class StreamMixer:
    """Mixes one frame from each stream. Every stream delivers 50 frames a second, so queues stay short."""

    def __init__(self, indexes: Iterable[int], on_frame: Callable[[bytes], None]) -> None:
        self._queues: dict[int, deque[bytes]] = {index: deque(maxlen=MAX_QUEUED_FRAMES) for index in indexes}
        self._on_frame = on_frame

    def add_frame(self, index: int, frame: bytes) -> None:
        if len(self._queues) == 1:
            self._on_frame(frame)
            return
        self._queues[index].append(frame)
        if all(self._queues.values()):
            self._on_frame(_mix_frames([queue.popleft() for queue in self._queues.values()]))


def _mix_frames(frames: list[bytes]) -> bytes:
    audible_frames = [frame for frame in frames if frame != g711.SILENCE] or [g711.SILENCE]
    return audible_frames[0] if len(audible_frames) == 1 else g711.mix_frames(*audible_frames)
