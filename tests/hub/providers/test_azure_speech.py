import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.net import websocket_client
from hub.providers.azure_speech import stt as azure_speech_stt
from hub.providers.azure_speech.client import REGIONAL_URL_PLACEHOLDER, build_base_url
from hub.providers.azure_speech.errors import AzureSpeechApiError
from hub.providers.azure_speech.provider import AzureSpeechProvider
from hub.providers.azure_speech.stt import AzureSttParser
from hub.schema.base import InvalidInputError
from hub.schema.model_configs import StreamingSttConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from hub.text.languages import LANGUAGES
from tests.doubles.azure_speech import AzureSpeechServer, build_azure_credentials
from tests.doubles.openai_script import generate_silence
from tests.doubles.stt_base import WORDS, encode_words
from tests.hub.providers.stt_driver import (
    get_invalid_field_paths,
    get_nonempty_finals,
    parse_messages,
    run_stt_stream,
)
from tests.support.waiting import wait_until

INVALID_REGIONS = [
    "example.com/",
    "example.com#",
    "a@example.com?",
    "west.europe",
    "westus:1",
    "westus\n",
    "a2" * 16,
]


@pytest.fixture
def server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with AzureSpeechServer() as server:
        yield server


@pytest.fixture
def provider(server):
    return AzureSpeechProvider(server.url, build_azure_credentials(server.key))


def synthesize(provider, text="Hello", **config_fields):
    return b"".join(provider.synthesize(TtsConfig(provider="p", **config_fields), text))


@pytest.mark.parametrize(
    ("url", "region", "base_url"),
    [
        (REGIONAL_URL_PLACEHOLDER, "West Europe", "https://westeurope.tts.speech.microsoft.com"),
        (REGIONAL_URL_PLACEHOLDER, "chinanorth3", "https://chinanorth3.tts.speech.azure.cn"),
        (REGIONAL_URL_PLACEHOLDER, "usgovvirginia", "https://usgovvirginia.tts.speech.azure.us"),
        (
            "https://eastus2.api.cognitive.microsoft.com",
            "eastus2",
            "https://eastus2.tts.speech.microsoft.com",
        ),
        (
            "https://acme.cognitiveservices.azure.com",
            "eastus",
            "https://acme.cognitiveservices.azure.com/tts",
        ),
        ("https://example.com/azure", "eastus", "https://example.com/azure"),
    ],
)
def test_base_url_follows_the_region_and_url(url, region, base_url):
    assert build_base_url("tts", url, region) == base_url


def test_a_url_of_another_region_is_rejected():
    with pytest.raises(ProviderError, match="another region"):
        build_base_url("stt", "https://eastus.api.cognitive.microsoft.com", "westeurope")


@pytest.mark.parametrize("region", INVALID_REGIONS)
def test_an_invalid_region_raises_without_being_quoted(region):
    with pytest.raises(ProviderError, match="such as westeurope") as caught:
        build_base_url("stt", REGIONAL_URL_PLACEHOLDER, region)
    assert region not in str(caught.value)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(["", "westus", "china"]), st.text("ab2./:@#?\\%。 \n", max_size=6))
def test_any_region_gives_a_microsoft_host_or_an_error(prefix, suffix):
    with suppress(ProviderError):
        base_url = build_base_url("stt", REGIONAL_URL_PLACEHOLDER, prefix + suffix)
        assert re.fullmatch(r"https://[a-z0-9]+\.stt\.speech\.(microsoft\.com|azure\.cn)", base_url)


def test_a_wrong_region_is_not_saved():
    credentials = {"api_key": "key", "region": "example.com/"}
    provider = Provider(
        name="azure", vendor="azure_speech", scopes=[ProviderCapability.TTS], credentials=credentials
    )
    with pytest.raises(InvalidInputError, match=r"credentials\.region: Enter the region"):
        provider.encrypt_secrets(None)


def test_each_setting_reaches_the_vendor(provider, server):
    stt_settings = {"terms": ["Acme"], "pause_ms": 900, "profanity": "masked"}
    run_stt_stream(
        provider, encode_words("one"), language="pl", settings=stt_settings, options='{"storeAudio": false}'
    )
    query = {"language": "pl-PL", "profanity": "masked", "storeAudio": "false", "format": "simple"}
    assert server.streams[0].query == query | {"segmentationSilenceTimeoutMs": "900"}
    [context] = server.streams[0].contexts.values()
    assert context["dgi"]["groups"] == [{"type": "Generic", "items": [{"text": "Acme"}]}]
    assert context["phraseDetection"]["conversation"]["segmentation"]["segmentationSilenceTimeoutMs"] == 900


