"""The TTS and LLM doubles must work with the vendors' SDKs."""

import groq
import openai
import pytest
from deepgram import DeepgramClient, DeepgramClientEnvironment
from google.cloud import texttospeech_v1 as tts
from google.cloud.texttospeech_v1.services.text_to_speech.transports import TextToSpeechGrpcTransport

from tests.doubles.azure_openai import AzureOpenAIServer
from tests.doubles.deepgram_tts import DeepgramTtsServer
from tests.doubles.google_speech import grpc
from tests.doubles.google_tts import GoogleTtsServer
from tests.doubles.groq import GroqServer

HELLO = {"messages": [{"role": "user", "content": "Hello."}], "stream": True}


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def test_groq_sdk_streams_a_chat():
    with GroqServer() as server, groq.Groq(api_key=server.key, base_url=server.origin, max_retries=0) as sdk:
        assert sdk.models.list().data
        *_, last = sdk.chat.completions.create(model="openai/gpt-oss-20b", **HELLO)
        assert last.x_groq.usage.prompt_tokens == 20
        server.stream_errors.append({"message": "Broken."})
        with pytest.raises(groq.APIError, match="Broken"):
            list(sdk.chat.completions.create(model="openai/gpt-oss-20b", **HELLO))


def test_azure_openai_sdk_lists_models():
    with AzureOpenAIServer() as server:
        endpoint = {"base_url": f"{server.origin}/openai/v1", "api_version": "v1"}
        with openai.AzureOpenAI(api_key=server.key, max_retries=0, **endpoint) as sdk:
            assert sdk.models.list().data


def test_deepgram_sdk_synthesizes_speech():
    with DeepgramTtsServer() as server:
        urls = dict.fromkeys(("base", "production", "agent", "agent_rest"), server.origin)
        sdk = DeepgramClient(api_key=server.key, environment=DeepgramClientEnvironment(**urls))
        [voice] = sdk.manage.v1.models.list().tts
        speech = sdk.speak.v1.audio.generate(
            text="Hello.", model=voice.canonical_name, encoding="mulaw", sample_rate=8000, container="none"
        )
        assert len(b"".join(speech)) == 960


def test_google_sdk_synthesizes_speech():
    with GoogleTtsServer() as server, grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        sdk = tts.TextToSpeechClient(transport=TextToSpeechGrpcTransport(channel=channel))
        metadata = [("x-goog-api-key", server.key)]
        assert sdk.list_voices(metadata=metadata).voices
        config = {
            "voice": {"name": "en-US-Chirp3-HD-Kore", "language_code": "en-US"},
            "streaming_audio_config": {"audio_encoding": "MULAW", "sample_rate_hertz": 8000},
        }
        requests = map(
            tts.StreamingSynthesizeRequest, [{"streaming_config": config}, {"input": {"text": "Hello."}}]
        )
        assert [
            len(response.audio_content) for response in sdk.streaming_synthesize(requests, metadata=metadata)
        ] == [960]
