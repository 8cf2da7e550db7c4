"""The contract of the non-streaming OpenAI requests: the credential check and an utterance's STT."""

import pytest

from hub.schema.model_configs import SttConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_cases
from tests.contracts.error_contract import ErrorContract, assert_trace_is_loggable
from tests.doubles.openai import generate_tone
from tests.support.provider_helpers import call_lazily

CASES = [
    case for case in list_cases(ProviderCapability.TEXT) if case.vendor in ("openai", "openai_compatible")
]


def transcribe(provider):
    return provider.stt.transcribe(SttConfig(provider="p", model="ears"), generate_tone(300, 1))


@pytest.fixture(params=["check", "utterance"])
def start_request(request, provider):
    return lambda: (
        call_lazily(provider.check_credentials)
        if request.param == "check"
        else call_lazily(transcribe, provider)
    )


class TestErrorContract(ErrorContract):
    pass


def test_normal_check_counts_the_models(provider):
    assert provider.check_credentials() == f"{provider.info.label} answered, and offers 3 models."


def test_normal_utterance(provider, server):
    server.queue_transcripts(" مرحبا ")
    assert transcribe(provider) == "مرحبا"
    [request] = server.get_requests("audio/transcriptions")
    assert (request["model"], len(request["file"])) == ("ears", 44 + 16_000)


def test_trace_has_both_directions_and_no_audio_or_key(provider, server, trace_entries):
    server.queue_transcripts(server.key)
    transcribe(provider)
    assert_trace_is_loggable(trace_entries, server.key)
