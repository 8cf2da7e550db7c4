"""IBM Watson's IAM tokens and model selection."""

import pytest

from hub.providers.ibm.auth import get_token_url
from hub.providers.ibm.provider import IbmProvider
from hub.schema.model_configs import BatchSttConfig
from tests.doubles.ibm import IbmServer
from tests.doubles.stt_base import encode_words
from tests.support.provider_helpers import call_lazily, expect_provider_error


@pytest.fixture
def server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with IbmServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def provider(server):
    return IbmProvider(server.url, {"api_key": server.key})


@pytest.fixture
def transcribe(provider):
    return lambda language="": provider.stt.transcribe_chunk(
        BatchSttConfig(provider="p", language=language), encode_words("one two")
    )


@pytest.mark.parametrize(("seconds", "tokens"), [(3600, 1), (0, 2)])
def test_the_token_is_cached_until_it_expires(server, transcribe, seconds, tokens):
    server.token_ttl_seconds = seconds
    assert (transcribe() == transcribe(), len(server.tokens)) == (True, tokens)


def test_the_model_follows_the_language(server, provider, transcribe):
    for language in ("en-GB", "en-NZ", "ar"):
        transcribe(language=language)
    assert [request["model"][0][:5] for request in server.batch_requests] == ["en-GB", "en-US", "ar-MS"]
    assert "knows only" in str(expect_provider_error(provider, call_lazily(transcribe, "pl")))


def test_the_key_goes_to_iam_only_for_ibm_cloud_instances():
    assert get_token_url("https://api.eu-gb.speech-to-text.watson.cloud.ibm.com/i").startswith(
        "https://iam.cloud.ibm.com/"
    )
    assert get_token_url("https://gateway.invalid:8/i") == "https://gateway.invalid:8/identity/token"
