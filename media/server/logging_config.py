"""Logging for a media node: greenlets inherit their call's log context, and writes never block audio."""

import atexit
import contextvars
import sys
from contextlib import suppress
from typing import Any

import gevent
from gevent import monkey

from hub.core import logging_config

MAX_QUEUED_LINES = 10_000  # Further lines are dropped.
FLUSH_TIMEOUT_SECONDS = 2


class NonBlockingLogStream:
    """Queues log lines for a native thread, which can block on `stream` without stalling gevent."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._lines = monkey.get_original("queue", "SimpleQueue")()
        self._writer_lock = monkey.get_original("_thread", "allocate_lock")()
        self._writer_lock.acquire()
        monkey.get_original("_thread", "start_new_thread")(self._write_queued_lines, ())

    def write(self, text: str) -> None:
        if self._lines.qsize() < MAX_QUEUED_LINES:
            self._lines.put(text)

    def drain_queue(self) -> None:
        self._lines.put(None)
        self._writer_lock.acquire(timeout=FLUSH_TIMEOUT_SECONDS)

    def _write_queued_lines(self) -> None:
        while (text := self._lines.get()) is not None:
            with suppress(OSError):  # For example, the log's disk is full.
                self._stream.write(text)
                self._stream.flush()
        self._writer_lock.release()


def configure_logging() -> None:
    stream = NonBlockingLogStream(sys.stderr)
    atexit.register(stream.drain_queue)
    logging_config.configure_logging("media", stream)
    gevent.Greenlet.add_spawn_callback(inherit_log_context)
    gevent.get_hub().print_exception = lambda _, *error: logging_config.log_uncaught_exception(*error)  # type: ignore[method-assign]


def inherit_log_context(task: Any) -> None:
    """Copy the current log context to the new greenlet `task`, whose context starts empty."""
    if (log_context := logging_config.get_log_context()) is not logging_config.EMPTY_LOG_CONTEXT:
        task.gr_context = contextvars.Context()
        task.gr_context.run(logging_config.log_context_var.set, log_context)
