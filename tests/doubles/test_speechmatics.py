"""The Speechmatics double must work with the vendor's SDK, and reject what the vendor rejects."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from speechmatics import rt

from tests.doubles.openai_script import generate_silence
from tests.doubles.speechmatics import SpeechmaticsServer
from tests.doubles.stt_base import encode_words


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with SpeechmaticsServer() as server:
        # The SDK resets its sequence number to that of each acknowledgement that it receives.
        server.requires_exact_seq_no = False
        yield server


def transcribe_audio(server, audio, **config):
    finals = []

    async def stream_audio():
        async with rt.AsyncClient(api_key=server.key, url=server.url.replace("http", "ws")) as client:
            client.on(rt.ServerMessageType.ADD_TRANSCRIPT, finals.append)
            await client.transcribe(
                io.BytesIO(audio),
                transcription_config=rt.TranscriptionConfig(**config),
                audio_format=rt.AudioFormat(rt.AudioEncoding.MULAW, 8000),
            )

    with ThreadPoolExecutor(1) as pool:  # Playwright may have an event loop running in this thread.
        pool.submit(asyncio.run, stream_audio()).result()
    return "".join(rt.TranscriptResult.from_message(message).metadata.transcript for message in finals)


def test_sdk_transcribes_a_stream(server):
    audio = encode_words("one two") + generate_silence(1) + encode_words("three")
    assert transcribe_audio(server, audio, enable_partials=True, max_delay=1) == "one two three "
    assert server.validation_errors == []


@pytest.mark.parametrize("config", [{"language": "zh"}, {"max_delay": 0.1}])
def test_wrong_options_are_refused(server, config):
    with pytest.raises(rt.TranscriptionError):
        transcribe_audio(server, encode_words("one"), **config)
    assert len(server.validation_errors) == 1
