import gc

import psutil
import pytest

from hub.providers.builtin.provider import BuiltinProvider
from media.call.config_index import derive_contact_user
from tests.support.fake_pbx import build_response, build_sdp, list_kinds
from tests.support.media_config import build_media_config
from tests.support.provider_patches import patch_provider_info
from tests.support.sip_harness import RTP_PORTS, SipHarness


def send_invite(harness, number="700"):
    """Send an INVITE in a new dialog, and return the status codes of its responses."""
    return list_kinds(harness.send_sip(harness.create_dialog(number).build_request("INVITE", build_sdp())))


def test_an_unknown_source_gets_one_403_and_the_admin_gets_the_reason(sip_harness):
    sip_harness.config_index.put_snapshot(build_media_config(addresses=["192.0.2.1"]))
    assert send_invite(sip_harness) == [403]
    sip_harness.run(5)
    assert (sip_harness.read_responses(), sip_harness.parties) == ([], [])
    [rejection] = sip_harness.rejection_log.drain_rejections()
    assert (rejection.source, rejection.caller, rejection.callee) == ("127.0.0.1", "+15550100123", "700")
    assert "No trunk has the address 127.0.0.1" in rejection.reason


@pytest.mark.parametrize(
    ("body", "headers", "status", "expected_headers"),
    [
        (build_sdp(formats="18"), {}, 488, {}),
        ("Hello", {"Content_Type": "text/plain"}, 415, {"Accept": "application/sdp"}),
        (build_sdp(), {"Require": "100rel"}, 420, {"Unsupported": "100rel"}),
    ],
    ids=["codec", "body", "extension"],
)
def test_invalid_invite_is_rejected_and_logged_before_a_call_is_created(
    sip_harness, body, headers, status, expected_headers
):
    [rejection] = sip_harness.send_sip(sip_harness.create_dialog().build_request("INVITE", body, **headers))
    assert (rejection.kind, {name: rejection[name] for name in expected_headers}) == (
        status,
        expected_headers,
    )
    assert sip_harness.parties == []
    assert sip_harness.rejection_log.drain_rejections()[0].tenant == "acme"


def test_a_full_node_refuses_with_503_until_a_call_ends(sip_harness, set_env):
    set_env(AIHUB_CALLS_PER_NODE=1)
    sip_harness.connect_call()
    first_dialog = sip_harness.dialog
    assert send_invite(sip_harness) == [503]
    sip_harness.send_sip(first_dialog.build_request("BYE"))
    assert sip_harness.connect_call().kind == 200


def test_vendor_limit_is_divided_among_nodes_and_does_not_affect_other_vendors(
    sip_harness, set_env, monkeypatch
):
    set_env(AIHUB_MEDIA_PROCESSES=2)
    patch_provider_info(monkeypatch, BuiltinProvider, max_concurrent_calls=4)
    sip_harness.config_index.put_snapshot(
        build_media_config("local", number="800", vendor=BuiltinProvider.info.key)
    )
    numbers = "700", "800", "800", "800", "700"
    statuses = [send_invite(sip_harness, number)[-1] for number in numbers]
    assert statuses == [180, 180, 180, 503, 180]
    assert "provider is full" in sip_harness.rejection_log.drain_rejections()[0].reason


def test_rtp_port_in_use_is_skipped_and_exhaustion_rejects_the_call(sip_harness):
    with SipHarness(rtp_ports=[sip_harness.phone.port]) as other:
        assert send_invite(other) == [503]
        other.port_pool.free_ports.extend(RTP_PORTS)
        assert other.connect_call().rtp_port in RTP_PORTS


def test_shutdown_sends_bye_and_rejects_new_calls(sip_harness):
    sip_harness.connect_call()
    sip_harness.active_calls.stop_all_calls("Stopped.")
    assert send_invite(sip_harness) == [503]
    assert (list_kinds(sip_harness.requests), sip_harness.is_idle) == (["BYE"], False)
    sip_harness.send_sip(build_response(sip_harness.requests[0], 200))
    assert sip_harness.is_idle


def test_an_error_in_one_call_ends_that_call_alone(sip_harness):
    sip_harness.connect_call()
    sip_harness.connect_call()
    healthy, broken = sip_harness.parties
    broken.get_next_frame = lambda: 1 / 0
    sip_harness.run(0.02)
    sip_harness.run(0.2)
    assert healthy.hangup_cause is None
    assert broken.hangup_cause[0] == "system"
    assert list_kinds(sip_harness.requests) == ["BYE"]
    assert len(sip_harness.phone.received_packets) == 10


def test_rejected_cancelled_and_timed_out_calls_leak_no_resources(sip_harness, set_env):
    set_env(AIHUB_CALLS_PER_NODE=90)
    sip_harness.run(0.02)
    gc.collect()  # Otherwise the sockets of earlier tests may close during this one.
    descriptors = psutil.Process().num_fds()
    sip_harness.probe_status = None
    for _ in range(90):
        send_invite(sip_harness)
        assert list_kinds(sip_harness.send_sip(sip_harness.dialog.build_cancel())) == [200, 487]
    for _ in range(90):
        sip_harness.connect_call(attributes="a=inactive")
    for _ in range(90):
        assert send_invite(sip_harness) == [503]
    assert psutil.Process().num_fds() == descriptors + 2 * 90
    sip_harness.run(100)
    transactions = sip_harness.user_agent.transactions
    assert sip_harness.is_idle
    assert (transactions.server_transactions, transactions.client_transactions) == ({}, {})
    assert sorted(sip_harness.port_pool.free_ports) == list(RTP_PORTS)
    assert psutil.Process().num_fds() == descriptors


def test_callee_of_an_invite_to_the_registered_contact_is_the_registration_username(sip_harness):
    config = build_media_config(
        registrations=[{"name": "pbx", "host": "127.0.0.1", "username": "77", "agent": "desk"}]
    )
    sip_harness.config_index.put_snapshot(config)
    send_invite(sip_harness, derive_contact_user("acme", config.registrations[0]))
    assert sip_harness.party.leg.callee == "77"
