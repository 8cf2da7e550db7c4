"""On any input, the user agent raises nothing, sends well-formed SIP, and eventually frees its state."""

import random
from contextlib import suppress

import pytest

from media.sip import events
from media.sip.caller_id import parse_callee, parse_caller
from media.sip.exceptions import SdpNegotiationError
from media.sip.sdp import SdpNegotiator
from tests.support.fake_pbx import PbxDialog, build_response, build_sdp
from tests.support.user_agent_driver import PBX_ADDRESS, UserAgentDriver

FRAGMENTS = [
    *(bytes([byte]) for byte in b'\0\r\n\t "<>;:,@=%[]\\/?*-0\xff'),
    *(b"", b"\r\n", b"\r\n ", b";self=1", b";lr", b";tag=", b"9" * 30, b"tel:", "²٣\x85\u2028".encode()),
]


def mutate_bytes(data, rng):
    for _ in range(rng.randrange(4)):
        offset = rng.randrange(len(data))
        data = data[:offset] + rng.choice(FRAGMENTS) + data[offset + rng.choice([0, 0, 1, 5, 20]) :]
    return data


def generate_message(pbx, rng, requests):
    choices = [
        lambda: pbx.build_request(
            "INVITE", rng.choice(["", build_sdp(), build_sdp(attributes="a=inactive")])
        ),
        lambda: pbx.build_request(
            "INVITE", "--b\r\n\r\nx\r\n--b--", Content_Type="multipart/mixed;boundary=b"
        ),
        lambda: pbx.build_request("UPDATE", build_sdp(), Require=rng.choice([None, "timer", "100rel"])),
        lambda: pbx.build_request("UPDATE", Session_Expires=rng.choice(["30", "90", "90;refresher=uac"])),
        lambda: pbx.build_request("ACK", build_sdp(), cseq=pbx.cseq),
        lambda: pbx.build_request("REFER", Refer_To="<sip:201@pbx?Replaces=a>"),
        lambda: pbx.build_request(rng.choice(["BYE", "OPTIONS", "PRACK"])),
        lambda: pbx.build_notify(rng.choice([100, 200, 486]), event="refer;id=1"),
        lambda: pbx.build_dtmf_info("5"),
        pbx.build_cancel,
    ]
    responses = [
        lambda message=message: build_response(message, rng.choice([100, 200, 422, 481, 491]))
        for message in requests[-2:]
    ]
    return mutate_bytes(rng.choice(choices + responses)(), rng)


def handle_events(driver, rng):
    for event in driver.take_events():
        if isinstance(event, events.ReferReceived):
            event.transaction.send_response(603)
        elif isinstance(event, events.InviteReceived):
            assert (parse_caller(driver.session.request) + parse_callee(driver.session.request)).isascii()
            with suppress(SdpNegotiationError):
                driver.session.process_offer()
            driver.session.answer(20000)
        elif isinstance(event, events.MediaNegotiated) and rng.random() < 0.5:
            driver.session.send_refer("201")


@pytest.mark.parametrize("seed", range(4))
def test_mutated_messages_in_any_order(seed):
    rng = random.Random(seed)
    for _ in range(60):
        driver, pbx = UserAgentDriver(), PbxDialog(PBX_ADDRESS)
        sent = driver.send_data(
            mutate_bytes(pbx.build_request("INVITE", build_sdp(), Record_Route="<sip:192.0.2.2;lr>"), rng)
        )
        for _ in range(12):
            handle_events(driver, rng)
            sent += driver.advance_time(rng.choice([0.25, 0.25, 0.25, 6, 45]))
            pbx.to = next((message["To"] for message in sent if message.kind == 200), pbx.to)
            sent += driver.send_data(
                generate_message(pbx, rng, [message for message in sent if isinstance(message.kind, str)])
            )
        handle_events(driver, rng)
        for session in list(driver.user_agent.sessions.values()):
            session.hang_up()
        for message in sent + driver.advance_time(100):
            head = message.data.partition(b"\r\n\r\n")[0].replace(b"\r\n", b"")
            assert not set(head) & set(b"\0\r\n")
            assert int(message["Content-Length"]) == len(message.body)
        assert driver.is_empty


def test_a_mutated_offer_is_rejected_or_gets_a_parsable_answer():
    rng = random.Random(0)
    for _ in range(3000):
        answerer, offerer = SdpNegotiator(), SdpNegotiator()
        answerer.local_address = PBX_ADDRESS
        try:
            answerer.receive_description(
                mutate_bytes(build_sdp(attributes="m=video 5000 RTP/AVP 96\r\n").encode(), rng)
            )
        except SdpNegotiationError:
            continue
        offerer.receive_description(answerer.create_answer())
        assert (offerer.media.codec, offerer.media.payload_type) == (
            answerer.media.codec,
            answerer.media.payload_type,
        )
