import pytest

from hub.core.settings import Address
from media.sip.exceptions import SdpNegotiationError
from media.sip.message import parse_message
from media.sip.sdp import SdpNegotiator, SdpRemoteMedia, extract_sdp
from tests.support.fake_pbx import build_sdp


def negotiate_offer(offer):
    negotiator = SdpNegotiator()
    negotiator.local_address = Address("192.0.2.9", 20000)
    negotiator.receive_description(offer.encode())
    return negotiator


def test_the_answer_has_the_first_supported_codec_and_telephone_event():
    negotiator = negotiate_offer(build_sdp(formats="9 8 0 101"))
    assert negotiator.media == SdpRemoteMedia(
        Address("127.0.0.1", 4000), "PCMA", 8, 101, is_sending=True, is_receiving=True
    )
    assert negotiator.create_answer().split(b"\r\n", 2)[2] == (
        b"s=AI Hub\r\n"
        b"c=IN IP4 192.0.2.9\r\n"
        b"t=0 0\r\n"
        b"m=audio 20000 RTP/AVP 8 101\r\n"
        b"a=rtpmap:8 PCMA/8000\r\n"
        b"a=rtpmap:101 telephone-event/8000\r\n"
        b"a=fmtp:101 0-15\r\n"
        b"a=ptime:20\r\n"
        b"a=sendrecv\r\n"
    )


def test_dynamic_payload_types_follow_the_offer_and_require_8_khz():
    rtpmap_lines = (
        "a=rtpmap:96 telephone-event/48000\na=rtpmap:97 pcmu/8000/1\na=rtpmap:98 telephone-event/8000"
    )
    negotiator = negotiate_offer(build_sdp(formats="96 97 98", attributes=rtpmap_lines))
    assert b"m=audio 20000 RTP/AVP 97 98\r\n" in negotiator.create_answer()


def test_other_streams_are_rejected_at_their_own_index():
    offer = "c=IN IP4 192.0.2.1\nm=video 5000 RTP/AVP 96\na=inactive\n"
    offer += "m=audio 4002 RTP/SAVP 0\nm=audio 4000 RTP/AVP 0\nc=IN IP4 192.0.2.2\n"
    negotiator = negotiate_offer(offer)
    assert negotiator.media == SdpRemoteMedia(
        Address("192.0.2.2", 4000), "PCMU", 0, None, is_sending=True, is_receiving=True
    )
    assert [line for line in negotiator.create_answer().split(b"\r\n") if line.startswith(b"m=")] == [
        b"m=video 0 RTP/AVP 96",
        b"m=audio 0 RTP/SAVP 0",
        b"m=audio 20000 RTP/AVP 0",
    ]


def test_the_version_increments_only_when_the_description_changes():
    negotiator = negotiate_offer(build_sdp())
    first = negotiator.create_answer()
    negotiator.receive_description(build_sdp(port=4002).encode())
    assert negotiator.create_answer() == first


@pytest.mark.parametrize(
    ("offer", "expected_message"),
    [
        (build_sdp(formats="9 18"), "Allow ulaw or alaw"),
        (build_sdp(port=0), "No audio"),
        (build_sdp(port=70000), "No audio"),
        (build_sdp().replace("RTP/AVP", "RTP/SAVP"), "SRTP keys cannot be used"),
        (build_sdp().replace("RTP/AVP", "UDP/TLS/RTP/SAVPF"), "DTLS-SRTP"),
        ("a=fingerprint:sha-256 AB\n" + build_sdp().replace("RTP/AVP", "RTP/SAVP"), "DTLS-SRTP"),
        (build_sdp().replace("RTP/AVP", "RTP/AVPF"), "AVPF"),
        ("m=audio", "cannot be read"),
    ],
)
def test_a_rejected_offer_gives_a_reason_and_changes_no_state(offer, expected_message):
    negotiator = negotiate_offer(build_sdp())
    before = negotiator.media
    with pytest.raises(SdpNegotiationError, match=expected_message):
        negotiator.receive_description(offer.encode())
    assert negotiator.media == before


def test_the_description_may_be_one_part_of_the_body(pbx):
    body = "--b\r\nContent-Type: application/isup\r\n\r\n\x01\r\n"
    body += f"--b\r\nContent-Type: application/sdp\r\n\r\n{build_sdp()}\r\n--b--\r\n"
    request = parse_message(pbx.build_request("INVITE", body, Content_Type="multipart/mixed;boundary=b"))
    assert extract_sdp(request) == build_sdp().encode()
