"""The sample Kamailio config in isolation, between a scripted caller and two scripted nodes."""

import select
import socket
from contextlib import ExitStack

import pytest

from tests.support.fake_pbx import PbxDialog, RawSipMessage, build_response, build_sdp
from tests.support.ports import allocate_port
from tests.system.cluster import PROXY_HOST, KamailioDispatcher


class DispatcherHarness(ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.caller, *self.nodes = (
            self.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(3)
        )
        for sock in self.caller, *self.nodes:
            sock.bind(("127.0.0.1", 0))
        self.proxy = PROXY_HOST, allocate_port()
        nodes = ["{}:{}".format(*node.getsockname()) for node in self.nodes]
        self.dispatcher = KamailioDispatcher(directory, self.proxy[1], nodes)

    def send(self, method, body="", **headers):
        self.caller.sendto(
            PbxDialog(self.caller.getsockname()).build_request(method, body, **headers), self.proxy
        )

    def receive_message(self, kind):
        """Return (socket, message) for the next message of `kind`, answering OPTIONS probes meanwhile."""
        while True:
            [sock, *_], _, _ = select.select([self.caller, *self.nodes], [], [], 30)
            message = RawSipMessage(sock.recv(4096))
            if message.kind == kind:
                return sock, message
            if message.kind == "OPTIONS":
                sock.sendto(build_response(message, 200), self.proxy)


@pytest.fixture
def harness(tmp_path):
    with DispatcherHarness(tmp_path) as harness:
        harness.enter_context(harness.dispatcher)
        yield harness


def test_proxy_replaces_client_source_and_path_headers(harness):
    harness.send("REGISTER", X_AIHub_Source="sip:127.0.0.9", Path="<sip:127.0.0.9;lr>")
    _, register = harness.receive_message("REGISTER")
    assert register.get_headers("X-AIHub-Source") == [
        "sip:{}:{};transport=udp".format(*harness.caller.getsockname())
    ]
    [path] = register.get_headers("Path")
    assert path.startswith("<sip:{}:{};".format(*harness.proxy))


def test_proxy_relays_only_for_nodes(harness):
    routes = "<sip:{}:{};lr>, <sip:{}:{};lr>".format(*harness.proxy, *harness.caller.getsockname())
    harness.send("INVITE", build_sdp(), Route=routes, To="<sip:700@hub.example>;tag=made-up")
    harness.receive_message(403)
    harness.send("INVITE", build_sdp(), Route=routes)
    receiver, invite = harness.receive_message("INVITE")
    assert (receiver in harness.nodes, invite.get_headers("Route")) == (True, [])


def test_invite_fails_over_from_unresponsive_node(harness):
    harness.send("INVITE", build_sdp())
    unresponsive_node, _ = harness.receive_message("INVITE")
    receiver, invite = harness.receive_message("INVITE")
    while receiver is unresponsive_node:
        receiver, invite = harness.receive_message("INVITE")
    assert invite.get_headers("X-AIHub-Source")
