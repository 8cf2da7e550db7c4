"""The callback client against a real WebSocket server that sends data back."""

import threading
from contextlib import closing, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from hub.config.live_transcription import LiveTranscription
from hub.transcription import callback_client


@pytest.fixture
def connect_receiver(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")

    def handle_connection(connection):
        with suppress(ConnectionClosed):
            handlers.pop()(connection)

    def connect_receiver(handler):
        handlers.append(handler)
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/?token=in%2Fthe-query"
        fields = {"name": "a", "provider": "p", "callback_url": url, "headers": {"X-Key": "in-a-header"}}
        return closing(
            callback_client.connect_callback(
                "acme", LiveTranscription.parse(fields).encrypt_secrets(None), "call"
            )
        )

    handlers = []
    with serve(handle_connection, "127.0.0.1", 0, close_timeout=0.1) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield connect_receiver


@pytest.mark.parametrize(
    "frame",
    [b"\x81\x00", b"\x89\x00", b"\x8a\x011", b"\x82\x7e\xff\xff" + bytes(65535)],
    ids=lambda frame: frame[:2].hex(),
)
def test_a_flood_ends_the_connection(connect_receiver, frame):
    def send_flood(connection):
        connection.recv()
        with suppress(OSError):
            connection.socket.sendall(frame * (1_000_000 // len(frame)))

    with connect_receiver(send_flood) as socket, pytest.raises(OSError, match="sends too much"):  # noqa: PT012
        socket.send_text(b"go")
        list(socket.iter_messages())


def test_a_receiver_may_answer_every_message(connect_receiver):
    def echo_messages(connection):
        for message in connection:
            connection.send(message)

    with connect_receiver(echo_messages) as socket:
        replies = socket.iter_messages()
        for _ in range(300):
            socket.send_text(b"a" * 4000)
            assert len(next(replies)) == 4000


def test_secrets_in_a_close_reason_are_redacted(connect_receiver):
    def close_with_secrets(connection):
        connection.recv()
        connection.close(
            1008, f"bad {connection.request.path} in/the-query {connection.request.headers['X-Key']}"
        )

    with connect_receiver(close_with_secrets) as socket, pytest.raises(OSError, match="1008") as caught:  # noqa: PT012
        socket.send_text(b"go")
        list(socket.iter_messages())
    assert str(caught.value).endswith("bad /?token=[hidden] [hidden] [hidden]")
