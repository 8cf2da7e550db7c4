"""The Deepgram double must work with the vendor's SDK, and reject what the vendor rejects."""

import pytest
from deepgram import DeepgramClient, DeepgramClientEnvironment
from deepgram.listen.v1.types import ListenV1Metadata, ListenV1Results, ListenV1UtteranceEnd
from websockets.exceptions import ConnectionClosedError

from tests.doubles.deepgram import DeepgramServer
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import encode_words


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with DeepgramServer() as server:
        yield server


def open_stream(server, **options):
    websocket_url = server.origin.replace("http", "ws")
    environment = DeepgramClientEnvironment(
        base=server.origin, production=websocket_url, agent=websocket_url, agent_rest=server.origin
    )
    sdk = DeepgramClient(api_key=server.key, environment=environment)
    return sdk.listen.v1.connect(model="nova-3", encoding="mulaw", sample_rate=8000, **options)


def test_sdk_transcribes_a_stream(server):
    options = {
        "interim_results": "true",
        "endpointing": 300,
        "utterance_end_ms": 1000,
        "keyterm": ["a", "b c"],
    }
    with open_stream(server, **options) as stream:
        stream.send_keep_alive()
        stream.send_media(encode_words("one two") + generate_silence(1.2) + encode_words("three"))
        stream.send_finalize()
        stream.send_close_stream()
        messages = list(stream)
    assert {type(message) for message in messages} == {
        ListenV1Results,
        ListenV1UtteranceEnd,
        ListenV1Metadata,
    }
    finals = [message for message in messages if isinstance(message, ListenV1Results) and message.is_final]
    assert [message.channel.alternatives[0].transcript for message in finals] == ["one two", "three", ""]
    assert (server.streams[0].query["keyterm"], server.validation_errors) == (["a", "b c"], [])


def test_an_idle_stream_is_closed(server):
    server.idle_timeout_seconds = 0.05
    with open_stream(server) as stream, pytest.raises(ConnectionClosedError, match="1011"):
        list(stream)


@pytest.mark.parametrize("options", [{"keywords": "a"}, {"utterance_end_ms": 1000}, {"language": "de-DE"}])
def test_wrong_options_are_refused(server, options):
    with pytest.raises(Exception, match="400"), open_stream(server, **options):
        pass
    assert len(server.validation_errors) == 1
