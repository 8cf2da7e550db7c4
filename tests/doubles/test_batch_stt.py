"""The vendors' SDKs must accept the doubles' batch STT responses."""

import inspect

import httpx
import httpx2
from deepgram import DeepgramClient, DeepgramClientEnvironment
from openai import OpenAI

from hub.audio.wav import build_pcm_wav
from tests.doubles.deepgram import DeepgramServer
from tests.doubles.openai import OpenAIServer
from tests.doubles.stt_base import encode_words

WAV = build_pcm_wav(encode_words("one two"))


def test_openai_sdk_transcribes_a_file():
    with OpenAIServer() as server, httpx2.Client(trust_env=False) as http_client:
        server.recognizes_words = True
        client = OpenAI(api_key=server.key, base_url=server.url, http_client=http_client, max_retries=0)
        response = client.audio.transcriptions.create(
            file=("a.wav", WAV),
            model="whisper-1",
            response_format="verbose_json",
            timestamp_granularities=["word"],
        )
    assert [(word.word, word.start) for word in response.words] == [("one", 0), ("two", 0.3)]


def test_deepgram_sdk_transcribes_a_file():
    with DeepgramServer() as server, httpx.Client(trust_env=False) as http_client:
        urls = dict.fromkeys(inspect.signature(DeepgramClientEnvironment).parameters, server.origin)
        client = DeepgramClient(
            api_key=server.key, environment=DeepgramClientEnvironment(**urls), httpx_client=http_client
        )
        response = client.listen.v1.media.transcribe_file(request=WAV, model="nova-3", keyterm=["Acme"])
    assert response.results.channels[0].alternatives[0].transcript == "One two."
    assert server.batch_requests == [{"model": ["nova-3"], "keyterm": ["Acme"]}]
