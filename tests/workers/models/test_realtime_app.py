"""The model server for live calls, with its real models."""

import io
import json
import wave
from contextlib import ExitStack

import numpy as np
import openai
import pytest
from werkzeug.exceptions import TooManyRequests

from hub.audio import g711, wav
from hub.core.errors import ProviderError
from hub.providers.builtin.client import are_models_ready
from hub.providers.builtin.models import EMBEDDING_MODEL, MODELS
from hub.providers.builtin.provider import BuiltinProvider
from hub.providers.embeddings import EMBEDDING_BATCH_SIZE
from hub.schema.model_configs import SttConfig, TtsConfig
from workers.models import concurrency_limit

STT_CONFIG = SttConfig(provider="local")


@pytest.mark.parametrize("voice", BuiltinProvider.tts_class.voices)
def test_stt_recognizes_tts_output(models, voice):
    config = TtsConfig(provider="local", voice=voice)
    ulaw = b"".join(models.synthesize(config, "We are open in the morning, and closed in the evening."))
    transcript = models.stt.transcribe(STT_CONFIG, ulaw).lower()
    assert "morning" in transcript
    assert "evening" in transcript


def test_tts_is_deterministic(models):
    first, second = (
        b"".join(models.synthesize(TtsConfig(provider="local"), text))
        for text in ("It is 7.", "It is seven.")
    )
    assert first == second


def test_a_prompt_resolves_homophones(models):
    ulaw = b"".join(models.synthesize(TtsConfig(provider="local"), "The next word is flower."))
    for word in ("flower", "flour"):
        config = SttConfig(provider="local", options=json.dumps({"prompt": word}))
        assert word in models.stt.transcribe(config, ulaw).lower()


def test_stt_recognizes_a_quiet_single_word(models):
    samples = g711.decode(b"".join(models.synthesize(TtsConfig(provider="local"), "Seven.")))
    assert models.stt.transcribe(STT_CONFIG, g711.encode(samples // 10))


def test_noise_causes_no_hallucination_even_with_a_prompt(models):
    noise = np.random.default_rng(0).normal(0, 1000, 8000).astype(np.int16)
    config = SttConfig(provider="local", options='{"prompt": "bike, goodbye"}')
    assert models.stt.transcribe(config, g711.encode(noise)) == ""


@pytest.mark.parametrize("seconds", [0, 0.01, 3])
def test_silence_causes_no_hallucination(models, seconds):
    assert models.stt.transcribe(STT_CONFIG, g711.encode(np.zeros(int(seconds * 8000), np.int16))) == ""


def test_embeddings_are_comparable_across_batches(models):
    vectors = models.embeddings.embed_texts(
        EMBEDDING_MODEL, ["a bicycle", *["income tax"] * EMBEDDING_BATCH_SIZE, "a bike"]
    )
    assert vectors.shape == (EMBEDDING_BATCH_SIZE + 2, 384)
    assert vectors[0] @ vectors[-1] > 0.8 > 0.3 > vectors[0] @ vectors[1]


def test_the_openai_sdk_can_use_the_server(models):
    client = openai.OpenAI(
        api_key="none", base_url="http://models/v1", http_client=models.client.get_http_client()
    )
    assert [model.id for model in client.models.list()] == list(MODELS)
    reply = client.chat.completions.create(model="retrieval", messages=[{"role": "user", "content": "Hi"}])
    assert "AI assistant" in reply.choices[0].message.content
    speech = client.audio.speech.create(model="piper", voice="john", input="Hello.", response_format="wav")
    with wave.open(io.BytesIO(speech.content)) as file:
        assert 0.2 < file.getnframes() / file.getframerate() < 3


@pytest.mark.parametrize(
    ("path", "content", "status", "expected_message"),
    [
        ("audio/speech", {"json": {"input": "Hi", "voice": "marin"}}, 400, "Choose ljspeech or john"),
        ("audio/speech", {"json": {"input": "Hi", "model": "tts-1"}}, 404, "Use piper"),
        ("audio/speech", {"json": {"input": "a" * 5000}}, 400, "4096"),
        ("audio/transcriptions", {"data": {"model": ""}}, 400, "named file"),
        ("audio/transcriptions", {"files": {"file": b"#EXTM3U\nother.wav"}}, 400, "not audio"),
        (
            "audio/transcriptions",
            {"files": {"file": wav.build_pcm_wav(bytes(121 * 8000))}},
            400,
            "120 seconds",
        ),
        ("embeddings", {"json": {"input": ["a"] * 65}}, 400, "64"),
        ("chat/completions", {"json": {"messages": []}}, 400, "messages"),
        ("chat/completions", {"json": []}, 400, "The request"),
    ],
)
def test_invalid_requests_are_rejected_with_a_hint(models, path, content, status, expected_message):
    response = models.client.get_http_client().post(f"/v1/{path}", **content)
    assert response.status_code == status
    assert expected_message in response.json()["error"]["message"]


def test_a_full_limiter_rejects_immediately_and_recovers(monkeypatch):
    monkeypatch.setattr(concurrency_limit, "MAX_PENDING_REQUESTS", 1)
    limiter = concurrency_limit.InferenceLimiter("speech")
    with ExitStack() as slots:
        slots.enter_context(limiter.acquire_slot())
        with pytest.raises(TooManyRequests, match="busy"):
            slots.enter_context(limiter.acquire_slot())
    with limiter.acquire_slot():
        pass


def test_the_error_explains_why_the_server_is_unavailable(set_env):
    provider = BuiltinProvider(BuiltinProvider.info.default_url, {})
    with pytest.raises(ProviderError, match="without --no-models"):
        provider.check_credentials()
    set_env(AIHUB_RUNS_MODELS=1)
    assert not are_models_ready()
    with pytest.raises(ProviderError, match="starting"):
        provider.check_credentials()
