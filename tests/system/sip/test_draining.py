"""Graceful shutdown of a hub with active calls."""

import signal
import socket

import pytest
from sqlalchemy import select
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from hub.cluster import leases, node_registry, test_calls
from hub.db.engine import open_session
from hub.db.tables import CallRow
from tests.support.waiting import wait_until
from tests.system.sip import kamailio
from tests.system.sip.extension_helpers import CALLER_NUMBER, ExtensionTenant, wait_for_two_way_audio


@pytest.fixture
def start_hub_with_call(start_hub, start_baresip, set_env):
    """Return a function that starts a hub and establishes a call on its first node."""

    def start_hub_and_call(document=None, **variables):
        hub = start_hub(**{"AIHUB_DRAIN_SECONDS": 300} | variables)
        set_env(**hub.data_variables)
        tenant = ExtensionTenant(hub, start_baresip, **document or {})
        phone, caller = tenant.register_phone("201"), tenant.start_caller()
        caller.start_call(tenant.did)
        phone.answer()
        caller.expect_event("CALL_ESTABLISHED")
        return hub, tenant, phone, caller

    return start_hub_and_call


def list_call_outcomes():
    with open_session() as session:
        return [(row.outcome, row.disconnected_by) for row in session.scalars(select(CallRow))]


def test_drain_completes_active_call_and_rejects_new_calls(start_hub_with_call):
    hub, tenant, phone, caller = start_hub_with_call()
    hub.process.terminate()
    wait_until(lambda: "for 1 call to end" in hub.log)
    assert not hub.is_ready()
    wait_until(lambda: [node.draining for node in node_registry.list_running_nodes()] == [True])
    late_caller = tenant.start_caller()
    late_caller.start_call(tenant.did)
    assert late_caller.wait_for_call_end().startswith("503")
    assert (
        "finishing its calls" in hub.run_command("call", "201", "--tenant", tenant.slug, check=False).stderr
    )
    host, _, port = hub.variables["AIHUB_STREAM_BIND"].partition(":")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((host, int(port)))

    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone})
    caller.hang_up()
    assert hub.process.wait(60) == 0
    assert list_call_outcomes() == [("answered", "caller")]
    assert "Traceback" not in hub.log


def test_drain_waits_for_failed_spool_write(start_hub, start_baresip, set_env):
    hub = start_hub(AIHUB_DRAIN_SECONDS=300)
    set_env(**hub.data_variables)
    (hub.data_dir / "spool").mkdir(exist_ok=True)
    blocking_file = hub.data_dir / "spool/0"
    blocking_file.touch()
    tenant = ExtensionTenant(hub, start_baresip)
    phone, caller = tenant.register_phone("201"), tenant.start_caller()
    caller.start_call(tenant.did)
    phone.answer()
    caller.expect_event("CALL_ESTABLISHED")
    caller.hang_up()
    phone.wait_for_call_end()
    hub.process.terminate()
    wait_until(lambda: "Draining" in hub.log)
    blocking_file.unlink()
    assert hub.process.wait(60) == 0
    assert list_call_outcomes() == [("answered", "caller")]


def test_forced_stop_ingests_calls_and_preserves_registrations(start_hub_with_call):
    hub, tenant, phone, caller = start_hub_with_call()

    def stop_during_call(*signals):
        stop_count = hub.log.count("Stopping.")
        for signal_number in signals:
            hub.process.send_signal(signal_number)
            wait_until(lambda: hub.log.count("Stopping.") > stop_count)
        caller.wait_for_call_end()
        phone.wait_for_call_end()
        assert hub.process.wait(60) == 0

    def restart_and_call():
        hub.start("--no-demo", "--no-models")
        caller.start_call(tenant.did)
        phone.answer()
        caller.expect_event("CALL_ESTABLISHED")

    stop_during_call(signal.SIGINT)
    restart_and_call()
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone})
    stop_during_call(signal.SIGTERM, signal.SIGTERM)
    hub.variables["AIHUB_DRAIN_SECONDS"] = 1
    restart_and_call()
    stop_during_call(signal.SIGTERM)
    assert list_call_outcomes() == [("answered", "system")] * 3


def test_draining_node_hands_over_streams_and_registration(start_hub_with_call, kamailio_port):
    hub, tenant, phone, caller = start_hub_with_call(AIHUB_MEDIA_PROCESSES=2)
    second_node = hub.find_child("-m media 1")
    second_node.suspend()  # Makes the first node acquire the registration lease.
    pbx_account = {
        "host": f"127.0.0.1:{kamailio_port}",
        "username": "500",
        "password": kamailio.KAMAILIO_PASSWORD,
    }
    try:
        tenant.apply_config(registrations=[pbx_account | {"name": "Desk", "extension": "202"}])
        wait_until(lambda: list_registrant_nodes(tenant) == [0])
    finally:
        second_node.resume()

    draining_node = hub.find_child("-m media 0")
    draining_node.terminate()
    wait_until(lambda: list_registrant_nodes(tenant) == [1])
    assert hub.is_ready()
    url = f"ws://{hub.variables['AIHUB_STREAM_BIND']}{test_calls.TEST_CALL_PATH}none"
    for _ in range(8):  # The kernel would distribute these over both nodes if both were listening.
        with connect(url, proxy=None) as stream, pytest.raises(ConnectionClosed, match="ticket"):
            stream.recv()
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone})
    caller.hang_up()
    wait_until(lambda: not draining_node.is_running() and len(node_registry.list_running_nodes()) == 2, 60)


def list_registrant_nodes(tenant):
    [holders] = leases.read_leases([leases.build_registrant_key(tenant.slug, "Desk")])
    return [int(node.rpartition("-")[2]) for node, lease in holders.items() if "registered" in lease.value]
