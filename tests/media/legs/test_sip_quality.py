"""RTCP, and the media quality event that a SIP leg writes to the CDR."""

import struct

import pytest

from hub.cdr.events import MediaQualityEvent
from media.rtp import rtcp
from tests.support.sip_harness import drain_socket
from tests.support.srtp_phone import SrtpPhone


def hang_up_and_get_quality(sip_harness):
    sip_harness.party.leg.hang_up()
    [quality] = [event for event in sip_harness.party.events if isinstance(event, MediaQualityEvent)]
    return quality


def wait_for_report(sip_harness, sender, sock):
    for _ in range(250):
        sip_harness.run(0.02, sender)
        packets = (
            sip_harness.phone.received_packets if sock is sip_harness.phone.socket else drain_socket(sock)
        )
        if report := next(filter(rtcp.is_rtcp, packets), None):
            return report
    raise AssertionError("No RTCP report arrived in 5 s")


def build_receiver_report(report):
    """Build an RR for the SR `report`, with 12.5% loss, 10 ms of jitter and a DLSR of 0.5 s."""
    return (
        b"\x81\xc9\0\x07\0\0\0\x09" + report[4:8] + struct.pack("!B3xII4sI", 32, 0, 80, report[10:14], 2**15)
    )


@pytest.mark.parametrize("rtcp_mode", ["port above", "named port", "shared port"])
def test_reports_go_both_ways_and_give_the_round_trip(sip_harness, rtcp_mode):
    phone = sip_harness.phone
    other = sip_harness.create_phone()
    sdp_attribute, sock, port_offset = {
        "port above": ("", phone.rtcp_socket, 1),
        "named port": (f"a=rtcp:{other.port + 1}", other.rtcp_socket, 1),
        "shared port": ("a=rtcp-mux", phone.socket, 0),
    }[rtcp_mode]
    assert ("a=rtcp-mux" in sip_harness.connect_call(attributes=sdp_attribute).body) == (
        rtcp_mode == "shared port"
    )
    report = wait_for_report(sip_harness, phone, sock)
    [(_, sender_info, [block])] = rtcp.parse_rtcp_packet(report)
    assert (sender_info.octet_count, block.ssrc, block.packets_lost) == (
        sender_info.packet_count * 160,
        phone.port,
        0,
    )
    sip_harness.run(0.6, phone)
    sock.sendto(build_receiver_report(report), ("127.0.0.1", sip_harness.hub_port + port_offset))
    sip_harness.run(0.1, phone)
    quality = hang_up_and_get_quality(sip_harness)
    assert (quality.party, quality.codec, quality.encrypted) == ("+15550100123", "PCMU", False)
    assert (quality.loss_percent, round(quality.jitter_ms)) == (0, 0)
    assert (quality.far_loss_percent, quality.far_jitter_ms) == (12.5, 10)
    assert 100 <= quality.round_trip_ms <= 125
    assert 3 < quality.mos < 3.3
    assert drain_socket(sock)[-1][-8:] == b"\x81\xcb\0\x01" + report[4:8]


def test_reports_come_about_every_five_seconds(sip_harness):
    sip_harness.connect_call()
    sip_harness.run(40, sip_harness.phone)
    assert 5 <= len(drain_socket(sip_harness.phone.rtcp_socket)) <= 14


def test_rtcp_latches_to_a_nat_port_only_for_reports_on_this_stream(sip_harness):
    sip_harness.connect_call()
    nat_socket = sip_harness.create_phone().rtcp_socket
    report = wait_for_report(sip_harness, sip_harness.phone, sip_harness.phone.rtcp_socket)
    nat_socket.sendto(build_receiver_report(bytes(20)), ("127.0.0.1", sip_harness.hub_port + 1))
    sip_harness.run(9, sip_harness.phone)
    assert drain_socket(nat_socket) == []
    nat_socket.sendto(build_receiver_report(report), ("127.0.0.1", sip_harness.hub_port + 1))
    sip_harness.run(9, sip_harness.phone)
    assert drain_socket(nat_socket) != []


def test_srtp_call_sends_and_accepts_only_srtcp(sip_harness):
    phone = SrtpPhone(sip_harness).connect()
    sock = sip_harness.phone.rtcp_socket
    reply = build_receiver_report(phone.receiver.unprotect_rtcp(wait_for_report(sip_harness, phone, sock)))
    for packet in (reply[:12] + b"\xff" + reply[13:], phone.sender.protect_rtcp(reply)):
        sock.sendto(packet, ("127.0.0.1", sip_harness.hub_port + 1))
    sip_harness.run(0.1, phone)
    quality = hang_up_and_get_quality(sip_harness)
    assert (quality.encrypted, quality.far_loss_percent) == (True, 12.5)


def test_a_peer_whose_audio_never_came_gets_no_reports_and_the_lowest_score(sip_harness):
    sip_harness.connect_call()
    sip_harness.run(9)
    quality = hang_up_and_get_quality(sip_harness)
    assert (quality.packets, quality.mos, quality.round_trip_ms) == (0, 1, None)
    assert drain_socket(sip_harness.phone.rtcp_socket) == []
