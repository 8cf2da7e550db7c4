"""In-dialog requests."""

import pytest

from hub.core.settings import Address
from media.sip import events
from media.sip.flow import Flow
from tests.support.fake_pbx import PbxDialog, build_response, build_sdp, list_kinds
from tests.support.user_agent_driver import HUB_ADDRESS, PBX_ADDRESS


def send_bye(driver):
    driver.session.hang_up()
    return driver.take_sent()[0]


def test_requests_use_the_route_set_verbatim(driver, pbx):
    routes = ["<sip:192.0.2.2:5080;lr;state=a+b/c==>", "<sip:edge.example;lr=on>"]
    ok_response = driver.establish_call(
        pbx, Record_Route=", ".join(routes), Contact="<sip:a%40b@10.0.0.5;line=X>"
    )
    bye = send_bye(driver)
    assert ok_response["Record-Route"] == ", ".join(routes)
    assert (bye.start_line, bye.get_headers("Route")) == ("BYE sip:a%40b@10.0.0.5;line=X SIP/2.0", routes)
    assert bye.destination == ("192.0.2.2", 5080)


def test_a_strict_router_gets_its_own_address_as_the_target(driver, pbx):
    driver.establish_call(pbx, Record_Route="<sip:192.0.2.2>")
    bye = send_bye(driver)
    assert (bye.start_line, bye.get_headers("Route")) == (
        "BYE sip:192.0.2.2 SIP/2.0",
        ["<sip:pbx@192.0.2.1:5060>"],
    )


@pytest.mark.parametrize("signalled_address", [("10.0.0.5", 5060), ("pbx.example", 5060)])
def test_requests_to_a_peer_behind_nat_go_to_its_source_address(driver, signalled_address):
    public_address = Address(PBX_ADDRESS.host, 61000)
    driver.establish_call(PbxDialog(signalled_address), public_address)
    assert send_bye(driver).destination == public_address


@pytest.mark.parametrize(
    ("peer", "signalled_host", "expected"),
    [
        ("10.0.0.1", "10.0.0.2", True),
        ("127.0.0.1", "127.0.0.2", True),
        ("100.0.0.1", "100.0.0.2", True),
        ("100.0.0.1", "10.0.0.2", False),
        ("10.0.0.1", "127.0.0.1", False),
        ("10.0.0.1", "169.254.0.1", False),
        ("10.0.0.1", "224.0.0.1", False),
        ("10.0.0.1", "2001:db8::1", False),
    ],
)
def test_a_peer_cannot_signal_an_address_more_internal_than_its_own(peer, signalled_host, expected):
    assert Flow(Address(peer, 5060), HUB_ADDRESS).can_reach(signalled_host) is expected


def test_a_reinvite_changes_the_target_but_not_the_route_set(driver, pbx, ok_response):
    reinvite = pbx.build_request(
        "INVITE", build_sdp(), Contact="<sip:new@192.0.2.3>", Record_Route="<sip:192.0.2.2;lr>"
    )
    driver.send_data(pbx.build_ack(driver.send_data(reinvite)[0]))
    bye = send_bye(driver)
    assert bye.start_line == "BYE sip:new@192.0.2.3 SIP/2.0"
    assert (bye.get_headers("Route"), bye.destination) == ([], ("192.0.2.3", 5060))


def test_a_reinvite_implies_a_lost_ack(driver, pbx):
    pbx.to = driver.answer_invite(pbx.build_request("INVITE", build_sdp()))["To"]
    [second] = driver.send_data(pbx.build_request("INVITE", build_sdp(port=4002)))
    assert [event.media.address.port for event in driver.take_events()] == [4002]
    assert driver.send_data(pbx.build_ack(second)) + driver.advance_time(40) == []


def test_update_refreshes_or_changes_the_media(driver, pbx, ok_response):
    [refreshed] = driver.send_data(pbx.build_request("UPDATE"))
    assert (refreshed.kind, refreshed.body, driver.take_events()) == (200, "", [])
    [changed] = driver.send_data(pbx.build_request("UPDATE", build_sdp(formats="8")))
    assert "RTP/AVP 8\r\n" in changed.body
    assert [event.media.codec for event in driver.take_events()] == ["PCMA"]


def test_an_offer_gets_491_while_ours_is_unanswered(driver, pbx, ok_response):
    driver.send_data(pbx.build_request("INVITE"))
    assert list_kinds(driver.send_data(pbx.build_request("UPDATE", build_sdp()))) == [491]


