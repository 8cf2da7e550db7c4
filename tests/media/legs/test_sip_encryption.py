"""A SIP call's audio under SRTP."""

import pytest
from pylibsrtp import Policy, Session

from tests.support.fake_pbx import build_rtp
from tests.support.sdes import (
    SRTP_KEY,
    build_srtp_sdp,
)
from tests.support.sip_harness import CALLER_FRAME
from tests.support.srtp_phone import SRTP_PROFILES, SrtpPhone


@pytest.mark.parametrize("suite", SRTP_PROFILES)
def test_audio_is_encrypted_both_ways_through_re_invites(sip_harness, suite):
    phone = SrtpPhone(sip_harness, suite).connect()
    phone.assert_audio_both_ways()
    assert sip_harness.send_reinvite(phone.offer).kind == 200
    phone.assert_audio_both_ways()
    assert (
        sip_harness.send_reinvite(build_srtp_sdp(port=sip_harness.phone.port, protocol="RTP/AVP")).kind == 488
    )
    phone.assert_audio_both_ways()


def test_rekeyed_peer_is_decrypted_and_gets_a_new_ssrc(sip_harness):
    SrtpPhone(sip_harness).connect().assert_audio_both_ways()
    ssrc = sip_harness.phone.received_packets[0][8:12]
    rekeyed_phone = SrtpPhone(sip_harness, seed=1)
    rekeyed_phone.apply_answer(sip_harness.send_reinvite(rekeyed_phone.offer)).assert_audio_both_ways()
    assert sip_harness.phone.received_packets[0][8:12] != ssrc


def test_unencrypted_forged_and_replayed_packets_are_dropped_and_do_not_latch(sip_harness):
    phone = SrtpPhone(sip_harness).connect()
    unknown_peer = sip_harness.create_phone()
    sip_harness.run(0.2, unknown_peer)
    assert (unknown_peer.received_packets, CALLER_FRAME in sip_harness.party.received_frames) == ([], False)
    phone.assert_audio_both_ways()
    sip_harness.run(1)
    sip_harness.party.received_frames.clear()
    forging_session = Session(Policy(SRTP_KEY[::-1], Policy.SSRC_ANY_OUTBOUND))
    for sequence in range(100, 110):
        for packet in (
            phone.last_packet,
            forging_session.protect(build_rtp(CALLER_FRAME, sequence, 0)),
            b"",
            b"\x80" * 2000,
        ):
            unknown_peer.socket.sendto(packet, ("127.0.0.1", sip_harness.hub_port))
        sip_harness.run(0.02)
        assert (unknown_peer.received_packets, CALLER_FRAME in sip_harness.party.received_frames) == (
            [],
            False,
        )
