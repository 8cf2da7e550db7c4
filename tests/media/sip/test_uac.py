"""Outbound calls, up to their final response."""

import pytest

from media.sip import events
from media.sip.dialog import SipDialog
from media.sip.flow import Flow
from tests.support.fake_pbx import build_response, list_kinds
from tests.support.user_agent_driver import HUB_ADDRESS, PBX_ADDRESS, build_ok_response


@pytest.fixture
def invite(driver):
    driver.session = driver.user_agent.create_uac_session(
        SipDialog.create_outgoing(
            f"<sip:me@{HUB_ADDRESS}>", f"sip:201@{PBX_ADDRESS}", Flow(PBX_ADDRESS, HUB_ADDRESS)
        ),
        Flow(PBX_ADDRESS, HUB_ADDRESS),
    )
    driver.session.send_invite(20000, {})
    return driver.take_sent()[0]


def test_an_invite_is_retransmitted_with_backoff_and_times_out(driver, invite):
    assert [seconds for seconds, _ in driver.advance_with_times(70)] == [0.5, 1.5, 3.5, 7.5, 15.5, 31.5]
    assert driver.take_events() == [events.SessionTerminated("408 Request Timeout")]
    assert driver.is_empty


def test_each_2xx_retransmission_is_acknowledged_along_the_reversed_route(driver, invite):
    ok_response = build_ok_response(invite, Record_Route="<sip:192.0.2.5;lr>, <sip:192.0.2.4;lr>")
    ack, resent = driver.send_data(ok_response) + driver.send_data(ok_response)
    assert (ack.start_line, ack["CSeq"], ack.data) == ("ACK sip:x@192.0.2.3 SIP/2.0", "1 ACK", resent.data)
    assert ack.get_headers("Route") == ["<sip:192.0.2.4;lr>", "<sip:192.0.2.5;lr>"]
    assert [type(event) for event in driver.take_events()] == [events.MediaNegotiated]


def test_a_failure_response_is_acknowledged_on_the_invite_branch(driver, invite):
    [ack] = driver.send_data(build_response(invite, 486))
    assert (ack.kind, ack["Via"]) == ("ACK", invite["Via"])
    assert driver.take_events() == [events.SessionTerminated("486 Status")]


def test_cancel_waits_for_a_provisional_response(driver, invite):
    driver.session.hang_up()
    assert driver.take_sent() == []
    [cancel] = driver.send_data(build_response(invite, 180))
    assert (cancel["CSeq"], cancel["Via"]) == ("1 CANCEL", invite["Via"])
    driver.advance_time(70)
    assert driver.is_empty


def test_an_answer_that_crosses_our_cancel_is_hung_up(driver, invite):
    driver.send_data(build_response(invite, 180))
    driver.session.hang_up()
    assert list_kinds(driver.send_data(build_ok_response(invite))) == ["CANCEL", "ACK", "BYE"]
    assert (driver.take_events(), driver.user_agent.sessions) == ([], {})


def test_the_second_fork_to_answer_gets_a_bye(driver, invite):
    driver.send_data(build_ok_response(invite, "first"))
    _, bye = driver.send_data(build_ok_response(invite, "second"))
    assert (bye.kind, bye["To"].partition("tag=")[2]) == ("BYE", "second")
    assert driver.session.dialog.remote_tag == "first"
