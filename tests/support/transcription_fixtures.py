"""Fixtures for an in-memory streaming STT provider and callback receiver, on the test's virtual clock."""

import gevent
import pytest

from tests.support.fake_provider import ScriptedProvider
from tests.support.fake_transcription import FakeCallbackReceiver, FakeSttService
from tests.support.provider_patches import patch_capabilities


@pytest.fixture
def stt_service(primary_provider, monkeypatch):
    stt_service = FakeSttService(primary_provider.speech)
    patch_capabilities(monkeypatch, ScriptedProvider.stt_class, supports_streaming=True)
    monkeypatch.setattr(
        ScriptedProvider.stt_class,
        "open_stt_stream",
        lambda self, stt_config: stt_service.open_stream(stt_config),
    )
    for module in "streaming_stt", "segmented_stt":
        monkeypatch.setattr(
            f"media.transcription.{module}.get_backoff_seconds",
            lambda error, failure_count: 0.001 if failure_count > 1 else 0,
        )
    return stt_service


@pytest.fixture(params=["provider endpointing", "local VAD", "no streaming"])
def any_stt_service(request, stt_service, monkeypatch):
    if request.param == "local VAD":
        monkeypatch.setattr(
            ScriptedProvider.stt_class, "has_endpointing", classmethod(lambda cls, stt_config: False)
        )
    patch_capabilities(
        monkeypatch, ScriptedProvider.stt_class, supports_streaming=request.param != "no streaming"
    )
    return stt_service


@pytest.fixture
def receiver(monkeypatch):
    receiver = FakeCallbackReceiver()
    sender_tasks = set()

    def connect_callback(*args):
        sender_tasks.add(gevent.getcurrent())
        return receiver.connect(*args)

    monkeypatch.setattr("hub.transcription.callback_client.connect_callback", connect_callback)
    monkeypatch.setattr("media.transcription.callback_sender.BACKOFF_SECONDS", (0.001,))
    yield receiver
    # A sender that outlives its test would reconnect to the next test's receiver.
    running_tasks = [task for task in sender_tasks if isinstance(task, gevent.Greenlet) and not task.dead]
    gevent.killall(running_tasks)
