"""SIP over TCP, on real sockets."""

import gevent
import pytest
from gevent import socket

from media.transports import sip
from tests.support.fake_pbx import PbxDialog, RawSipMessage


@pytest.fixture
def open_connection(sip_harness):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.socket(fileno=server.detach()) as listening_socket,
    ):
        task = gevent.spawn(sip_harness.sip_transport.accept_connections, listening_socket)
        yield lambda: sip_harness.enter_context(
            socket.create_connection(listening_socket.getsockname(), timeout=10)
        )
        task.kill()


def test_fragmented_request_and_keep_alive_are_answered_on_their_connection(open_connection):
    peer = open_connection()
    options = PbxDialog(("192.0.2.1", 5060)).build_request("OPTIONS")
    peer.sendall(options[:30])
    gevent.sleep(0.01)
    peer.sendall(options[30:])
    assert RawSipMessage(peer.recv(4096)).kind == 200
    peer.sendall(b"\r\n\r\n")
    assert peer.recv(4096) == b"\r\n"


def test_a_message_past_the_limit_closes_the_connection(open_connection):
    peer = open_connection()
    peer.sendall(b"INVITE sip:1@hub SIP/2.0\r\nContent-Length: 99999\r\n\r\n")
    assert peer.recv(4096) == b""


def test_excess_connections_are_closed_and_idle_ones_time_out(open_connection, monkeypatch):
    monkeypatch.setattr(sip, "MAX_CONNECTIONS_PER_HOST", 1)
    monkeypatch.setattr(sip, "FIRST_MESSAGE_TIMEOUT_SECONDS", 0.2)
    silent = open_connection()
    surplus = open_connection()
    assert (surplus.recv(1), silent.recv(1)) == (b"", b"")
    later = open_connection()
    later.sendall(b"\r\n\r\n")
    assert later.recv(4096) == b"\r\n"
