"""DTMF that the hub sends to a SIP peer."""

import struct
from functools import partial
from typing import NamedTuple

import pytest

from tests.support.fake_pbx import build_dtmf_event, build_response, build_sdp, list_kinds
from tests.support.sip_harness import AGENT_FRAME


class SentPacket(NamedTuple):
    marker_and_type: int
    sequence: int
    timestamp: int
    payload: bytes


def parse_sent_packets(sip_harness):
    return [
        SentPacket(*struct.unpack("!xBHI", data[:8]), data[12:])
        for data in sip_harness.phone.received_packets
    ]


@pytest.mark.parametrize("party_frame", [AGENT_FRAME, b""], ids=["amid-audio", "with-no-frames"])
def test_digits_are_sent_in_order_as_telephone_events(sip_harness, party_frame):
    sip_harness.connect_call()
    sip_harness.party.get_next_frame = lambda: party_frame
    for digit in "11x#":
        sip_harness.party.leg.send_dtmf(digit)
    sip_harness.run(1)
    packets = parse_sent_packets(sip_harness)
    assert [packet.sequence - packets[0].sequence for packet in packets] == list(range(len(packets)))
    events = [packet for packet in packets if packet.marker_and_type & 0x7F == 101]
    assert [event.payload for event in events] == [
        build_dtmf_event(digit, min(160 * count, 800), end=count >= 5)
        for digit in "11#"
        for count in range(1, 8)
    ]
    assert [event.marker_and_type >> 7 for event in events] == [1, 0, 0, 0, 0, 0, 0] * 3
    first, second, third = sorted({event.timestamp for event in events})
    assert min(second - first, third - second) > 800
    if party_frame:
        assert (len(packets), packets[-1].timestamp - first) == (50, 49 * 160)


def test_dtmf_preempts_bridged_frames_and_timestamps_stay_continuous(sip_harness):
    sip_harness.connect_call()
    leg = sip_harness.party.leg
    packets = []

    def send_bridged_frames(frame_count):
        for _ in range(frame_count):
            leg.send_frame(AGENT_FRAME)
        return b""

    leg.send_dtmf("5")
    # The pattern of a bridged leg whose audio paused for its own DTMF event.
    for frame_count in (0, 0, 0, 0, 0, 6, 1, 1, 1):
        sip_harness.party.get_next_frame = partial(send_bridged_frames, frame_count)
        sip_harness.run(0.02)
        packets += parse_sent_packets(sip_harness)
    assert [packet.marker_and_type for packet in packets] == [0x80 | 101] + [101] * 6 + [0x80, 0]
    assert packets[-1].timestamp - packets[0].timestamp == 8 * 160


def test_hold_drops_queued_digits_and_audio_resumes_after_it(sip_harness):
    sip_harness.connect_call()
    for digit in "12":
        sip_harness.party.leg.send_dtmf(digit)
    sip_harness.run(0.04)
    sip_harness.send_reinvite(build_sdp(sip_harness.phone.port, attributes="a=inactive"))
    sip_harness.run(0.04)
    sip_harness.send_reinvite(build_sdp(sip_harness.phone.port))
    sip_harness.run(0.2)
    assert [packet.payload for packet in parse_sent_packets(sip_harness)] == [AGENT_FRAME] * 10


def test_a_peer_without_events_gets_one_info_at_a_time(sip_harness):
    sip_harness.connect_call(formats="0")
    for digit in "1#":
        sip_harness.party.leg.send_dtmf(digit)
    sip_harness.run(0.1)
    assert list_kinds(sip_harness.requests) == ["INFO"]
    sip_harness.send_sip(build_response(sip_harness.requests[0], 200))
    assert [(request["Content-Type"], request.body.split()[0]) for request in sip_harness.requests] == [
        ("application/dtmf-relay", f"Signal={digit}") for digit in "1#"
    ]
