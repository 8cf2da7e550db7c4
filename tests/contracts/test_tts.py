"""The contract of TTS."""

import pytest

from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_cases
from tests.contracts.error_contract import (
    ErrorContract,
    assert_cancel_closes_connection,
    assert_trace_is_loggable,
)
from tests.doubles.openai import SPEECH_HERTZ, measure_tone_seconds
from tests.support.provider_helpers import also_real, expect_provider_error, only_where, uses_openai_protocol

CASES = list_cases(ProviderCapability.TTS)
SENTENCE = "We open at nine and we close at five each weekday."  # A double synthesizes 1 s of audio for it.


@pytest.fixture
def start_request(provider, config):
    return lambda: provider.synthesize(config, SENTENCE)


class TestErrorContract(ErrorContract):
    pass


@also_real
def test_normal_speech_streams_and_has_a_plausible_duration(start_request):
    chunks = list(start_request())
    assert len(chunks) > 1
    assert 1 <= len(b"".join(chunks)) / 8000 < 8


def test_normal_speech_is_complete(start_request, server):
    speech = b"".join(start_request())
    assert (len(speech), measure_tone_seconds(SPEECH_HERTZ, speech)) == (8000, 1)
    assert server.synthesized_texts == [SENTENCE]


@only_where(uses_openai_protocol)
def test_empty_speech_is_a_failure(start_request, provider, server):
    server.seconds_per_character = 0
    assert "sent no speech" in str(expect_provider_error(provider, start_request()))


@also_real
def test_interruption_does_not_affect_the_next_request(start_request):
    speech = start_request()
    assert next(speech)
    speech.close()
    assert len(b"".join(start_request())) >= 8000


def test_interruption_closes_the_connection(server, start_request):
    assert_cancel_closes_connection(server, start_request)


def test_trace_has_both_directions_and_no_audio_or_key(start_request, server, trace_entries):
    list(start_request())
    assert_trace_is_loggable(trace_entries, server.key)
