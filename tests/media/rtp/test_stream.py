import struct

import pytest

from hub.audio.g711 import SILENCE
from tests.support.fake_pbx import build_dtmf_event, build_rtp
from tests.support.rtp_stream_driver import (
    LOUD_FRAME,
    NAT_ADDRESS,
    SIGNALLED_ADDRESS,
    UNKNOWN_ADDRESS,
    RtpStreamDriver,
)


@pytest.fixture
def driver():
    return RtpStreamDriver()


def test_timestamps_advance_during_hold_and_resuming_sets_the_marker(driver):
    packets = []
    for held in (False, False, True, True, False):
        driver.configure_peer(SIGNALLED_ADDRESS, held)
        packets.append(driver.stream.build_audio_packet(SILENCE))
        driver.stream.tick()
    headers = [struct.unpack("!BBHII", packet[:12]) for packet in packets if packet]
    _, _, sequence, timestamp, ssrc = headers[0]
    assert headers == [
        (0x80, 0x80, sequence, timestamp, ssrc),
        (0x80, 0, sequence + 1, timestamp + 160, ssrc),
        (0x80, 0x80, sequence + 2, timestamp + 640, ssrc),
    ]


def test_the_peer_permanently_displaces_an_unknown_source_that_latched_first(driver):
    driver.send_audio(1, UNKNOWN_ADDRESS, ssrc=9)
    assert driver.send_audio(1, NAT_ADDRESS) == NAT_ADDRESS
    driver.frames.clear()
    assert driver.send_audio(500, UNKNOWN_ADDRESS, ssrc=9) == NAT_ADDRESS
    assert LOUD_FRAME not in driver.frames


def test_audio_follows_a_nat_that_changes_its_port(driver):
    driver.send_audio(10, NAT_ADDRESS)
    assert driver.send_audio(30, (NAT_ADDRESS[0], 61002)) == (NAT_ADDRESS[0], 61002)


def test_a_nat_that_keeps_its_port_through_a_reinvite_is_latched_again(driver):
    driver.send_audio(10, NAT_ADDRESS)
    driver.configure_peer(("10.0.0.5", 4002))
    assert driver.send_audio(30, NAT_ADDRESS) == NAT_ADDRESS


def test_rtcp_and_unknown_payload_types_are_dropped_without_latching(driver):
    for payload_type in (200, 18, 97):
        driver.stream.receive_data(build_rtp(LOUD_FRAME, 1, 160, payload_type=payload_type), NAT_ADDRESS)
    assert (driver.frames, driver.stream.latch.destination) == ([], SIGNALLED_ADDRESS)


@pytest.mark.parametrize(
    ("packets", "expected_digits"),
    [
        ([(0, "5", 800, True)], "5"),
        ([(0, "1", 160, False), (4000, "1", 160, False)], "11"),
        ([(0, "1", 160, False), (900, "2", 160, False), (0, "1", 800, True)], "12"),
        ([(0, "0", 65_440, False), (65_535, "0", 160, False), (65_535, "0", 320, True)], "0"),
    ],
    ids=["only-the-end", "no-end", "reordered-end", "held-for-nine-seconds"],
)
@pytest.mark.parametrize("payload_type", [101, 96])
def test_each_dtmf_event_yields_one_digit(driver, packets, expected_digits, payload_type):
    for sequence, (timestamp, *event) in enumerate(packets):
        driver.stream.receive_data(
            build_rtp(build_dtmf_event(*event), sequence, timestamp, payload_type=payload_type), NAT_ADDRESS
        )
    assert "".join(driver.digits) == expected_digits


def test_dtmf_with_separate_sequence_numbers_does_not_disturb_the_audio(driver):
    driver.send_audio(5, NAT_ADDRESS)
    driver.stream.receive_data(
        build_rtp(build_dtmf_event("7", 160), 40, 9_000_000, payload_type=101), NAT_ADDRESS
    )
    driver.send_audio(5, NAT_ADDRESS)
    assert (driver.digits, driver.frames) == (["7"], [LOUD_FRAME] * 10)
