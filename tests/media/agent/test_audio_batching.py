"""Audio for a realtime provider is batched only as the node's load rises."""

import pytest

from hub.audio.g711 import FRAME_BYTES, SILENCE
from media.runtime.batching_policy import batching_policy
from tests.support.agent_engines import realtime_only
from tests.support.fake_provider import ScriptedProvider
from tests.support.provider_patches import patch_capabilities

pytestmark = realtime_only

LOUD_FRAME = b"\x10\x90" * (FRAME_BYTES // 2)


@pytest.fixture
def measure_batches(dial_agent, primary_provider, monkeypatch):
    """Return a function that sends `audio` at a load of `call_count` and lists the frames per message."""

    def measure_batches(call_count, audio):
        caller, sent = dial_agent(), []
        caller.wait(5)
        monkeypatch.setattr(batching_policy, "call_count", call_count)
        primary_provider.sessions[0].send_audio = sent.append
        caller.play_audio(audio)
        assert b"".join(sent) == audio
        return [len(message) // FRAME_BYTES for message in sent]

    return measure_batches


@pytest.mark.parametrize(("call_count", "expected_frames"), [(39, 1), (40, 2), (80, 3), (1000, 3)])
def test_a_busier_node_sends_larger_batches(measure_batches, call_count, expected_frames):
    assert measure_batches(call_count, LOUD_FRAME * 6) == [expected_frames] * (6 // expected_frames)


def test_silence_is_batched_for_longer_and_speech_flushes_the_batch(measure_batches):
    assert measure_batches(80, SILENCE * 14 + LOUD_FRAME * 4) == [10, 5, 3]


def test_silence_is_not_delayed_for_a_provider_without_speech_events(measure_batches, monkeypatch):
    patch_capabilities(monkeypatch, ScriptedProvider.realtime_class, has_speech_events=False)
    assert measure_batches(80, SILENCE * 12) == [3] * 4
