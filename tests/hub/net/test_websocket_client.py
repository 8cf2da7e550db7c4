import queue
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.frames import Opcode
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.utils import accept_key

from hub.net import websocket_client
from hub.net.websocket_client import WebSocketClient
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.support.gevent_subprocess import run_under_gevent


class ServerPeer:
    """The server side of a connection, which the test drives explicitly."""

    def __init__(self, connection):
        self.connection = connection
        self.protocol = ServerProtocol(state=State.OPEN)

    def iter_frames(self):
        while data := self.connection.recv(65536):
            self.protocol.receive_data(data)
            yield from self.protocol.events_received()

    def send(self, data):
        self.connection.sendall(data)


class UpgradeHandler(LoopbackHandler):
    def handle_request(self, body):
        if self.path == "/silent":
            self.server.stopping.wait()
            return
        assert "Sec-WebSocket-Extensions" not in self.headers
        if self.path == "/immediate-close":
            key = accept_key(self.headers["Sec-WebSocket-Key"])
            head = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            head += f"Sec-WebSocket-Accept: {key}"
            self.connection.sendall(head.encode() + b"\r\n\r\n\x81\x02no\x88\x02\x03\xf0")
            return
        self.upgrade_to_websocket()
        self.server.peers.put(ServerPeer(self.connection))
        if self.path == "/hello":
            self.connection.sendall(b"\x81\x02hi")
        self.server.stopping.wait()


@pytest.fixture(params=["plain", "tls"])
def server(request, allow_loopback, trusted_certificate, monkeypatch):
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.01)
    with LoopbackServer(UpgradeHandler, trusted_certificate if request.param == "tls" else None) as server:
        server.peers = queue.Queue()
        server.url = server.origin.replace("http", "ws")
        yield server


@pytest.fixture
def client(server):
    client = WebSocketClient(server.url, {})
    yield client
    client.close()


@pytest.fixture
def peer(server, client):
    return server.peers.get()


@pytest.fixture
def reader(client):
    """Yield a future of all the messages that another thread reads."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit(lambda: list(client.iter_messages()))
        client.close()


def test_fragments_are_joined_and_pings_answered(client, peer):
    peer.send(b"\x01\x03Hel" + b"\x89\x01!" + b"\x80\x02lo" + b"\x82\x01\x00")
    messages = client.iter_messages()
    assert [next(messages), next(messages)] == [b"Hello", b"\x00"]
    pong = next(peer.iter_frames())
    assert (pong.opcode, pong.data) == (Opcode.PONG, b"!")


def test_all_available_data_is_read_in_one_tick(client, peer):
    for _ in range(20):
        peer.send(b"\x81\x02hi")
    ticks = []
    messages = client.iter_messages(lambda: ticks.append(1))
    assert [next(messages) for _ in range(20)] == [b"hi"] * 20
    assert len(ticks) < 10


def test_messages_before_the_close_frame_are_delivered(client, peer):
    peer.send(b"\x81\x03why" + b"\x88\x06\x03\xf3busy")
    messages = client.iter_messages()
    assert next(messages) == b"why"
    with pytest.raises(ConnectionError, match=r"1011 .* busy"):
        next(messages)
    client.send_text(b"too late, and harmless")


@pytest.mark.parametrize("frame", [b"\x81\x7f" + (2**32).to_bytes(8), b"\xff\x00"], ids=["huge", "broken"])
def test_bad_frame_fails_the_connection(client, peer, frame):
    peer.send(frame)
    with pytest.raises(ConnectionError):
        next(client.iter_messages())


def test_write_buffer_is_delivered_in_order_once_the_peer_reads(client, peer, reader, monkeypatch):
    monkeypatch.setattr(websocket_client, "MAX_WRITE_BUFFER_BYTES", 10**8)
    texts = [b"%05d" % index * 20_000 for index in range(120)]  # More than the kernel's socket buffers.
    for text in texts:
        client.send_text(text)
    frames = peer.iter_frames()
    assert all(next(frames).data == text for text in texts)


def test_peer_that_stops_reading_fails_the_connection_and_never_blocks_the_sender(client, peer, reader):
    for _ in range(300):
        client.send_text(b"x" * 100_000)
    with pytest.raises(TimeoutError, match="stopped reading"):
        reader.result()


def test_dead_peer_is_pinged_and_times_out(client, peer, monkeypatch):
    monkeypatch.setattr(websocket_client, "PING_INTERVAL_SECONDS", 0.03)
    with pytest.raises(TimeoutError, match="pings"):
        next(client.iter_messages())
    assert [frame.opcode for frame in peer.iter_frames()] == [Opcode.PING]


def test_close_wakes_the_reader_though_the_peer_ignores_it(client, peer, reader, monkeypatch):
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 1000)
    time.sleep(0.03)  # The reader is then most likely polling.
    client.close()
    assert reader.result() == []
    assert [frame.opcode for frame in peer.iter_frames()] == [Opcode.CLOSE]


def test_message_and_close_frame_in_the_handshake_segment_are_handled(server):
    messages = WebSocketClient(f"{server.url}/immediate-close", {}).iter_messages()
    assert next(messages) == b"no"
    with pytest.raises(ConnectionError, match="1008"):
        next(messages)


def test_handshake_times_out(server, monkeypatch):
    monkeypatch.setattr(websocket_client, "HANDSHAKE_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(TimeoutError):
        WebSocketClient(f"{server.url}/silent", {})


def test_greenlets_free_their_sockets_however_they_end(server):
    code = """
        import gc, sys, gevent.util, psutil
        from hub.net import websocket_client

        gc.disable()
        websocket_client.TICK_SECONDS = 1000
        for ending in ("close", "kill", "overflow"):
            client = websocket_client.WebSocketClient(sys.argv[1] + "/hello", {})
            messages = client.iter_messages()
            assert next(messages) == b"hi"
            reader = gevent.spawn(gevent.util.wrap_errors(TimeoutError, list), messages)
            gevent.sleep(0.01)
            if ending == "kill":
                reader.kill()
            if ending == "overflow":
                for _ in range(300):
                    client.send_text(b"x" * 100_000)
                assert isinstance(reader.get(), TimeoutError)
            client.close()
            reader.get()
        opening = gevent.spawn(websocket_client.WebSocketClient, sys.argv[1] + "/silent", {})
        gevent.sleep(0.1)
        opening.kill()
        gevent.sleep(0.01)
        assert psutil.Process().net_connections() == []
    """
    run_under_gevent(code, server.url)
