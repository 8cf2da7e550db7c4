"""Session timers (RFC 4028)."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from media.sip import events
from media.sip.dialog import SipDialog
from media.sip.digest import DigestCredentials
from media.sip.flow import Flow
from tests.support.fake_pbx import PbxDialog, build_response, build_sdp, list_kinds
from tests.support.user_agent_driver import HUB_ADDRESS, PBX_ADDRESS, UserAgentDriver, build_ok_response

HUB_REFRESHES = {"Supported": "timer", "Session_Expires": "90;refresher=uas"}
PEER_REFRESHES = {"Supported": "timer", "Session_Expires": "90;refresher=uac"}
ALLOW_UPDATE = {"Allow": "INVITE, ACK, BYE, UPDATE"}


def expect_request(driver, seconds):
    """Assert that exactly one request is sent, after exactly `seconds`, and return it."""
    [(seconds_elapsed, request)] = driver.advance_with_times(seconds)
    assert seconds_elapsed == seconds
    return request


def accept_refresh(driver, request, body=""):
    return driver.send_data(build_response(request, 200, body, Session_Expires=request["Session-Expires"]))


def send_invite(driver, credentials=None):
    flow = Flow(PBX_ADDRESS, HUB_ADDRESS)
    driver.session = driver.user_agent.create_uac_session(
        SipDialog.create_outgoing(f"<sip:me@{HUB_ADDRESS}>", f"sip:201@{PBX_ADDRESS}", flow), flow
    )
    driver.session.send_invite(20000, {}, credentials)
    return driver.take_sent()[0]


def test_the_hub_refreshes_at_half_the_interval(driver, pbx):
    ok_response = driver.establish_call(pbx, **HUB_REFRESHES, **ALLOW_UPDATE, Require="timer")
    assert (ok_response["Session-Expires"], ok_response["Require"]) == ("90;refresher=uas", "timer")
    assert ok_response["Supported"] == "timer, replaces"
    for _ in range(5):
        update = expect_request(driver, 45)
        assert (update.kind, update.body, update["Session-Expires"]) == ("UPDATE", "", "90;refresher=uac")
        assert accept_refresh(driver, update) == []
    assert driver.take_events() == []


def test_updates_without_sdp_keep_the_session_alive_until_they_stop(driver, pbx):
    driver.establish_call(pbx, **PEER_REFRESHES)
    for _ in range(5):
        assert driver.advance_time(45) == []
        [ok_response] = driver.send_data(pbx.build_request("UPDATE", **PEER_REFRESHES, Require="timer"))
        assert (ok_response.kind, ok_response["Session-Expires"]) == (200, "90;refresher=uac")
    assert expect_request(driver, 60).kind == "BYE"
    assert driver.take_events() == [events.SessionTerminated("The phone system stopped refreshing the call.")]


def test_a_short_interval_gets_422_with_min_se(sip_harness):
    [rejection] = sip_harness.send_sip(
        sip_harness.create_dialog().build_request("INVITE", build_sdp(), Session_Expires="30")
    )
    assert (rejection.kind, rejection["Min-SE"]) == (422, "90")
    sip_harness.connect_call()
    [rejection] = sip_harness.send_sip(sip_harness.dialog.build_request("UPDATE", Session_Expires="30"))
    assert (rejection.kind, rejection["Min-SE"], sip_harness.party.hangup_cause) == (422, "90", None)


@pytest.mark.parametrize(
    ("supported", "refresher", "required"), [("100rel, timer", "uac", ["timer"]), (None, "uas", [])]
)
def test_by_default_the_hub_refreshes_only_if_the_peer_lacks_timer_support(
    driver, pbx, supported, refresher, required
):
    ok_response = driver.establish_call(pbx, x="1800", Supported=supported)
    assert (ok_response["Session-Expires"], ok_response.get_headers("Require")) == (
        f"1800;refresher={refresher}",
        required,
    )


def test_a_refresh_without_an_interval_turns_the_timer_off(driver, pbx):
    driver.establish_call(pbx, **PEER_REFRESHES)
    assert driver.send_data(pbx.build_request("UPDATE"))[0].get_headers("Session-Expires") == []
    assert driver.advance_time(200) == []


def test_without_update_a_re_invite_repeats_our_description_and_each_200_is_acknowledged(driver, pbx):
    driver.establish_call(pbx, **HUB_REFRESHES)
    hold_sdp = build_sdp(attributes="a=sendonly\r\n")
    [ok_response] = driver.send_data(pbx.build_request("INVITE", hold_sdp, **HUB_REFRESHES))
    driver.send_data(pbx.build_ack(ok_response))
    invite = expect_request(driver, 45)
    assert (invite.kind, invite.body) == ("INVITE", ok_response.body)
    driver.session.send_probe()
    driver.send_data(build_response(driver.take_sent()[0], 200))
    ack, resent = accept_refresh(driver, invite, hold_sdp) + accept_refresh(driver, invite, hold_sdp)
    assert (ack["CSeq"], ack.data) == (invite["CSeq"].replace("INVITE", "ACK"), resent.data)
    assert not driver.take_events()[-1].media.is_receiving
    assert expect_request(driver, 45).kind == "INVITE"


def test_reinvite_glare_defers_both_requests(driver, pbx):
    driver.establish_call(pbx, **HUB_REFRESHES)
    invite = expect_request(driver, 45)
    [rejection] = driver.send_data(pbx.build_request("INVITE", build_sdp(), **HUB_REFRESHES))
    driver.send_data(pbx.build_ack(rejection))
    assert (rejection.kind, list_kinds(driver.send_data(build_response(invite, 491)))) == (491, ["ACK"])
    assert list_kinds(accept_refresh(driver, driver.advance_time(2)[0], build_sdp())) == ["ACK"]
    assert driver.advance_time(44) == []


def test_an_unsupported_update_falls_back_to_a_reinvite(driver, pbx):
    driver.establish_call(pbx, **HUB_REFRESHES, **ALLOW_UPDATE)
    assert list_kinds(driver.send_data(build_response(expect_request(driver, 45), 405))) == ["INVITE"]


@pytest.mark.parametrize(("status", "ends_at"), [(481, 45), (None, 77), (500, 90), (100, 90)])
def test_a_call_that_cannot_be_refreshed_ends_and_frees_its_state(driver, pbx, status, ends_at):
    driver.establish_call(pbx, **HUB_REFRESHES)
    while not (emitted := driver.take_events()) and driver.now < 100:
        for request in driver.advance_time(0.25):
            if status and request.kind == "INVITE":
                driver.send_data(build_response(request, status))
    assert (driver.now, [type(event) for event in emitted]) == (ends_at, [events.SessionTerminated])
    assert "refresh" in emitted[0].error_message
    driver.advance_time(70)
    assert driver.is_empty


def test_our_invite_is_resent_after_422_only_if_min_se_increases(driver):
    invite = send_invite(driver)
    assert (invite["Session-Expires"], invite["Supported"]) == ("1800", "timer, replaces")
    _, resent = driver.send_data(build_response(invite, 422, Min_SE="3600"))
    assert (resent["CSeq"], resent["Session-Expires"], resent["Min-SE"]) == ("2 INVITE", "3600", "3600")
    assert list_kinds(driver.send_data(build_response(resent, 422, Min_SE="3600"))) == ["ACK"]
    assert driver.take_events() == [events.SessionTerminated("422 Status")]


@pytest.mark.parametrize(
    ("refresher", "seconds_elapsed", "kind"), [("uac", 45, "UPDATE"), ("uas", 60, "BYE")]
)
def test_the_2xx_to_our_invite_selects_the_refresher(driver, refresher, seconds_elapsed, kind):
    driver.send_data(
        build_ok_response(send_invite(driver), Session_Expires=f"90;refresher={refresher}", **ALLOW_UPDATE)
    )
    assert expect_request(driver, seconds_elapsed).kind == kind


def test_a_challenged_refresh_is_resent_with_credentials(driver):
    driver.send_data(
        build_ok_response(
            send_invite(driver, DigestCredentials("me", "secret")), **PEER_REFRESHES, **ALLOW_UPDATE
        )
    )
    challenge = build_response(
        expect_request(driver, 45), 401, WWW_Authenticate='Digest realm="pbx", nonce="1"'
    )
    [update] = driver.send_data(challenge)
    assert 'username="me"' in update["Authorization"]


@given(st.lists(st.sampled_from(["0", "9", "90", "9" * 12, " ", ";", "-", "x", ";refresher=", "uac", "UAS"])))
def test_any_interval_is_refused_ignored_or_granted_within_bounds(fragments):
    driver, pbx = UserAgentDriver(), PbxDialog(PBX_ADDRESS)
    driver.establish_call(pbx)
    [final] = driver.send_data(
        pbx.build_request("UPDATE", Session_Expires="".join(fragments), Min_SE="".join(fragments[::-1]))
    )
    assert final.kind in (200, 422)
    assert all(90 <= int(value.partition(";")[0]) <= 86_400 for value in final.get_headers("Session-Expires"))
    assert driver.advance_time(2) == []
