"""The remote end of an SRTP call, for use with `SipHarness`."""

from pylibsrtp import Policy, Session

from tests.support.fake_pbx import build_rtp
from tests.support.sdes import DEFAULT_SRTP_SUITE, build_crypto_line, build_srtp_sdp, parse_crypto_lines
from tests.support.sip_harness import AGENT_FRAME, CALLER_FRAME

SRTP_PROFILES = {
    DEFAULT_SRTP_SUITE: (Policy.SRTP_PROFILE_AES128_CM_SHA1_80, 30),
    "AES_CM_128_HMAC_SHA1_32": (Policy.SRTP_PROFILE_AES128_CM_SHA1_32, 30),
    "AEAD_AES_128_GCM": (Policy.SRTP_PROFILE_AEAD_AES_128_GCM, 28),
    "AEAD_AES_256_GCM": (Policy.SRTP_PROFILE_AEAD_AES_256_GCM, 44),
}


class SrtpPhone:
    def __init__(self, sip_harness, suite=DEFAULT_SRTP_SUITE, seed=0):
        self._harness = sip_harness
        self._sequence = 0
        self._profile, key_bytes = SRTP_PROFILES[suite]
        key = bytes(range(seed, seed + key_bytes))
        self.offer = build_srtp_sdp(build_crypto_line(key, suite), port=sip_harness.phone.port)
        self.sender = Session(Policy(key, Policy.SSRC_ANY_OUTBOUND, srtp_profile=self._profile))

    def connect(self):
        ok = self._harness.answer_invite(self.offer)
        self._harness.send_sip(self._harness.dialog.build_ack(ok))
        return self.apply_answer(ok)

    def apply_answer(self, ok):
        [(_, _, key)] = parse_crypto_lines(ok.body)
        self.receiver = Session(Policy(key, Policy.SSRC_ANY_INBOUND, srtp_profile=self._profile))
        return self

    def send_rtp(self, port):
        self._sequence += 1
        self.last_packet = self.sender.protect(build_rtp(CALLER_FRAME, self._sequence, self._sequence * 160))
        self._harness.phone.socket.sendto(self.last_packet, ("127.0.0.1", port))

    def assert_audio_both_ways(self):
        sip_harness = self._harness
        sip_harness.run(1, self)
        assert [self.receiver.unprotect(packet)[12:] for packet in sip_harness.phone.received_packets] == [
            AGENT_FRAME
        ] * 50
        assert not any(AGENT_FRAME in packet for packet in sip_harness.phone.received_packets)
        assert sip_harness.party.received_frames[-40:] == [CALLER_FRAME] * 40
