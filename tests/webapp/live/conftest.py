"""Fixtures for live transcription: a callback receiver and a streaming STT vendor with custom settings."""

import json
from http import HTTPStatus
from threading import Event, Thread
from typing import Literal

import pytest
from pydantic import Field
from websockets.sync.server import serve

from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.providers.base import AiProvider, ProviderInfo
from hub.providers.registry import VENDORS
from hub.providers.stt import BaseStt, SttCapabilities
from hub.schema.base import ConfigModel, ValidationIssue
from hub.schema.provider_scopes import ProviderCapability
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.live_pages import LIVE_TRANSCRIPTIONS_PATH


class CallbackReceiver:
    def __init__(self):
        self.handshakes = []
        self.messages = []
        self.close_codes = []
        self.rejects_handshake = self.disconnects_early = False

    def process_handshake(self, connection, request):
        self.handshakes.append(request.headers)
        return connection.respond(HTTPStatus.UNAUTHORIZED, "") if self.rejects_handshake else None

    def read_messages(self, connection):
        if self.disconnects_early:
            connection.recv()
        else:
            self.messages += map(json.loads, connection)
            self.close_codes.append(connection.close_code)


@pytest.fixture
def receiver(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    callback_receiver = CallbackReceiver()
    with serve(
        callback_receiver.read_messages, "127.0.0.1", 0, process_request=callback_receiver.process_handshake
    ) as server:
        callback_receiver.url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/calls"
        Thread(target=server.serve_forever).start()
        yield callback_receiver


class StreamingVendorSettings(ConfigModel):
    punctuate: bool = Field(True, title="Punctuate")
    redact: list[Literal["cards", "names"]] = Field([], title="Redact")
    vocabulary: str = Field("", title="Vocabulary")

    def iter_issues(self):
        if self.redact and self.vocabulary:
            yield ValidationIssue(("vocabulary",), "This does not go with redaction.")


class FakeSttStream:
    def __init__(self, model):
        self.model = model
        self.closed = Event()

    def send_audio(self, ulaw):
        pass

    def end_input(self):
        pass

    def close(self):
        self.closed.set()

    def iter_events(self):
        if self.model == "stuck":
            self.closed.wait()
        if self.model == "unknown":
            raise ProviderError("Streamer has no such model.")
        yield from ()


class StreamingVendorStt(BaseStt):
    capabilities = SttCapabilities(supports_streaming=True, settings_model=StreamingVendorSettings)
    streaming_models = ("quick", "careful")

    @classmethod
    def has_redaction(cls, stt_config):
        return bool(StreamingVendorSettings.parse(stt_config.settings).redact)

    def open_stt_stream(self, stt_config):
        return FakeSttStream(stt_config.model)


class StreamingVendor(AiProvider):
    info = ProviderInfo(
        key="streamer",
        label="Streamer",
        scopes=(ProviderCapability.STT, ProviderCapability.REALTIME_STT),
        default_url="https://streamer.invalid/v1",
    )
    stt_class = StreamingVendorStt


@pytest.fixture(autouse=True)
def create_stt_providers(tenant_scope, monkeypatch):
    monkeypatch.setitem(VENDORS, StreamingVendor.info.key, StreamingVendor)
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(Provider(name="Ears", vendor="streamer", scopes=["realtime_stt"]))
        transaction.save_resource(Provider(name="Batch", vendor="streamer", scopes=["stt"]))
        transaction.save_resource(Provider(name="Here", vendor="builtin", scopes=["realtime_stt"]))


@pytest.fixture
def create_live_transcription(tenant_scope, receiver):
    """Provide a function that saves a live transcription and returns the path of its page."""

    def save_configuration(**fields):
        defaults = {"name": "Assist", "provider": "Ears", "callback_url": receiver.url}
        with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
            row = transaction.save_resource(LiveTranscription.parse(defaults | fields))
        return f"{LIVE_TRANSCRIPTIONS_PATH}/{row.id}"

    return save_configuration
