"""Inbound calls up to their final response, and out-of-dialog requests."""

import pytest

from hub.core.settings import Address
from media.sip import events
from tests.support.fake_pbx import build_response, build_sdp, list_kinds
from tests.support.user_agent_driver import PBX_ADDRESS

RETRANSMISSION_TIMES = [0.5, 1.5, 3.5, 7.5, 11.5, 15.5, 19.5, 23.5, 27.5, 31.5]  # Doubling from T1 to T2.


def test_media_starts_at_the_ack_and_a_bye_frees_all_state(driver, pbx):
    ok_response = driver.answer_invite(pbx.build_request("INVITE", build_sdp()))
    assert (ok_response.kind, ok_response["Contact"], ok_response.rtp_port) == (
        200,
        "<sip:aihub@192.0.2.9:5060>",
        20000,
    )
    assert driver.take_events() == []
    driver.send_data(pbx.build_ack(ok_response))
    assert [event.media.address for event in driver.take_events()] == [("127.0.0.1", 4000)]
    assert driver.advance_time(40) == []
    assert list_kinds(driver.send_data(pbx.build_request("BYE"))) == [200]
    assert driver.take_events() == [events.SessionTerminated()]
    driver.advance_time(32)
    assert driver.is_empty


def test_a_retransmitted_invite_gets_the_last_response_and_creates_one_session(driver, pbx):
    invite = pbx.build_request("INVITE", build_sdp())
    driver.send_data(invite)
    driver.session.send_ringing()
    [ringing] = driver.take_sent()
    assert [message.data for message in driver.send_data(invite)] == [ringing.data]
    assert driver.take_events() == [events.InviteReceived()]


def test_a_retransmitted_bye_gets_its_200_again(driver, pbx, ok_response):
    bye = pbx.build_request("BYE")
    assert list_kinds(driver.send_data(bye) + driver.send_data(bye)) == [200, 200]
    assert driver.take_events() == [events.SessionTerminated()]


def test_an_unacknowledged_200_is_retransmitted_for_32_seconds_before_bye(driver, pbx):
    driver.answer_invite(pbx.build_request("INVITE", build_sdp()))
    sent = [(seconds, message.kind) for seconds, message in driver.advance_with_times(32)]
    assert sent == [*((seconds, 200) for seconds in RETRANSMISSION_TIMES), (32, "BYE")]
    assert "never confirmed" in driver.take_events()[0].error_message


def test_a_rejection_is_retransmitted_until_its_ack(driver, pbx):
    driver.send_data(pbx.build_request("INVITE", build_sdp()))
    driver.session.reject(404)
    rejections = driver.advance_time(2)
    assert list_kinds(rejections) == [404, 404, 404]
    assert driver.send_data(pbx.build_ack(rejections[0])) + driver.advance_time(32) == []
    assert driver.is_empty


def test_our_bye_is_retransmitted_and_times_out(driver, ok_response):
    driver.session.hang_up()
    assert list_kinds(driver.take_sent()) == ["BYE"]
    assert [seconds for seconds, _ in driver.advance_with_times(40)] == RETRANSMISSION_TIMES
    assert driver.is_empty


def test_our_bye_waits_for_the_ack(driver, pbx):
    ok_response = driver.answer_invite(pbx.build_request("INVITE", build_sdp()))
    driver.session.hang_up()
    assert driver.take_sent() == []
    [bye] = driver.send_data(pbx.build_ack(ok_response))
    assert (bye.kind, bye["From"], driver.take_events()) == ("BYE", ok_response["To"], [])
    assert driver.send_data(build_response(bye, 200)) + driver.advance_time(40) == []


def test_a_hang_up_before_the_answer_lets_the_peer_fail_over(driver, pbx):
    driver.send_data(pbx.build_request("INVITE", build_sdp()))
    driver.session.hang_up()
    assert list_kinds(driver.take_sent()) == [503]


