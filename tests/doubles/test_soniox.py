"""The Soniox double must work with the vendor's SDK, and reject what the vendor rejects."""

import pytest
from soniox import SonioxClient
from soniox.types import RealtimeSTTConfig

from tests.doubles.openai_script import generate_silence
from tests.doubles.soniox import SonioxServer
from tests.doubles.stt_base import encode_words

pytestmark = pytest.mark.filterwarnings("ignore:connect.. must be used as a context manager")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with SonioxServer() as server:
        yield server


@pytest.fixture
def sdk(server):
    websocket_url = f"{server.origin.replace('http', 'ws')}/transcribe-websocket"
    with SonioxClient(
        api_key=server.key, api_base_url=f"{server.origin}/v1", websocket_base_url=websocket_url
    ) as sdk:
        yield sdk


def open_stream(sdk, model):
    audio = {"audio_format": "mulaw", "sample_rate": 8000, "num_channels": 1}
    return sdk.realtime.stt.connect(
        config=RealtimeSTTConfig(model=model, enable_endpoint_detection=True, **audio)
    )


def test_sdk_transcribes_a_stream(sdk, server):
    with open_stream(sdk, "stt-rt-v5") as stream:
        stream.keep_alive()
        stream.send_byte_chunk(encode_words("one two") + generate_silence(1) + encode_words("three"))
        stream.finalize()
        stream.finish()
        events = list(stream.receive_events())
    final = [token.text for event in events for token in event.tokens if token.is_final]
    assert ("".join(final), events[-1].finished, server.validation_errors) == (
        "one two<end> three<fin>",
        True,
        [],
    )


def test_sdk_lists_models(sdk):
    assert [model.id for model in sdk.models.list().models] == ["stt-rt-v5", "stt-async-v5"]


def test_a_batch_model_is_rejected(sdk):
    with open_stream(sdk, "stt-async-v5") as stream:
        assert [event.error_code for event in stream.receive_events()] == [400]
