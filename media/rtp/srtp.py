"""SRTP and SRTCP through libsrtp (RFC 3711 and RFC 7714)."""

from collections.abc import Callable
from typing import NamedTuple

from pylibsrtp import Error, Policy, Session

REPLAY_WINDOW_PACKETS = 1024
MAX_SSRC_COUNT = 256  # Bounds memory: libsrtp never frees the state of an SSRC.


class SrtpCryptoSuite(NamedTuple):
    profile: int
    key_bytes: int  # Master key plus salt.


SRTP_SUITES = {
    "AES_CM_128_HMAC_SHA1_80": SrtpCryptoSuite(Policy.SRTP_PROFILE_AES128_CM_SHA1_80, 30),
    "AEAD_AES_256_GCM": SrtpCryptoSuite(Policy.SRTP_PROFILE_AEAD_AES_256_GCM, 44),
    "AEAD_AES_128_GCM": SrtpCryptoSuite(Policy.SRTP_PROFILE_AEAD_AES_128_GCM, 28),
    "AES_CM_128_HMAC_SHA1_32": SrtpCryptoSuite(Policy.SRTP_PROFILE_AES128_CM_SHA1_32, 30),
}


class SrtpKeys(NamedTuple):
    suite: str
    local_key: bytes
    remote_key: bytes


class SrtpContext:
    """Protects outbound and unprotects inbound packets. A forged, corrupt or replayed one yields b""."""

    def __init__(self, keys: SrtpKeys) -> None:
        self.keys = keys
        sender = _create_session(keys.suite, keys.local_key, Policy.SSRC_ANY_OUTBOUND)
        self.protect_rtp = sender.protect
        self.protect_rtcp = sender.protect_rtcp
        self._receiver = _create_session(keys.suite, keys.remote_key, Policy.SSRC_ANY_INBOUND)
        self._known_ssrcs: set[bytes] = set()

    def unprotect_rtp(self, data: bytes) -> bytes:
        return self._unprotect(self._receiver.unprotect, data, data[8:12])

    def unprotect_rtcp(self, data: bytes) -> bytes:
        return self._unprotect(self._receiver.unprotect_rtcp, data, data[4:8])

    def _unprotect(self, unprotect: Callable[[bytes], bytes], data: bytes, ssrc: bytes) -> bytes:
        if ssrc not in self._known_ssrcs and len(self._known_ssrcs) >= MAX_SSRC_COUNT:
            return b""
        try:
            packet = unprotect(data)
        except Error, ValueError:
            return b""
        self._known_ssrcs.add(ssrc)
        return packet


def _create_session(suite: str, key: bytes, ssrc_type: int) -> Session:
    policy = Policy(key, ssrc_type, srtp_profile=SRTP_SUITES[suite].profile)
    policy.window_size = REPLAY_WINDOW_PACKETS
    return Session(policy)
