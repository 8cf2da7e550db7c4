"""The lifecycle of a media node: rejected calls, shutdown, a crash, and startup without Redis."""

import signal
import socket
import subprocess
import sys

import pytest

from hub.cluster import node_registry
from tests.doubles.openai import ScriptedReply
from tests.support.fake_pbx import PbxDialog, RawSipMessage, build_response, build_sdp
from tests.support.waiting import wait_until
from tests.system.sip.agent_helpers import AgentTenant


class ScriptedPbx:
    def __init__(self, hub, sip, rtp):
        self._hub_address = ("127.0.0.1", hub.sip_port)
        self._sip = sip
        self.rtp = rtp

    def send(self, data):
        self._sip.sendto(data, self._hub_address)

    def receive_message(self, cseq_method):
        """Return the next request or final response in this dialog whose CSeq has `cseq_method`."""
        while True:
            message = RawSipMessage(self._sip.recv(4096))
            is_match = message["Call-ID"] == self.dialog.call_id and message["CSeq"].endswith(cseq_method)
            if is_match and message.kind not in (100, 180):
                return message

    def send_invite(self, number):
        self.dialog = PbxDialog(self._sip.getsockname(), number)
        self.send(self.dialog.build_request("INVITE", build_sdp(self.rtp.getsockname()[1])))
        final_response = self.receive_message("INVITE")
        self.send(self.dialog.build_ack(final_response))
        return final_response


@pytest.fixture
def hub(start_hub, set_env):
    hub = start_hub()
    set_env(AIHUB_DATA_DIR=hub.data_dir)
    return hub


@pytest.fixture
def pbx(hub):
    with socket.socket(type=socket.SOCK_DGRAM) as sip, socket.socket(type=socket.SOCK_DGRAM) as rtp:
        for sock in (sip, rtp):
            sock.bind(("127.0.0.1", 0))
            sock.settimeout(30)
        yield ScriptedPbx(hub, sip, rtp)


def get_active_call_counts():
    return [node.calls for node in node_registry.list_running_nodes()]


def test_node_rejects_unknown_source_recovers_from_crash_sends_bye_and_starts_without_redis(hub, pbx, openai):
    tenant = AgentTenant(hub, openai, address="192.0.2.1")
    assert pbx.send_invite(tenant.number).kind == 403
    assert "No trunk has the address 127.0.0.1" in wait_until(node_registry.list_rejected_calls)[0].reason
    assert (openai.sessions, openai.requests) == ([], [])

    tenant = AgentTenant(hub, openai, introduction="Hello.")
    openai.queue_replies(ScriptedReply("Welcome."))
    assert pbx.send_invite(tenant.number).kind == 200
    wait_until(lambda: get_active_call_counts() == [1] and '"said"' in tenant.read_spooled_events())
    hub.find_child("-m media").kill()
    interrupted_call = tenant.wait_for_agent_call()
    assert (interrupted_call["outcome_detail"], interrupted_call["transcript"]) == (
        "interrupted",
        [("agent", "Welcome.")],
    )
    wait_until(lambda: get_active_call_counts() == [0])
    pbx.send(pbx.dialog.build_request("BYE"))
    assert pbx.receive_message("BYE").kind == 481

    assert pbx.send_invite(tenant.number).kind == 200
    hub.process.send_signal(signal.SIGTERM)
    pbx.send(build_response(pbx.receive_message("BYE"), 200))
    hub.stop()

    command = [sys.executable, "-m", "media"]
    variables = hub.build_environment(AIHUB_ADVERTISED_ADDRESS="192.0.2.9")
    with subprocess.Popen(
        command, env=variables, cwd=hub.directory, stderr=subprocess.PIPE, text=True
    ) as node:
        try:
            assert any("Taking SIP calls" in line for line in node.stderr)
            assert "c=IN IP4 192.0.2.9" in pbx.send_invite(tenant.number).body
        finally:
            node.terminate()
        pbx.send(build_response(pbx.receive_message("BYE"), 200))
    assert node.returncode == 0
    assert "Traceback" not in hub.log