def test_cancel_ends_a_ringing_call(driver, pbx):
    driver.send_data(pbx.build_request("INVITE", build_sdp()))
    cancelled, terminated = driver.send_data(pbx.build_cancel())
    assert (cancelled.kind, cancelled["CSeq"]) == (200, "1 CANCEL")
    assert (terminated.kind, terminated["CSeq"], terminated["To"]) == (487, "1 INVITE", cancelled["To"])
    assert driver.take_events() == [events.InviteReceived(), events.SessionTerminated()]
    driver.session.answer(20000)
    assert driver.take_sent() == []


def test_a_cancel_that_crosses_the_answer_changes_nothing(driver, pbx):
    driver.answer_invite(pbx.build_request("INVITE", build_sdp()))
    assert list_kinds(driver.send_data(pbx.build_cancel())) == [200]
    assert driver.take_events() == []


def test_a_bye_ends_a_ringing_call_too(driver, pbx):
    driver.send_data(pbx.build_request("INVITE", build_sdp()))
    driver.session.send_ringing()
    assert list_kinds(driver.send_data(pbx.build_request("BYE", To=driver.take_sent()[0]["To"]))) == [
        200,
        487,
    ]
    assert driver.take_events() == [events.InviteReceived(), events.SessionTerminated()]


def test_a_merged_invite_gets_482(driver, pbx):
    driver.send_data(pbx.build_request("INVITE", build_sdp()))
    merged_invite = pbx.build_request(
        "INVITE", build_sdp(), cseq=1, Via="SIP/2.0/UDP 192.0.2.2;branch=z9hG4bKother"
    )
    assert list_kinds(driver.send_data(merged_invite)) == [482]
    assert driver.take_events() == [events.InviteReceived()]


def test_an_unanswered_late_offer_ends_the_call(driver, pbx):
    ok_response = driver.answer_invite(pbx.build_request("INVITE"))
    assert list_kinds(driver.send_data(pbx.build_ack(ok_response))) == ["BYE"]
    assert "No audio" in driver.take_events()[0].error_message


@pytest.mark.parametrize(
    ("method", "headers", "status", "header"),
    [
        ("OPTIONS", {}, 200, "Allow"),
        ("REGISTER", {"Contact": "*"}, 405, "Allow"),
        ("MESSAGE", {}, 405, "Allow"),
        ("OPTIONS", {"Require": "100rel"}, 420, "Unsupported"),
        ("INVITE", {"To": "<sip:700@hub>;tag=gone"}, 481, "To"),
        ("BYE", {}, 481, "To"),
        ("CANCEL", {}, 481, "To"),
        ("INVITE", {"CSeq": "1 BYE"}, 400, "To"),
    ],
)
def test_requests_outside_a_call_get_one_response_and_leave_no_state(
    driver, pbx, method, headers, status, header
):
    [response] = driver.send_data(pbx.build_request(method, **headers))
    assert (response.kind, len(response.get_headers(header))) == (status, 1)
    assert driver.is_empty
    assert driver.take_events() + driver.advance_time(40) == []


@pytest.mark.parametrize(
    ("via", "port", "expected_via"),
    [
        ("10.0.0.5:5070;rport;branch=z9", 6000, "10.0.0.5:5070;branch=z9;received=192.0.2.1;rport=6000"),
        ("10.0.0.5:5070;branch=z9hG4bK1", 5070, "10.0.0.5:5070;branch=z9hG4bK1;received=192.0.2.1"),
        ("pbx;received=192.0.2.77", 5060, "pbx;received=192.0.2.1"),
        ("192.0.2.1;branch=z9hG4bK1", 5060, "192.0.2.1;branch=z9hG4bK1"),
    ],
)
def test_a_response_goes_to_the_host_that_sent_the_request(driver, pbx, via, port, expected_via):
    [response] = driver.send_data(
        pbx.build_request("OPTIONS", Via=f"SIP/2.0/UDP {via}"), Address(PBX_ADDRESS.host, 6000)
    )
    assert (response.destination, response["Via"]) == (
        (PBX_ADDRESS.host, port),
        f"SIP/2.0/UDP {expected_via}",
    )
