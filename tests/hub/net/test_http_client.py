import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest

from hub.core.settings import get_settings
from hub.net import http_client, http_transport
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.support.gevent_subprocess import run_under_gevent
from tests.support.waiting import wait_until


class PageHandler(LoopbackHandler):
    def handle_request(self, body):
        match self.path:
            case "/cookie":
                self.send_body(self.headers.get("Cookie", "").encode(), headers={"Set-Cookie": "tenant=acme"})
            case "/compressed":
                self.send_body(b"tiny", headers={"Content-Encoding": "gzip"})
            case "/endless":
                self.start_response()
                while not self.server.stopping.wait(0.005):
                    self.write_chunk(b"x" * 100)
            case "/silent":
                self.connection.recv(1)
            case _:
                self.send_body(self.path.encode())


@pytest.fixture
def server(allow_loopback):
    with LoopbackServer(PageHandler) as server:
        yield server


def test_connection_is_kept_but_cookies_are_not(server):
    client = http_client.get_guarded_client()
    sent_cookies = [client.get(f"{server.origin}/cookie").text for _ in range(3)]
    assert sent_cookies == ["", "", ""]
    assert len(server.connections) == 1


def test_idle_connections_are_closed_without_a_further_request(server, monkeypatch):
    monkeypatch.setattr(http_transport, "KEEPALIVE_EXPIRY_SECONDS", 0)
    with httpx2.Client(transport=http_transport.PooledTransport(http_transport.LocalBackend())) as client:
        with client.stream("GET", f"{server.origin}/endless") as active_response:
            client.get(server.origin)
            http_transport.close_idle_connections()
            wait_until(lambda: server.open_connection_count == 1)
            assert next(active_response.iter_bytes())
        assert client.get(f"{server.origin}/again").text == "/again"


def test_pool_allows_more_connections_than_the_httpx_default(server):
    with ExitStack() as streams:
        for _ in range(120):
            streams.enter_context(http_client.get_guarded_client().stream("GET", server.origin))
        assert server.open_connection_count == 120


def test_connection_that_the_server_closed_is_not_used_again(server):
    http_client.get_guarded_client().get(server.origin)
    server.connections[0].shutdown(socket.SHUT_RDWR)
    wait_until(lambda: server.open_connection_count == 0)
    assert http_client.get_guarded_client().get(f"{server.origin}/again").text == "/again"


@pytest.mark.parametrize("client", ["get_guarded_client()", "get_local_client(None)"])
def test_idle_connections_add_no_greenlet_switches_to_a_request(server, client):
    code = f"""
        import sys, gevent, greenlet
        from hub.net import http_client

        client = http_client.{client}
        switches = []
        gevent.joinall([gevent.spawn(client.get, sys.argv[1]) for _ in range(40)], raise_error=True)
        greenlet.settrace(lambda *_: switches.append(1))
        client.get(sys.argv[1])
        greenlet.settrace(None)
        assert len(switches) < 20, len(switches)
        client.close()
    """
    run_under_gevent(code, server.origin)
    assert len(server.connections) > 20


@pytest.mark.parametrize(
    ("path", "max_bytes", "timeout_seconds", "error"),
    [
        ("/endless", 500, 60, httpx2.DecodingError),
        ("/endless", 10**9, 0.05, httpx2.ReadTimeout),
        ("/compressed", 500, 60, httpx2.DecodingError),
    ],
)
def test_response_size_duration_and_encoding_are_limited(server, path, max_bytes, timeout_seconds, error):
    def read_response():
        with http_client.get_guarded_client().stream("GET", server.origin + path) as response:
            http_client.limit_response(response, max_bytes=max_bytes, timeout_seconds=timeout_seconds)
            response.read()

    with pytest.raises(error):
        read_response()
    wait_until(lambda: server.open_connection_count == 0)


def test_local_client_reaches_loopback_unguarded():
    with LoopbackServer(PageHandler) as server:
        assert http_client.get_local_client(None).get(f"{server.origin}/here").text == "/here"


def test_local_client_reaches_a_unix_socket():
    path = get_settings().get_socket_path("service")
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(path))
        listener.listen()
        response = pool.submit(http_client.get_local_client(path).get, "/health")
        with listener.accept()[0] as connection:
            assert connection.recv(1000).startswith(b"GET /health ")
            connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        assert response.result().status_code == 204


def test_killed_greenlets_leave_no_connection_open_or_dirty(allow_loopback, trusted_certificate):
    with (
        LoopbackServer(PageHandler, trusted_certificate) as server,
        socket.create_server(("127.0.0.1", 0)) as silent_listener,
    ):
        code = """
            import gc, sys, gevent, psutil
            from hub.net.http_client import get_guarded_client

            origin, silent_url = sys.argv[1:]
            client = get_guarded_client()
            gc.disable()
            for url in (silent_url, f"{origin}/silent", f"{origin}/endless"):
                for seconds in (0, 0.001, 0.003, 0.01, 0.05):
                    request = gevent.spawn(client.get, url)
                    gevent.sleep(seconds)
                    request.kill()
                    assert client.get(f"{origin}/{seconds}").text == f"/{seconds}"
            gevent.sleep(0.01)
            assert len(psutil.Process().net_connections()) == 1
            client.close()
        """
        run_under_gevent(code, server.origin, f"https://localhost:{silent_listener.getsockname()[1]}")
