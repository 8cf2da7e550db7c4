"""TTS from Polly, Google and Deepgram, beyond the contract tests."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.audio import wav
from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.net import grpc_client
from hub.providers.aws import tts as aws_tts
from hub.providers.aws.provider import AwsProvider
from hub.providers.aws.tts import create_polly_client
from hub.providers.base import ModelCatalog
from hub.providers.deepgram.provider import DeepgramProvider
from hub.providers.google_speech.provider import GoogleSpeechProvider
from hub.providers.google_speech.tts import strip_wav_header
from hub.schema.model_configs import TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from hub.text.languages import LANGUAGES
from tests.doubles import deepgram_tts
from tests.doubles.google_tts import GoogleTtsServer
from tests.doubles.openai import SPEECH_HERTZ, measure_tone_seconds
from tests.doubles.polly import PollyServer, get_operation_model

DOUBLES = {
    AwsProvider: PollyServer,
    DeepgramProvider: deepgram_tts.DeepgramTtsServer,
    GoogleSpeechProvider: GoogleTtsServer,
}
for_all_providers = pytest.mark.parametrize("provider_class", DOUBLES)


def parametrize_provider(provider_class):
    return pytest.mark.parametrize("provider_class", [provider_class])


@pytest.fixture
def server(provider_class, set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    aws_tts._working_engines.clear()
    with DOUBLES[provider_class]() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def provider(provider_class, server):
    return provider_class(server.url, getattr(server, "credentials", {"api_key": server.key}))


def synthesize(provider, text="Hello.", **config_fields):
    return b"".join(provider.synthesize(TtsConfig(provider="p", **config_fields), text))


@pytest.mark.parametrize(
    ("provider_class", "unsupported_languages"),
    [(AwsProvider, "uk"), (GoogleSpeechProvider, ""), (DeepgramProvider, "ar zh cs hi pl pt sv tr uk")],
)
def test_each_language_is_synthesized_or_has_a_clear_error(provider, server, unsupported_languages):
    for language in LANGUAGES:
        if language in unsupported_languages.split():
            with pytest.raises(ProviderError, match=f"no usual voice for the language {language}"):
                synthesize(provider, language=language)
        else:
            assert len(synthesize(provider, language=language)) == 960


def test_suggested_voices_are_in_the_vendors_own_lists():
    assert set(AwsProvider.tts_class.voices) <= set(
        get_operation_model("SynthesizeSpeech").input_shape.members["VoiceId"].enum
    )
    assert set(DeepgramProvider.tts_class.voices) <= set(deepgram_tts.MODELS)


def test_a_locale_falls_back_to_the_voices_of_its_language():
    assert [
        AwsProvider.tts_class.list_voices(language)[0] for language in ("", "en-gb", "en-ZA", "ar-SA")
    ] == [
        "Joanna",
        "Amy",
        "Joanna",
        "Hala",
    ]
    assert GoogleSpeechProvider.tts_class.list_voices("ar-EG")[0] == "ar-XA-Chirp3-HD-Kore"


@for_all_providers
def test_long_text_is_split_into_several_requests(provider, server):
    text = " ".join(["مرحبا"] * 510)
    synthesize(provider, text)
    assert len(server.synthesized_texts) > 1
    assert " ".join(server.synthesized_texts) == text


@for_all_providers
@pytest.mark.parametrize("scopes", [["tts"], ["stt"], ["tts", "realtime_stt"]], ids="+".join)
def test_the_credential_check_exercises_the_enabled_scopes(provider, server, scopes):
    fields = {
        "name": "p",
        "vendor": provider.info.key,
        "scopes": scopes,
        "url": server.url,
        "credentials": provider.client.secrets,
    }
    result = Provider.parse(fields).encrypt_secrets(None).create_client().check_credentials()
    assert bool(server.synthesized_texts) == ("said a word" in result) == ("tts" in scopes)
    assert bool(server.streams) == ("silence" in result) == (scopes != ["tts"])


@pytest.mark.parametrize(
    ("provider_class", "voices"),
    [
        (
            AwsProvider,
            {"Hala": "Hala (Gulf Arabic, female, neural)", "Zeina": "Zeina (Arabic, female, standard)"},
        ),
        (DeepgramProvider, {"aura-2-thalia-en": "Thalia (aura-2, en-US, American)"}),
        (GoogleSpeechProvider, {"ar-XA-Wavenet-B": "ar-XA-Wavenet-B (male)"}),
    ],
)
def test_voices_are_fetched(provider, voices):
    assert (provider.list_models(ProviderCapability.TTS), provider.list_models(ProviderCapability.STT)) == (
        ModelCatalog(voices=voices),
        ModelCatalog(),
    )


@parametrize_provider(AwsProvider)
def test_polly_caches_the_engine_of_a_voice(provider, server):
    assert synthesize(provider, voice="Tiffany") == synthesize(provider, voice="Tiffany")
    assert [request["Engine"] for request in server.requests] == [
        "neural",
        "standard",
        "generative",
        "generative",
    ]


@parametrize_provider(AwsProvider)
def test_polly_does_not_replace_a_selected_engine(provider):
    with pytest.raises(ProviderError, match="Leave the model empty"):
        synthesize(provider, voice="Zeina", model="neural")


@parametrize_provider(AwsProvider)
def test_polly_receives_the_hindi_language_code_and_the_options(provider, server):
    synthesize(provider, language="hi", options='{"LexiconNames": ["shop"], "OutputFormat": "mp3"}')
    assert (server.requests[0]["LanguageCode"], server.requests[0]["LexiconNames"]) == ("hi-IN", ["shop"])


@parametrize_provider(AwsProvider)
def test_polly_names_the_permission(provider, server):
    server.inject_fault("denied")
    with pytest.raises(ProviderError, match="polly:SynthesizeSpeech"):
        synthesize(provider)


@pytest.mark.parametrize(
    ("url", "polly_url"),
    [
        (AwsProvider.info.default_url, "https://polly.us-east-1.amazonaws.com"),
        ("https://transcribestreaming.eu-west-1.amazonaws.com:8443", "https://polly.eu-west-1.amazonaws.com"),
        (
            "https://vpce-1.polly.eu-west-1.vpce.amazonaws.com",
            "https://vpce-1.polly.eu-west-1.vpce.amazonaws.com",
        ),
    ],
)
def test_polly_is_in_the_providers_region(url, polly_url):
    assert create_polly_client(AwsProvider(url, {}).client)._url == polly_url


@parametrize_provider(DeepgramProvider)
def test_deepgram_takes_a_voice_from_either_field(provider, server):
    synthesize(provider, model="aura-luna-en", options='{"speed": 1.2}')
    synthesize(provider, model="aura-2", language="de")
    assert [query["model"] for query in server.queries] == ["aura-luna-en", "aura-2-viktoria-de"]
    assert server.queries[0]["speed"] == "1.2"
    with pytest.raises(ProviderError, match="Leave the model empty"):
        synthesize(provider, model="aura-luna-en", voice="aura-2-thalia-en")


@parametrize_provider(GoogleSpeechProvider)
@pytest.mark.parametrize("config_fields", [{"voice": "ar-XA-Wavenet-B"}, {"options": '{"pitch": 2}'}])
def test_google_falls_back_to_a_unary_request_and_strips_the_header(provider, config_fields):
    [speech] = provider.synthesize(TtsConfig(provider="p", **config_fields), "x" * 50)
    assert (len(speech), measure_tone_seconds(SPEECH_HERTZ, speech)) == (8000, 1)


@parametrize_provider(GoogleSpeechProvider)
def test_google_streams_a_model_for_a_service_account(server):
    provider = GoogleSpeechProvider(server.url, server.service_account)
    synthesize(provider, model="gemini-tts", voice="Kore", language="de", options='{"speaking_rate": 1.25}')
    [(voice, audio)] = server.requests
    assert (voice.model_name, voice.language_code, audio.speaking_rate) == ("gemini-tts", "de-DE", 1.25)


@pytest.mark.parametrize("region", ["", "eu-"])
def test_google_derives_the_tts_host_from_the_provider_url(monkeypatch, region):
    def fail_connection(url, _):
        raise OSError(url)

    monkeypatch.setattr(grpc_client, "GrpcCall", fail_connection)
    with pytest.raises(ProviderError, match=f"https://{region}texttospeech.googleapis.com/google"):
        synthesize(GoogleSpeechProvider(f"https://{region}speech.googleapis.com", {"api_key": "AIza0123"}))


def test_wav_of_another_format_is_rejected():
    with pytest.raises(ValueError, match="not mu-law"):
        strip_wav_header(wav.build_pcm_wav(b"\xff" * 80))


@settings(max_examples=50, derandomize=True)
@given(st.binary(), st.binary())
def test_the_wav_header_is_stripped_and_a_corrupt_one_is_rejected(audio, garbage):
    assert strip_wav_header(wav.build_wav_header(len(audio), ulaw=True) + audio) == audio
    with pytest.raises(ValueError, match="not mu-law"):
        strip_wav_header(b"RIFF\0\0\0\0WAVE" + garbage)
