"""The media clock: one 20 ms scheduler that drives the audio of every call on a node.

Calls are spread over four phases of 5 ms. Each step sends the due frames before it reads any socket.
Deadlines are absolute, so an overloaded node runs late but drops no frames.

A node with few calls also reads between steps, as each packet arrives, and sleeps through empty phases.
"""

import logging
import time
from collections.abc import Callable
from select import EPOLLIN
from socket import socket
from typing import Any, NoReturn, Protocol
from weakref import WeakKeyDictionary

import gevent
from gevent import monkey
from gevent.socket import wait_read

from hub.audio.g711 import FRAME_SECONDS
from hub.core import logging_config
from hub.monitoring import metrics
from media.runtime.call_timers import Timeline

PHASE_COUNT = 4
PHASE_SECONDS = FRAME_SECONDS / PHASE_COUNT
MAX_CATCH_UP_PHASES = 200  # After a longer stall, such as a suspended host, the missed phases are skipped.
IDLE_POLL_SECONDS = 0.05
MAX_EAGER_READ_CALLS = 25  # Above this, waking for each packet costs more than one batched read per phase.
MIN_SLEEP_SECONDS = 0.0002  # gevent polls other sockets only during a nonzero sleep.

log = logging.getLogger(__name__)
# The log context of each leg. It is looked up only on an error, so that ticks need not set it.
log_contexts: WeakKeyDictionary[object, logging_config.LogContext] = WeakKeyDictionary()


class ClockClient(Protocol):
    def handle_error(self) -> None:
        """Clean up after this object raised an exception, which has already been logged."""


class SocketReader(ClockClient, Protocol):
    def read_socket(self) -> None:
        """Read from the socket, which is readable."""


class Ticker(ClockClient, Protocol):
    def tick(self, up_to_date: bool) -> None:
        """Process one 20 ms tick. `up_to_date` is False during catch-up, when sockets go unread."""


class MediaClock:
    def __init__(self, now: float) -> None:
        self.now = now
        self.timeline = Timeline()  # Keeps real time only while there are calls.
        self.post_read_hooks: list[Callable[[], None]] = []
        self.max_lateness_seconds = 0.0  # Since the heartbeat last reset it.
        self._deadline = now
        self._phase_index = 0
        self._phases: list[dict[Ticker, None]] = [{} for _ in range(PHASE_COUNT)]  # Ordered sets.
        self._readers: dict[int, SocketReader] = {}
        self._poll: Any = monkey.get_original("select", "epoll")()

    def add_reader(self, sock: socket, reader: SocketReader) -> None:
        self._readers[sock.fileno()] = reader
        self._poll.register(sock, EPOLLIN)

    def remove_reader(self, sock: socket) -> None:
        del self._readers[sock.fileno()]
        self._poll.unregister(sock)

    def add_ticker(self, ticker: Ticker) -> None:
        """Add `ticker` to the phase that has the fewest tickers."""
        min(self._phases, key=len)[ticker] = None
        log_contexts.setdefault(ticker, logging_config.get_log_context())

    def remove_ticker(self, ticker: Ticker) -> None:
        for phase in self._phases:
            phase.pop(ticker, None)

    def run(self) -> NoReturn:
        while True:
            if ticker_count := sum(map(len, self._phases)):
                due_at = self.next_step_at
                self._wait_until(due_at, read_eagerly=ticker_count <= MAX_EAGER_READ_CALLS)
                self._record_lateness(max(time.monotonic() - due_at, 0))
            else:
                self._wait_for_packet(IDLE_POLL_SECONDS)
                self._deadline = time.monotonic()
            self.step(time.monotonic())

    @property
    def next_step_at(self) -> float:
        """The deadline of the next phase with work. Phase 0 advances the timeline, so it is never skipped."""
        if all(self._phases) or not self._is_woken_by_all_audio():
            return self._deadline
        later_phases = self._phases[self._phase_index + 1 :]
        empty_count = next((index for index, phase in enumerate(later_phases) if phase), len(later_phases))
        return self._deadline + PHASE_SECONDS * empty_count

    def _is_woken_by_all_audio(self) -> bool:
        """Return whether every ticker's audio arrives on a socket that the clock polls.

        A stream leg's audio does not, so VAD runs on it only in a step.
        """
        readers: set[ClockClient] = set(self._readers.values())
        return all(readers.issuperset(phase) for phase in self._phases)

    def _wait_until(self, deadline: float, *, read_eagerly: bool) -> None:
        if not read_eagerly:
            gevent.sleep(_get_sleep_seconds(deadline))
            return
        while self._wait_for_packet(_get_sleep_seconds(deadline)) and (now := time.monotonic()) < deadline:
            self.now = now
            self._read_ready_sockets()
            self._run_post_read_hooks()

    def _wait_for_packet(self, timeout_seconds: float) -> bool:
        try:
            wait_read(self._poll.fileno(), timeout_seconds)
        except TimeoutError:
            return False
        return True

    def step(self, now: float) -> None:
        """Tick every phase that is due at `now`, then read the sockets and run the post-read hooks."""
        self.now = now
        due_phases = int((now - self._deadline) // PHASE_SECONDS) + 1
        self._deadline += due_phases * PHASE_SECONDS
        if due_phases > MAX_CATCH_UP_PHASES:
            log.warning("The media clock stalled for %.1f s.", due_phases * PHASE_SECONDS)
            due_phases = PHASE_COUNT
        for index in range(due_phases):
            self._tick_next_phase(up_to_date=index < PHASE_COUNT)
        # Each round reads one packet per socket, which avoids a final read that would find none.
        for _ in range(1 + due_phases // 2):
            if not self._read_ready_sockets():
                break
        self._run_post_read_hooks()

    def _run_post_read_hooks(self) -> None:
        for hook in self.post_read_hooks:
            try:
                hook()
            except Exception:
                log.exception("A post-read hook of the media clock failed.")

    def _record_lateness(self, lateness_seconds: float) -> None:
        metrics.clock_lateness.observe(lateness_seconds)
        self.max_lateness_seconds = max(self.max_lateness_seconds, lateness_seconds)

    def _tick_next_phase(self, up_to_date: bool) -> None:
        self._phase_index = (self._phase_index + 1) % PHASE_COUNT
        if not self._phase_index:
            self.timeline.advance()
        for ticker in tuple(self._phases[self._phase_index]):
            try:
                ticker.tick(up_to_date)
            except Exception:
                isolate_error(ticker)

    def _read_ready_sockets(self) -> bool:
        ready_events = self._poll.poll(0)
        for descriptor, _ in ready_events:
            if reader := self._readers.get(descriptor):
                try:
                    reader.read_socket()
                except Exception:
                    isolate_error(reader)
        return bool(ready_events)


def _get_sleep_seconds(deadline: float) -> float:
    return max(deadline - time.monotonic(), MIN_SLEEP_SECONDS)


def isolate_error(client: ClockClient) -> None:
    """Log the exception being handled, and end only the call of `client`, which raised it."""
    with logging_config.log_context(log_contexts.get(client, logging_config.EMPTY_LOG_CONTEXT)):
        log.exception("Unexpected error in %s.", client)
        try:
            client.handle_error()
        except Exception:
            log.exception("Cleanup of %s failed.", client)
