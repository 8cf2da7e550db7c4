"""Timers that count audio frames, and groups of greenlets.

Nothing in a call waits on the wall clock, so tests can run on a virtual clock.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gevent
from gevent.event import Event
from gevent.pool import Group

from hub.audio.g711 import FRAME_SECONDS
from hub.core import logging_config

type Task = gevent.Greenlet[..., None]


class FrameTimer:
    __slots__ = ("callback",)

    def __init__(self, callback: Callable[[], object]) -> None:
        self.callback: Callable[[], object] | None = callback

    def cancel(self) -> None:
        self.callback = None


class Timeline:
    """A clock and timer queue that advances by one 20 ms frame for each call of `advance`."""

    def __init__(self) -> None:
        self.frame_count = 0
        self._timers: list[tuple[int, int, FrameTimer]] = []
        self._sequence = itertools.count()

    @property
    def now(self) -> float:
        return round(self.frame_count * FRAME_SECONDS, 2)

    def advance(self) -> None:
        self.frame_count += 1
        while self._timers and self._timers[0][0] <= self.frame_count:
            _, _, timer = heapq.heappop(self._timers)
            if callback := timer.callback:
                callback()

    def call_later(self, seconds: float, callback: Callable[[], object]) -> FrameTimer:
        """Schedule `callback` to run after `seconds`. It runs on the media clock, so it must not block."""
        timer = FrameTimer(callback)
        due_frame = self.frame_count + round(seconds / FRAME_SECONDS)
        heapq.heappush(self._timers, (due_frame, next(self._sequence), timer))
        return timer

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            due = Event()
            self.call_later(seconds, due.set)
            due.wait()
            exit_if_cancelled()

    def wait_while(self, condition: Callable[[], bool]) -> None:
        while condition():
            self.sleep(FRAME_SECONDS)

    @contextmanager
    def timeout(self, seconds: float) -> Iterator[None]:
        """Raise TimeoutError in the current greenlet if the block lasts longer than `seconds`."""
        task = gevent.getcurrent()
        expiry = gevent.Timeout()  # A BaseException, so no library's `except Exception` catches it.

        def expire() -> None:
            if timer.callback:
                task.throw(expiry)

        timer = self.call_later(seconds, lambda: gevent.get_hub().loop.run_callback(expire))
        try:
            yield
        except gevent.Timeout as raised:
            if raised is not expiry:
                raise
            raise TimeoutError from None
        finally:
            timer.cancel()


class TaskGroup:
    """Greenlets that are killed together, and that pass their exceptions to `on_error`."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._group = Group()
        # Captured now, because tasks may be spawned from the media clock, which has no log context.
        self._log_context = logging_config.get_log_context()

    def spawn(self, function: Callable[..., object], *args: Any) -> Task:
        return self._group.spawn(self._run_task, function, *args)

    def close(self) -> None:
        self._group.kill(block=False)

    def _run_task(self, function: Callable[..., object], *args: Any) -> None:
        logging_config.log_context_var.set(self._log_context)
        try:
            function(*args)
        except Exception as error:
            self._on_error(error)


def exit_if_cancelled() -> None:
    """Yield after a wait, so that a task woken and then killed in the same frame exits here."""
    gevent.sleep(0)


def cancel_task(task: Task | None) -> None:
    if task is not None:
        task.kill(block=False)
