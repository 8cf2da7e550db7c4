"""Requests through a trusted proxy. A scripted phone simulates the proxy by sending its headers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.settings import Address
from media.auth.attempt_sync import AuthAttemptSync
from media.sip import trusted_proxies
from media.sip.exceptions import SipMalformedMessageError, SipParseError
from media.sip.flow import Flow
from media.sip.message import parse_message
from tests.support.fake_pbx import PbxDialog, build_sdp
from tests.support.routing_harness import PASSWORD, FakeSipPhone
from tests.support.sip_harness import SipHarness

PATH = "<sip:edge.example;lr;received=sip:127.0.0.7:5062>"
two_nodes = pytest.mark.parametrize("routing_harness", [2], indirect=True)


@pytest.fixture(autouse=True)
def trust_loopback_proxy(set_env):
    set_env(AIHUB_SIP_PROXIES="127.0.0.1")


def build_source_header(host):
    return {"X_AIHub_Source": f"sip:{host}:5062;transport=tcp"}


def drain_rejections(routing_harness):
    return [(call.source, call.status) for call in routing_harness.node.rejection_log.drain_rejections()]


def test_trunk_matching_and_rejections_use_the_reported_source(routing_harness):
    routing_harness.configure_tenant(trunk={"addresses": ["127.0.0.7"]})
    assert routing_harness.pbx.dial("700", **build_source_header("127.0.0.7")).status == 200
    routing_harness.configure_tenant(trunk={"addresses": ["127.0.0.1"]})
    assert routing_harness.pbx.dial("700", **build_source_header("127.0.0.8")).status == 403
    assert drain_rejections(routing_harness) == [("127.0.0.8", 403)]


def test_source_header_from_an_untrusted_sender_is_ignored(routing_harness, set_env):
    set_env(AIHUB_SIP_PROXIES="127.0.0.2")
    routing_harness.configure_tenant(trunk={"addresses": ["127.0.0.7"]})
    assert routing_harness.pbx.dial("700", **build_source_header("127.0.0.7")).status == 403
    assert drain_rejections(routing_harness) == [("127.0.0.1", 403)]


@pytest.mark.parametrize(
    "source_header",
    ["127.0.0.7", "sip:pbx.example", "sip:127.0.0.7, sip:127.0.0.8", "sip:127.0.0.7;transport=a>b"],
)
def test_invalid_source_header_does_not_fall_back_to_the_proxy_address(routing_harness, source_header):
    routing_harness.configure_tenant()
    assert routing_harness.pbx.dial("700", X_AIHub_Source=source_header).status == 400


@given(
    st.text(max_size=30)
    | st.from_regex(r"sips?:[\[\]0-9a-f:.]{1,20}(;(self|transport)=\w*)*", fullmatch=True)
)
def test_any_source_header_is_parsed_or_rejected(source_header):
    local_address = Address("127.0.0.1", 5060)
    try:
        request = parse_message(
            PbxDialog(local_address).build_request("INVITE", X_AIHub_Source=source_header)
        )
        reported_source = trusted_proxies.parse_reported_source(request, Flow(local_address, local_address))
    except ValueError, SipMalformedMessageError, SipParseError:
        return
    assert reported_source is None or (
        0 < reported_source[0].port < 2**16 and reported_source[1] in trusted_proxies.TRANSPORTS
    )


def test_a_source_may_be_ipv6():
    local_address = Address("127.0.0.1", 5060)
    request = parse_message(
        PbxDialog(local_address).build_request("INVITE", **build_source_header("[2001:DB8::7]"))
    )
    assert trusted_proxies.parse_reported_source(request, Flow(local_address, local_address)) == (
        ("2001:db8::7", 5062),
        "TCP",
    )


def test_password_guessing_behind_the_proxy_locks_out_only_its_source(routing_harness):
    routing_harness.configure_tenant()
    desk = routing_harness.create_phone("acme-201")
    desk.password = "wrong"
    assert {desk.register(**build_source_header("127.0.0.8")).kind for _ in range(5)} == {403}
    desk.password = PASSWORD
    assert [desk.register(**build_source_header(host)).kind for host in ("127.0.0.8", "127.0.0.7")] == [
        403,
        200,
    ]


@two_nodes
def test_any_node_reaches_a_phone_by_its_path(routing_harness):
    routing_harness.configure_tenant()
    desk = routing_harness.create_phone("acme-201", node=1)
    assert desk.register(Path=PATH, **build_source_header("127.0.0.7"))["Path"] == PATH
    caller = routing_harness.pbx.dial("201")
    invite = desk.ringing_call.invite
    assert (invite.get_headers("Route"), len(invite.get_headers("Via"))) == ([PATH], 1)
    desk.node = routing_harness.nodes[0]
    assert caller.has_two_way_audio(desk.ringing_call.answer())


def test_a_path_counts_only_from_a_proxy(routing_harness):
    routing_harness.configure_tenant()
    desk = routing_harness.create_phone("acme-201")
    desk.register(Path=PATH)
    routing_harness.pbx.dial("201")
    assert desk.ringing_call.invite.get_headers("Route") == []


@two_nodes
def test_phone_unregisters_at_another_node(routing_harness):
    routing_harness.configure_tenant(desk={"voicemail": {"enabled": False}})
    desk = routing_harness.create_phone("acme-201", node=1)
    desk.register(**build_source_header("127.0.0.7"))
    desk.node = routing_harness.nodes[0]
    assert desk.register(0, Contact="*", **build_source_header("127.0.0.7")).kind == 200
    routing_harness.run_until(lambda: routing_harness.pbx.dial("201").status == 480)


def test_a_transfer_through_a_trunk_without_a_host_goes_back_by_the_proxy(routing_harness):
    routing_harness.configure_tenant(trunk={"addresses": ["127.0.0.7"], "host": ""})
    config = routing_harness.node.config_index.snapshots["acme"]
    proxy = Address("127.0.0.1", 5070)
    inbound_flow = routing_harness.node.sip_transport.build_proxied_flow(
        Flow(proxy, proxy), Address("127.0.0.7", 5062), "TCP"
    )
    dial_target = routing_harness.node.dialer.build_trunk_target(
        config, config.trunks[0], "123", inbound_flow
    )
    assert (dial_target.uri, dial_target.flow.proxy.remote) == ("sip:123@127.0.0.7:5062;transport=tcp", proxy)


@two_nodes
def test_an_attended_transfer_finds_the_other_call_on_any_node(routing_harness):
    routing_harness.configure_tenant()
    desk = routing_harness.create_phone("acme-201")
    colleague = routing_harness.create_phone("acme-202")
    for phone in desk, colleague:
        phone.register(**build_source_header("127.0.0.7"))
    caller = routing_harness.pbx.dial("201")
    desk_call = desk.ringing_call.answer()

    desk.node = colleague.node = routing_harness.nodes[1]
    consultation = desk.dial("202")
    colleague_call = colleague.ringing_call.answer()
    desk.node = routing_harness.nodes[0]
    assert desk_call.transfer("202", replacing=consultation) == 202
    assert caller.has_two_way_audio(colleague_call)


@two_nodes
def test_nodes_share_auth_attempts_but_allow_request_failover(routing_harness):
    routing_harness.configure_tenant()
    first, second = (AuthAttemptSync(node.authenticator) for node in routing_harness.nodes)

    with second.open_subscription() as subscription:
        assert subscription.parse_response()[0] == "subscribe"

        def sync_attempts():
            first.publish_attempts()
            second.receive_attempts(subscription, 20)

        desk = routing_harness.create_phone("acme-201")
        sent = []

        def record_and_send(data):
            sent.append(data)
            FakeSipPhone.send_sip(desk, data)

        desk.send_sip = record_and_send
        desk.register()
        sync_attempts()
        other_node_phone = routing_harness.create_phone(node=1)
        replayed_request = PbxDialog(("127.0.0.1", 9)).build_request(
            "REGISTER", Authorization=desk.authorization
        )
        assert "stale=true" in other_node_phone.send_request(replayed_request)["WWW-Authenticate"]
        assert other_node_phone.send_request(sent[-1].replace(b"z9hG4bK", b"z9hG4bKnext")).kind == 200

        desk.password = "wrong"
        assert {desk.register().kind for _ in range(5)} == {403}
        sync_attempts()
        assert routing_harness.create_phone("acme-201", node=1).register().kind == 403


def test_behind_nat_contact_has_the_local_address_and_sdp_the_advertised_one():
    with SipHarness(advertised_host="192.0.2.9") as sip_harness:
        sip_harness.send_sip(
            sip_harness.create_dialog().build_request(
                "INVITE", build_sdp(sip_harness.phone.port), **build_source_header("127.0.0.1")
            )
        )
        sip_harness.party.leg.answer()
        sip_harness.run(0.1)
        ok = sip_harness.read_responses()[-1]
        assert f"@{sip_harness.address}>" in ok["Contact"]
        assert "c=IN IP4 192.0.2.9" in ok.body
