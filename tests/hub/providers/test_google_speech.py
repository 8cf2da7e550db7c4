import json

import pytest
from google.cloud.speech_v1 import RecognitionConfig

from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.events import InterimTranscript
from hub.providers.google_speech.provider import GoogleSpeechProvider
from hub.schema.base import InvalidInputError
from hub.schema.model_configs import StreamingSttConfig, SttConfig
from tests.doubles.google_speech import GoogleSpeechServer, build_key_file, get_private_key
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import encode_words


@pytest.fixture
def server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with GoogleSpeechServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def provider(server):
    return GoogleSpeechProvider(server.url, server.credentials)


def build_saved_provider(key, url="https://speech.invalid"):
    fields = {"name": "g", "vendor": "google_speech", "scopes": ["stt"], "url": url}
    return Provider.parse(fields | {"credentials": {"api_key": key}}).encrypt_secrets(None)


def transcribe_sentences(provider, *sentences, **config_fields):
    stream = provider.stt.open_stt_stream(StreamingSttConfig(provider="p", **config_fields))
    stream.send_audio(b"".join(encode_words(sentence) + generate_silence(0.5) for sentence in sentences))
    stream.end_input()
    return list(stream.iter_events())


def test_interim_transcripts_precede_timestamped_finals(provider):
    assert transcribe_sentences(provider, "one two", "three") == [
        *(InterimTranscript("one"), InterimTranscript("one two"), FinalTranscript("one two", 0, 0.54)),
        *(InterimTranscript("three"), FinalTranscript("three", 1.1, 1.34)),
    ]


@pytest.mark.parametrize(
    ("language", "code", "model"),
    [("en", "en-US", "phone_call"), ("pl", "pl-PL", "default"), ("zh", "cmn-Hans-CN", "default")],
)
def test_an_agent_needs_no_settings(provider, server, language, code, model):
    assert provider.stt.transcribe(SttConfig(provider="p", language=language), encode_words("one")) == "one"
    assert (server.streams[0].config.language_code, server.streams[0].config.model) == (code, model)


def test_every_setting_reaches_google(provider, server):
    extra_options = {
        "speech_contexts": [{"phrases": ["Acme"], "boost": 5}],
        "alternative_language_codes": ["de-DE"],
        "adaptation": {"phrase_set_references": ["ours"]},
    }
    transcribe_sentences(provider, "one")
    settings = {"profanity_filter": True, "automatic_punctuation": False, "use_enhanced": False}
    events = transcribe_sentences(
        provider,
        "thirteen",
        language="en-GB",
        model="video",
        settings=settings,
        options=json.dumps(extra_options),
    )
    assert events[-1].text == "t***"
    required_fields = {"encoding": "MULAW", "sample_rate_hertz": 8000, "enable_word_time_offsets": True}
    assert [stream.config for stream in server.streams] == [
        RecognitionConfig(
            language_code="en-US",
            model="phone_call",
            enable_automatic_punctuation=True,
            use_enhanced=True,
            **required_fields,
        ),
        RecognitionConfig(
            language_code="en-GB", model="video", profanity_filter=True, **required_fields, **extra_options
        ),
    ]


def test_an_unknown_option_is_named(provider):
    with pytest.raises(ProviderError, match="colour"):
        transcribe_sentences(provider, options='{"colour": 1}')


def test_either_kind_of_key_passes_the_check_and_no_token_is_fetched(provider, server):
    assert provider.check_credentials().endswith("with the API key.")
    key = build_key_file(token_uri=f"{server.url}/token")
    for pasted_key in (key, key.replace("\n", "\r\n"), key.replace("\n", ""), json.loads(key)):
        assert (
            build_saved_provider(pasted_key, server.url)
            .create_client()
            .check_credentials()
            .endswith("with the service account.")
        )
    assert len(server.connections) == len(server.streams) == 5


@pytest.mark.parametrize(
    "changes", [{"type": "external_account"}, {"private_key": "none"}, {"client_email": None}, None]
)
def test_an_invalid_service_account_is_rejected_when_saved(changes):
    with pytest.raises(InvalidInputError, match=r"credentials\.api_key: Paste an API key, or the whole"):
        build_saved_provider(
            build_key_file(**changes) if changes else build_key_file().replace("\n", "")[:-40]
        )


@pytest.mark.parametrize("service_account", [False, True])
def test_an_invalid_key_is_reported_and_redacted(server, service_account):
    traced = []
    key = build_key_file(get_private_key("another")) if service_account else "AIzaWrong0123456789"
    with pytest.raises(ProviderError, match=r"refused the key.*\[hidden\]") as caught:
        build_saved_provider(key, server.url).create_client(
            lambda *entry: traced.append(entry)
        ).check_credentials()
    assert not caught.value.retryable
    assert not any(marker in f"{caught.value} {traced}" for marker in ("AIza", "eyJ", "PRIVATE"))


def test_a_corrupt_message_is_reported(provider, server):
    server.inject_fault("garbage")
    with pytest.raises(ProviderError, match="cannot be used"):
        transcribe_sentences(provider, "one")
