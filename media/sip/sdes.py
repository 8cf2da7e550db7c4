"""SDES: the exchange of SRTP keys in SDP `a=crypto` attributes (RFC 4568)."""

import binascii
import re
from base64 import b64decode, b64encode
from typing import NamedTuple

from media.rtp.srtp import SRTP_SUITES

# Matches one key, an optional lifetime and ignorable session parameters. MKI and UNENCRYPTED_* do not match.
_CRYPTO_LINE = re.compile(
    r"a=crypto: *(\d{1,9})\s+(\w+)\s+inline:([A-Z0-9+/]+)=*(?:\|(?:2\^)?\d+)?(?:\s+(?:WSH=\d+|-\S*))*",
    re.ASCII | re.IGNORECASE,
)


class SdpCryptoAttribute(NamedTuple):
    tag: int
    suite: str
    key: bytes

    @property
    def line(self) -> str:
        return f"a=crypto:{self.tag} {self.suite} inline:{b64encode(self.key).decode()}"


def parse_crypto_attribute(line: str) -> SdpCryptoAttribute | None:
    """Parse an `a=crypto` line. Return None if `line` is anything else, invalid or unsupported."""
    match = _CRYPTO_LINE.fullmatch(line)
    if not match or (suite := match[2].upper()) not in SRTP_SUITES:
        return None
    try:
        key = b64decode(match[3] + "==")  # Some peers omit the padding.
    except binascii.Error:
        return None
    return SdpCryptoAttribute(int(match[1]), suite, key) if len(key) == SRTP_SUITES[suite].key_bytes else None
