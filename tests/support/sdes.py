"""Builds and parses SDP with SDES crypto attributes."""

import re
from base64 import b64decode, b64encode

from tests.support.fake_pbx import build_sdp

SRTP_KEY = bytes(range(30))
DEFAULT_SRTP_SUITE = "AES_CM_128_HMAC_SHA1_80"


def build_crypto_line(key=SRTP_KEY, suite=DEFAULT_SRTP_SUITE, tag=1, suffix=""):
    return f"a=crypto:{tag} {suite} inline:{b64encode(key).decode()}{suffix}\r\n"


def build_srtp_sdp(*lines, protocol="RTP/SAVP", **offer):
    return build_sdp(attributes="".join(lines), **offer).replace("RTP/AVP", protocol)


def parse_crypto_lines(description):
    lines = re.findall(r"a=crypto:(\d+) (\w+) inline:(\S+)", description)
    return [(int(tag), suite, b64decode(key)) for tag, suite, key in lines]
