"""The contract of batch STT, which transcribes one chunk of a recording."""

import pytest

from hub.schema.model_configs import StreamingSttConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_cases
from tests.contracts.error_contract import ErrorContract, uses_stt_stream
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import encode_words
from tests.support.provider_helpers import (
    REAL_AND_TONE_SPEECH,
    also_real,
    call_lazily,
    expect_provider_error,
    matches_sample_speech,
    only_where,
)

CASES = list_cases(ProviderCapability.STT)
SPEECH = encode_words("one two") + generate_silence(1) + encode_words("three")

only_http = only_where(lambda case: not uses_stt_stream(case))


@pytest.fixture
def server(server):
    server.recognizes_words = True
    return server


@pytest.fixture
def transcribe_chunk(case, provider):
    return lambda ulaw=SPEECH, **changes: provider.stt.transcribe_chunk(case.build_config(**changes), ulaw)


@pytest.fixture
def start_request(transcribe_chunk):
    """Wrap a chunk's single request as a stream. Only the timeout in `test_stall` can interrupt it."""
    return lambda: call_lazily(lambda: transcribe_chunk().segments[0])


class TestErrorContract(ErrorContract):
    pass


@also_real
def test_normal_speech_becomes_text(transcribe_chunk):
    assert matches_sample_speech(
        " ".join(segment.text for segment in transcribe_chunk(REAL_AND_TONE_SPEECH).segments)
    )


def test_words_have_timestamps_if_the_vendor_supports_them(provider, config, transcribe_chunk):
    parts = [
        (segment.text.lower().strip("."), round(segment.start, 2), round(segment.end, 2))
        for segment in transcribe_chunk().segments
    ]
    if provider.stt_class.has_timestamps(config):
        assert [(text, start) for text, start, _ in parts] == [("one", 0), ("two", 0.3), ("three", 1.6)]
        assert all(0.2 < end - start < 0.3 for _, start, end in parts)
    else:
        assert parts == [("one two three", 0, 1.9)]


@only_http
def test_the_model_the_language_and_the_prompt_are_sent(case, server, transcribe_chunk):
    transcribe_chunk(language="de", prompt="Acme, Zed")
    assert [part for part in case.expected_request_parts if part not in str(server.batch_requests)] == []


def test_language_is_detected_if_the_vendor_supports_it(provider, transcribe_chunk):
    assert transcribe_chunk().language == ("en" if provider.stt_class.capabilities.detects_language else "")


def test_chunk_of_the_maximum_duration_is_transcribed(provider, transcribe_chunk):
    audio = generate_silence(provider.stt_class.capabilities.max_chunk_seconds - 0.3) + encode_words("one")
    assert "one" in transcribe_chunk(audio).segments[0].text.lower()


def test_a_click_has_no_words(transcribe_chunk):
    assert transcribe_chunk(b"\x80" * 10).segments == []


@only_http
@pytest.mark.parametrize("fault", ["rate_limit", "outage"])
def test_transient_error_has_the_retry_after_delay(case, server, provider, start_request, fault):
    server.retry_after = "17"
    server.inject_fault(fault)
    expected_seconds = 0 if "retry_after" in case.unsupported else 17
    assert expect_provider_error(provider, start_request()).retry_after_seconds == expected_seconds


@only_where(lambda case: case.name in ("openai-stt", "deepgram-stt"))
def test_rejected_websocket_has_the_retry_after_delay(server, provider):
    server.retry_after = "9"
    server.inject_fault("outage")
    events = call_lazily(provider.stt.open_stt_stream, StreamingSttConfig(provider="p"))
    assert expect_provider_error(provider, events).retry_after_seconds == 9


@only_where(lambda case: case.vendor == "hosted_whisper")
def test_whisper_server_without_a_model_list_is_checked_with_audio(server, provider):
    server.inject_fault("garbage", "models")
    assert provider.check_credentials() == "Hosted Whisper took a moment of silence."
