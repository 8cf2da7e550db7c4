"""Measures how long the agent has been waiting for the caller."""

from collections.abc import Callable

from hub.audio.g711 import FRAME_SECONDS
from hub.config.agent.limits import CallLimits

MAX_IDLE_PROMPTS = 3


class UserIdleTimer:
    """Calls `on_idle` at each idle timeout, up to `MAX_IDLE_PROMPTS`, and `on_timeout` at the silence one."""

    def __init__(
        self, limits: CallLimits, on_idle: Callable[[], object], on_timeout: Callable[[], None]
    ) -> None:
        idle_frames = _seconds_to_frames(limits.idle_timeout_seconds)
        self._callbacks_by_frame = {idle_frames * count: on_idle for count in range(1, MAX_IDLE_PROMPTS + 1)}
        self._callbacks_by_frame[_seconds_to_frames(limits.silence_timeout_seconds)] = on_timeout
        self._idle_frames = 0

    def count_frame(self) -> None:
        self._idle_frames += 1
        if callback := self._callbacks_by_frame.get(self._idle_frames):
            callback()

    def reset(self) -> None:
        self._idle_frames = 0


def _seconds_to_frames(seconds: float | None) -> int:
    """Convert `seconds` to frames. None gives 0, which never fires because counting starts at 1."""
    return round((seconds or 0) / FRAME_SECONDS)
