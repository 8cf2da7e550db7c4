import pytest
from hypothesis import given
from hypothesis import strategies as st

from media.rtp.mos import estimate_mos
from media.rtp.receiver_stats import RtpReceiverStats


class FakeRtpSender:
    def __init__(self, sequence=65_500):
        self.stats = RtpReceiverStats()
        self.ssrc = 1
        self.sequence = sequence
        self.timestamp = 5000
        self.now = 0

    def send_audio(self, packet_count=50, *, arrives=True, marker=0, delays=(0,)):
        for index in range(packet_count):
            if arrives:
                now = self.now + delays[index % len(delays)]
                self.stats.record_audio_packet(
                    self.ssrc, self.sequence % 2**16, self.timestamp % 2**32, marker, now
                )
            self.sequence += 1
            self.timestamp += 160
            self.now += 0.02
            marker = 0

    def send_non_audio(self, packet_count):
        for _ in range(packet_count):
            self.stats.record_non_audio_packet(self.ssrc, self.sequence % 2**16)
            self.sequence += 1
            self.now += 0.02


@pytest.fixture
def sender():
    sender = FakeRtpSender()
    sender.send_audio()
    return sender


def assert_no_loss_or_jitter(sender):
    sender.send_audio()
    assert (sender.stats.packets_lost, round(sender.stats.mean_jitter_seconds, 6)) == (0, 0)
    assert sender.stats.highest_sequence % 2**16 == (sender.sequence - 1) % 2**16


@pytest.mark.parametrize("lost", [1, 30, 500])
def test_a_sequence_gap_with_matching_elapsed_time_is_loss(sender, lost):
    sender.send_audio(lost, arrives=False)
    sender.send_audio()
    assert (sender.stats.packets_received, sender.stats.packets_lost, sender.stats.highest_sequence) == (
        100,
        lost,
        sender.sequence - 1,
    )


def test_uneven_arrival_is_jitter():
    sender = FakeRtpSender()
    sender.send_audio(500, delays=(0, 0.01))
    assert (sender.stats.jitter, sender.stats.mean_jitter_seconds) == pytest.approx((80, 0.01))


@pytest.mark.parametrize("ssrc", [1, 2])
@pytest.mark.parametrize(
    ("sequence", "timestamp"),
    [(8000, 10**8), (-8000, -(10**8)), (40, 10**8), (-40, 10**8), (40, 0), (0, 10**8)],
)
def test_a_source_change_is_neither_loss_nor_jitter(sender, ssrc, sequence, timestamp):
    sender.ssrc = ssrc
    sender.sequence += sequence
    sender.timestamp += timestamp
    assert_no_loss_or_jitter(sender)


@pytest.mark.parametrize("clock_runs", [True, False])
def test_dtmf_and_silence_suppression_are_neither_loss_nor_jitter(sender, clock_runs):
    sender.send_non_audio(7)
    sender.timestamp += 7 * 160 if clock_runs else 0
    sender.send_audio()
    sender.stats.record_non_audio_packet(1, 40_000)
    sender.send_audio()
    sender.now += 0.5
    sender.timestamp += 4000 if clock_runs else 0
    sender.send_audio(marker=0x80)
    assert_no_loss_or_jitter(sender)


@pytest.mark.parametrize("signalled", [True, False])
def test_a_sequence_gap_during_hold_is_not_loss(sender, signalled):
    sender.send_audio(500, arrives=False)
    if signalled:
        sender.stats.resynchronize()
    sender.send_audio(marker=0 if signalled else 0x80)
    assert_no_loss_or_jitter(sender)


@given(st.lists(st.integers(1, 40)), st.integers(0, 0xFFFF))
def test_reordering_and_duplicates_do_not_count_as_loss(numbers, first_sequence):
    stats = RtpReceiverStats()
    for number in [0, *numbers, 41]:
        stats.record_audio_packet(1, (first_sequence + number) % 2**16, number * 160, 0, 0)
    assert (stats.packets_received, stats.packets_lost) == (len(set(numbers)) + 2, 40 - len(set(numbers)))


@pytest.mark.parametrize(
    ("measurements", "expected"),
    [((0, 0, 0), 4.41), ((5, 0, 0), 3.92), ((0, 0, 720), 3.56), ((100, 900, 9000), 1)],
)
def test_mos_decreases_with_loss_and_delay(measurements, expected):
    assert estimate_mos(*measurements) == pytest.approx(expected, abs=0.01)
