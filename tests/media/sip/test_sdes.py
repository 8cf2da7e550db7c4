"""SRTP negotiation with SDES."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from media.rtp.srtp import SRTP_SUITES, SrtpContext
from media.sip.exceptions import SdpNegotiationError
from media.sip.sdp import SdpNegotiator
from tests.support.fake_pbx import build_rtp, build_sdp
from tests.support.sdes import SRTP_KEY, build_crypto_line, build_srtp_sdp, parse_crypto_lines
from tests.support.user_agent_driver import HUB_ADDRESS


def create_negotiator(requires_srtp=False):
    negotiator = SdpNegotiator()
    negotiator.local_address = HUB_ADDRESS
    negotiator.requires_srtp = requires_srtp
    return negotiator


def answer_offer(negotiator, offer):
    negotiator.receive_description(offer.encode())
    return negotiator.create_answer().decode()


@pytest.mark.parametrize("requires_srtp", [False, True])
@pytest.mark.parametrize("protocol", ["RTP/SAVP", "RTP/AVP"])
def test_the_first_supported_crypto_line_is_answered_with_a_local_key(protocol, requires_srtp):
    negotiator = create_negotiator(requires_srtp)
    lines = [
        build_crypto_line(suite="F8_128_HMAC_SHA1_80"),
        build_crypto_line(tag=2, suffix="|2^20|1:4"),
        build_crypto_line(tag=3, suffix=" UNENCRYPTED_SRTP"),
        build_crypto_line(SRTP_KEY[:16], tag=4),
        build_crypto_line(tag=5, suffix="|2^31 WSH=64"),
        build_crypto_line(tag=6),
    ]
    answer = answer_offer(negotiator, build_srtp_sdp(*lines, protocol=protocol))
    [(tag, suite, key)] = parse_crypto_lines(answer)
    assert (tag, negotiator.media.srtp_keys) == (5, (suite, key, SRTP_KEY))
    assert key != SRTP_KEY
    assert f" {protocol} " in answer


def test_an_encrypted_stream_is_preferred_to_a_plain_one():
    answer = answer_offer(
        create_negotiator(), build_sdp() + "m=audio 4002 RTP/SAVP 0\r\n" + build_crypto_line()
    )
    assert re.findall(r"m=audio (\d+ \S+)", answer) == ["0 RTP/AVP", f"{HUB_ADDRESS.port} RTP/SAVP"]


@pytest.mark.parametrize("is_answer", [False, True])
def test_plain_audio_is_refused_where_encryption_is_required(is_answer):
    negotiator = create_negotiator(requires_srtp=True)
    offer = negotiator.create_offer().decode()
    assert " RTP/SAVP " in offer
    assert len({key for _, _, key in parse_crypto_lines(offer)}) == 4
    with pytest.raises(SdpNegotiationError, match="Turn on SRTP"):
        negotiator.receive_description(build_sdp().encode(), is_answer=is_answer)


def test_a_key_in_the_answer_to_a_plain_offer_is_not_used():
    negotiator = create_negotiator()
    assert b"crypto" not in negotiator.create_offer()
    negotiator.receive_description(
        build_srtp_sdp(build_crypto_line(), protocol="RTP/AVP").encode(), is_answer=True
    )
    assert negotiator.media.srtp_keys is None


def test_an_encrypted_call_keeps_its_key_and_cannot_be_downgraded():
    negotiator = create_negotiator()
    first = answer_offer(negotiator, build_srtp_sdp(build_crypto_line()))
    assert answer_offer(negotiator, build_srtp_sdp(build_crypto_line(SRTP_KEY[::-1]))) == first
    assert parse_crypto_lines(negotiator.create_offer().decode()) == parse_crypto_lines(first)
    with pytest.raises(SdpNegotiationError, match="must be encrypted"):
        negotiator.receive_description(build_sdp().encode())
    assert negotiator.media.srtp_keys.remote_key == SRTP_KEY[::-1]


@st.composite
def generate_crypto_line(draw):
    suite = draw(st.sampled_from(list(SRTP_SUITES)))
    size = SRTP_SUITES[suite].key_bytes
    line = build_crypto_line(
        draw(st.binary(min_size=size, max_size=size)), suite, draw(st.integers(0, 10**10))
    )
    offset, deleted_count = draw(st.integers(0, len(line))), draw(st.integers(0, 3))
    return line[:offset] + draw(st.text("=|^:; -2A\n٣", max_size=3)) + line[offset + deleted_count :]


@given(st.lists(generate_crypto_line(), max_size=4), st.booleans())
def test_any_crypto_lines_are_refused_or_give_keys_that_work(lines, requires_srtp):
    negotiator = create_negotiator(requires_srtp)
    try:
        answer = answer_offer(negotiator, build_srtp_sdp(*lines))
    except SdpNegotiationError:
        assert negotiator.media is None
        return
    [(_, suite, key)] = parse_crypto_lines(answer)
    remote_context = SrtpContext(
        negotiator.media.srtp_keys._replace(
            suite=suite, local_key=negotiator.media.srtp_keys.remote_key, remote_key=key
        )
    )
    packet = build_rtp(b"audio", 1, 160)
    assert remote_context.unprotect_rtp(SrtpContext(negotiator.media.srtp_keys).protect_rtp(packet)) == packet
