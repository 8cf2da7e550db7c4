"""The SSRF guard and TLS verification, through both the HTTP and the WebSocket client."""

import socket

import pytest

from hub.net import http_client, ssrf
from hub.net.connect import UnreachableError
from hub.net.websocket_client import HandshakeRejectedError, WebSocketClient
from tests.doubles.http_server import LoopbackHandler, LoopbackServer, create_certificate


class RedirectHandler(LoopbackHandler):
    def handle_request(self, body):
        self.send_body(status=307, headers={"Location": f"{self.server.origin}/elsewhere"})
        self.server.requests.append((self.headers["Host"], self.path))


def create_redirect_server(certificate=None):
    server = LoopbackServer(RedirectHandler, certificate)
    server.requests = []
    return server


def get_http_status(url):
    return http_client.get_guarded_client().get(url).status_code


def get_upgrade_status(url):
    with pytest.raises(HandshakeRejectedError) as caught:
        WebSocketClient(url.replace("http", "ws", 1), {})
    return caught.value.status


@pytest.fixture(params=[get_http_status, get_upgrade_status])
def get_status(request):
    return request.param


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_private_address_gets_no_connection(get_status, scheme, host):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with pytest.raises(UnreachableError, match="not a public address") as caught:
            get_status(f"{scheme}://{host}:{listener.getsockname()[1]}/")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert not caught.value.retryable


def test_redirect_is_not_followed(get_status, allow_loopback):
    with create_redirect_server() as server:
        assert get_status(server.origin) == 307
    assert server.requests == [(f"127.0.0.1:{server.port}", "/")]


def test_proxy_variables_are_ignored(get_status, allow_loopback, set_env):
    with create_redirect_server() as server, create_redirect_server() as proxy:
        set_env(http_proxy=proxy.origin, all_proxy=proxy.origin, no_proxy="", NO_PROXY="")
        http_client.get_guarded_client.cache_clear()
        assert get_status(server.origin) == 307
    assert proxy.connections == []


@pytest.mark.parametrize("tls", [False, True])
def test_only_addresses_from_the_ssrf_guard_are_tried(get_status, trusted_certificate, monkeypatch, tls):
    lookups = []

    def resolve_to_loopback(host, port, *, tls):
        lookups.append((host, tls))
        return ["127.0.0.1"]

    monkeypatch.setattr(ssrf, "resolve_allowed_addresses", resolve_to_loopback)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("the host was resolved twice"))
    with create_redirect_server(trusted_certificate if tls else None) as server:
        assert get_status(f"{'https' if tls else 'http'}://localhost:{server.port}") == 307
    assert lookups == [("localhost", tls)]
    assert server.requests == [(f"localhost:{server.port}", "/")]


def test_next_address_is_tried_when_one_is_down(get_status, monkeypatch):
    monkeypatch.setattr(ssrf, "resolve_allowed_addresses", lambda *_, **__: ["127.0.0.2", "127.0.0.1"])
    with create_redirect_server() as server, socket.socket() as closed_port:
        closed_port.bind(("127.0.0.2", server.port))
        assert get_status(server.origin) == 307


def test_certificate_must_be_for_the_name(get_status, allow_loopback, trusted_certificate):
    with (
        create_redirect_server(trusted_certificate) as server,
        pytest.raises(UnreachableError, match=r"not trusted .*mismatch"),
    ):
        get_status(f"https://127.0.0.1:{server.port}")
    assert server.requests == []


def test_certificate_must_be_trusted(get_status, allow_loopback, tmp_path):
    with (
        create_redirect_server(create_certificate(tmp_path)) as server,
        pytest.raises(UnreachableError, match="not trusted") as caught,
    ):
        get_status(server.origin)
    assert not caught.value.retryable


@pytest.mark.parametrize(("code", "retryable"), [(socket.EAI_NONAME, False), (socket.EAI_AGAIN, True)])
def test_dns_failure_is_retryable_only_if_temporary(get_status, monkeypatch, code, retryable):
    def fail_lookup(*_, **__):
        raise socket.gaierror(code, "no")

    monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)
    with pytest.raises(UnreachableError, match=r"vendor\.invalid was not found") as caught:
        get_status("https://vendor.invalid")
    assert caught.value.retryable is retryable
