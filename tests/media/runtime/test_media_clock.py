from contextlib import ExitStack

import pytest

from hub.core.settings import Address
from media.runtime.media_clock import MediaClock
from media.transports import udp_ports


class FakeTicker:
    def __init__(self, name, sock, log):
        self.name = name
        self.socket = sock
        self._log = log

    def tick(self, up_to_date):
        self._log.append(self.name if up_to_date else self.name.upper())

    def read_socket(self):
        self._log.append(self.socket.recv(10).decode())


@pytest.fixture
def clock():
    """Yield a clock with four tickers that append to its `log`. Catch-up ticks are in uppercase."""
    clock = MediaClock(0)
    clock.log = []
    with ExitStack() as stack:
        sockets = (stack.enter_context(udp_ports.bind_udp(Address("127.0.0.1", 0))) for _ in range(4))
        clock.tickers = [
            FakeTicker(name, sock, clock.log) for name, sock in zip("dabc", sockets, strict=True)
        ]
        for ticker in clock.tickers:
            clock.add_reader(ticker.socket, ticker)
            clock.add_ticker(ticker)
        yield clock


def step_clock(clock, *times_ms):
    for time_ms in times_ms:
        clock.step(time_ms / 1000)
        clock.log.append(" ")
    return "".join(clock.log)


def test_phases_tick_in_order_and_a_late_step_does_not_delay_the_next(clock):
    assert step_clock(clock, 1, 9, 11, 12, 16, 21) == "a b c  d a "


def test_empty_phases_are_skipped_but_the_timeline_keeps_its_rate(clock):
    for ticker in clock.tickers:
        if ticker.name != "b":
            clock.remove_ticker(ticker)
    wake_times_ms = []
    for _ in range(4):
        wake_times_ms.append(round(1000 * clock.next_step_at))
        step_clock(clock, wake_times_ms[-1] + 1)
    assert (wake_times_ms, "".join(clock.log), clock.timeline.frame_count) == ([5, 15, 25, 35], "b  b  ", 2)


def test_no_phase_is_slept_through_while_a_call_has_audio_that_does_not_wake_the_clock(clock):
    for ticker in clock.tickers[1:]:
        clock.remove_ticker(ticker)
    assert clock.next_step_at == pytest.approx(0.015)
    clock.remove_reader(clock.tickers[0].socket)
    assert clock.next_step_at == 0


def test_a_starved_clock_sends_all_that_is_due_before_it_reads(clock):
    sock = clock.tickers[0].socket
    for data in (b"1", b"2"):
        sock.sendto(data, sock.getsockname())
    assert step_clock(clock, 36) == "abcdABCD12 "


def test_long_stall_is_skipped_and_not_sent_as_a_burst(clock):
    assert step_clock(clock, 60_001, 60_006) == "abcd a "


def test_even_rtp_ports_are_partitioned_among_nodes():
    assert [list(udp_ports.partition_rtp_ports(range(101, 112), number, 2)) for number in (0, 1)] == [
        [102, 104],
        [106, 108, 110],
    ]