def test_a_request_that_is_out_of_order_or_from_another_dialog_does_nothing(driver, pbx, ok_response):
    driver.send_data(pbx.build_request("OPTIONS", cseq=9))
    assert list_kinds(driver.send_data(pbx.build_request("BYE", cseq=8))) == [500]
    assert list_kinds(driver.send_data(pbx.build_request("BYE", cseq=10, From="<sip:x@y>;tag=other"))) == [
        481
    ]
    assert driver.take_events() == []


@pytest.mark.parametrize(
    ("content_type", "body", "status", "digits"),
    [
        ("application/dtmf-relay", "Signal=5\r\nDuration=160\r\n", 200, "5"),
        ("Application/DTMF-Relay", "Duration=160\nsignal= #", 200, "#"),
        ("application/dtmf-relay", "Signal=10", 200, "*"),
        ("application/dtmf-relay", "Signal=16", 200, ""),
        ("application/dtmf", "a", 200, "A"),
        (None, "", 200, ""),
        ("text/plain", "5", 415, ""),
    ],
)
def test_a_dtmf_info_and_its_retransmission_emit_one_digit(
    driver, pbx, ok_response, content_type, body, status, digits
):
    info = pbx.build_request("INFO", body, Content_Type=content_type)
    assert list_kinds(driver.send_data(info) + driver.send_data(info)) == [status, status]
    assert driver.take_events() == [events.DtmfInfoReceived(key) for key in digits]


@pytest.mark.parametrize(("status", "expected"), [(200, []), (405, []), (481, [events.ProbeFailed()])])
def test_a_probe_fails_only_if_the_peer_has_lost_the_call(driver, ok_response, status, expected):
    driver.session.send_probe()
    driver.send_data(build_response(driver.take_sent()[0], status))
    assert driver.take_events() == expected


@pytest.fixture
def refer(driver, ok_response):
    driver.session.send_refer("201")
    return driver.take_sent()[0]


def test_a_transfer_ends_with_our_bye(driver, pbx, refer):
    assert (refer["Refer-To"], refer["Referred-By"]) == ("<sip:201@pbx.example>", "<sip:700@hub.example>")
    driver.send_data(build_response(refer, 202))
    assert list_kinds(
        driver.send_data(pbx.build_notify(100))
        + driver.advance_time(30)
        + driver.send_data(pbx.build_notify(180))
    ) == [200, 200]
    assert list_kinds(driver.send_data(pbx.build_notify(200))) == [200, "BYE"]
    assert driver.take_events() == [events.ReferSucceeded()]
    assert list_kinds(driver.send_data(pbx.build_notify(200))) == [200]


@pytest.mark.parametrize("caller", ["sip:anonymous@anonymous.invalid", "tel:+15550100123"])
def test_a_caller_with_no_domain_is_referred_to_the_phone_system_s_address(driver, pbx, caller):
    ok_response = driver.answer_invite(pbx.build_request("INVITE", build_sdp(), From=f"<{caller}>;tag=pbx"))
    driver.send_data(pbx.build_ack(ok_response))
    driver.session.send_refer("*72#")
    assert driver.take_sent()[0]["Refer-To"] == "<sip:*72%23@192.0.2.1:5060>"


@pytest.mark.parametrize(
    ("status", "expected"), [(202, events.ReferSucceeded()), (100, events.SessionTerminated())]
)
def test_a_bye_completes_a_transfer_only_if_it_was_accepted(driver, pbx, refer, status, expected):
    driver.send_data(build_response(refer, status))
    driver.send_data(pbx.build_request("BYE"))
    assert driver.take_events() == [expected]


def test_a_notify_for_an_earlier_refer_is_ignored(driver, pbx, refer):
    driver.send_data(build_response(refer, 603))
    driver.session.send_refer("202")
    driver.send_data(pbx.build_notify(486, event="refer;id=1"))
    driver.send_data(pbx.build_notify(200, event="refer;id=2"))
    assert [type(event) for event in driver.take_events()] == [events.ReferFailed, events.ReferSucceeded]


def test_a_transfer_without_a_final_notify_times_out_after_a_minute(driver, pbx, refer):
    driver.send_data(build_response(refer, 202))
    driver.send_data(pbx.build_notify(180))
    assert driver.advance_time(59) + driver.take_events() == []
    assert driver.advance_time(1) == []
    assert [type(event) for event in driver.take_events()] == [events.ReferFailed]


def test_an_unsolicited_notify_is_rejected(driver, pbx, ok_response):
    assert list_kinds(
        driver.send_data(pbx.build_notify(200)) + driver.send_data(pbx.build_notify(200, event="talk"))
    ) == [481, 489]