def test_a_model_is_a_custom_endpoint(provider, server):
    run_stt_stream(provider, encode_words("one"), model="ears&x=1")
    synthesize(provider, model="mouth&x=1", voice="AcmeNeural")
    assert (server.queries[0]["cid"], server.queries[1]) == ("ears&x=1", {"deploymentId": "mouth&x=1"})


def test_a_language_needs_its_country(provider):
    assert get_invalid_field_paths(AzureSpeechProvider, language="da") == [("language",)]
    with pytest.raises(ProviderError, match="Check the language") as caught:
        run_stt_stream(provider, encode_words("one"), language="da")
    assert not caught.value.retryable


def test_server_ended_turns_neither_lose_nor_duplicate_text(provider, server):
    server.turn_seconds = 2.5
    lines = [" ".join(WORDS[index : index + 4]) for index in range(0, 20, 4)]
    sentences = get_nonempty_finals(
        run_stt_stream(provider, b"".join(encode_words(line) + generate_silence(0.8) for line in lines))
    )
    assert [sentence.text for sentence in sentences] == lines
    assert [sentence.start for sentence in sentences] == pytest.approx([0, 2, 4, 6, 8], abs=0.03)
    assert len(server.streams) == 1
    assert len(server.streams[0].contexts) > 3
    assert server.validation_errors == []


def test_a_turn_that_ends_without_its_text_is_a_failure(provider, server):
    server.turn_seconds = 0.5
    with pytest.raises(ProviderError, match="stopped listening") as caught:
        run_stt_stream(provider, encode_words("one two three"))
    assert caught.value.retryable


def test_keep_alive_silence_does_not_shift_timestamps(provider, server, monkeypatch):
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.01)
    monkeypatch.setattr(azure_speech_stt, "KEEP_ALIVE_SECONDS", 0.01)
    with (
        ThreadPoolExecutor(1) as pool,
        closing(provider.stt.open_stt_stream(StreamingSttConfig(provider="p"))) as stream,
    ):
        events = pool.submit(list, stream.iter_events())
        wait_until(lambda: len(server.streams[0].audio) >= 800)
        stream.send_audio(generate_silence(0.2) + encode_words("one") + generate_silence(0.6))
        stream.end_input()
        [sentence] = get_nonempty_finals(events.result(5))
    assert (sentence.start, sentence.end) == pytest.approx((0.2, 0.44), abs=0.001)


@pytest.mark.parametrize(
    ("status", "retryable"), [("TooManyRequests", True), ("Error", True), ("Forbidden", False)]
)
def test_a_phrase_with_an_error_status_raises(status, retryable):
    with pytest.raises(AzureSpeechApiError) as caught:
        parse_messages(AzureSttParser(), {"type": "speech.phrase", "RecognitionStatus": status})
    assert caught.value.get_mapping().retryable is retryable


@pytest.mark.parametrize("language", [*LANGUAGES, "en-GB", "ar-EG"])
def test_each_language_has_a_default_voice(language):
    assert AzureSpeechProvider.resolve_voice(TtsConfig(provider="p", language=language)).startswith(
        f"{language}-"
    )


def test_markup_in_the_text_and_voice_is_escaped(provider, server):
    text, voice = 'مرحبا <audio src="x"/> & co', 'a"><break/>'
    assert synthesize(provider, text, voice=voice, language="ar", options='{"rate": "+10%"}')
    [voice_element] = server.ssml_documents[0]
    assert (server.synthesized_texts, voice_element.get("name"), voice_element[0].attrib) == (
        [text],
        voice,
        {"rate": "+10%"},
    )


@pytest.mark.parametrize(
    ("config_fields", "message"),
    [({"options": '{"speed": 2}'}, "rate, pitch"), ({"language": "da"}, "Choose a voice")],
)
def test_an_invalid_tts_config_fails_before_connecting(provider, server, config_fields, message):
    with pytest.raises(ProviderError, match=message):
        synthesize(provider, **config_fields)
    assert server.connections == []


def test_no_speech_is_a_failure(provider, server):
    server.inject_fault("empty")
    with pytest.raises(ProviderError, match="sent no speech"):
        synthesize(provider)


def test_voices_are_fetched(provider):
    catalog = provider.list_models(ProviderCapability.TTS)
    assert list(catalog.voices) == ["ar-SA-HamedNeural", "en-US-AvaNeural"]
    assert catalog.voices["ar-SA-HamedNeural"] == "Hamed: Arabic (Saudi Arabia), male"
    assert catalog.languages == ["ar-SA", "en-US"]
