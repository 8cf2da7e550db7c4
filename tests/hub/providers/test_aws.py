"""AWS Transcribe and Comprehend, beyond the contract suites."""

import pytest

from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.net.connect import UnreachableError
from hub.providers.aws import sentiment
from hub.providers.aws.provider import AwsProvider
from hub.providers.aws.stt import format_labeled_transcript
from hub.providers.common import websocket_stt
from hub.providers.events import InterimTranscript
from hub.schema.model_configs import StreamingSttConfig, SttConfig
from tests.doubles.aws import AwsServer
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import encode_words

EU_WEST_1_URL = "https://vpce-1.transcribestreaming.eu-west-1.vpce.amazonaws.com:8443"


@pytest.fixture
def aws(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with AwsServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def trace_entries():
    return []


@pytest.fixture
def provider(aws, trace_entries):
    return AwsProvider(aws.url, aws.credentials, lambda *entry: trace_entries.append(entry))


def build_config(language="en", model="", options="", **settings):
    return StreamingSttConfig(
        provider="p", language=language, model=model, options=options, settings=settings
    )


def transcribe_sentences(provider, *sentences, **settings):
    stream = provider.stt.open_stt_stream(build_config(**settings))
    stream.send_audio(b"".join(encode_words(sentence) + generate_silence(0.5) for sentence in sentences))
    stream.end_input()
    return list(stream.iter_events())


def get_texts_and_sentiments(events):
    return [(event.text, event.sentiment) for event in events if isinstance(event, FinalTranscript)]


def test_interim_results_precede_finals_with_timestamps(provider):
    assert transcribe_sentences(provider, "one two", "three") == [
        *(InterimTranscript("one"), InterimTranscript("one two"), FinalTranscript("one two", 0, 0.54)),
        *(InterimTranscript("three"), FinalTranscript("three", 1.1, 1.34)),
    ]


def test_an_agent_needs_no_settings(provider, aws):
    assert provider.stt.transcribe(SttConfig(provider="p", language="de"), encode_words("one")) == "one"
    assert aws.streams[0].query == {"language-code": "de-DE", "media-encoding": "pcm", "sample-rate": "8000"}
    assert provider.check_credentials() == "AWS Transcribe took a moment of silence in us-east-1."


def test_every_setting_reaches_aws_signed_with_a_session_token(provider, aws):
    aws.credentials["session_token"] = "Fwo/GZX+token=="
    events = transcribe_sentences(
        provider,
        "one ten thirteen",
        language="en-gb",
        options='{"show-speaker-label": true, "sample-rate": 16000}',
        region="eu-west-2",
        content_identification=True,
        pii_entity_types=["PIN", "NAME"],
        partial_results_stabilization=True,
        partial_results_stability="high",
        language_model_name="ours",
        vocabulary_name="products",
        vocabulary_filter_name="rude",
        vocabulary_filter_method="tag",
        sentiment_analysis=True,
    )
    assert get_texts_and_sentiments(events) == [("one [PIN: ten] [FILTERED: thirteen]", "POSITIVE")]
    assert aws.sentiment_requests == [{"Text": "one ten thirteen", "LanguageCode": "en"}]
    assert aws.streams[0].region == "eu-west-2"
    assert aws.streams[0].query == {
        "language-code": "en-GB",
        "media-encoding": "pcm",
        "sample-rate": "8000",
        "show-speaker-label": "true",
        "content-identification-type": "PII",
        "pii-entity-types": "NAME,PIN",
        "enable-partial-results-stabilization": "true",
        "partial-results-stability": "high",
        "language-model-name": "ours",
        "vocabulary-name": "products",
        "vocabulary-filter-name": "rude",
        "vocabulary-filter-method": "tag",
    }


def test_a_label_spans_its_words_and_no_others():
    words = enumerate(["Annual", "Ann", "Lee"])
    alternative = {
        "Transcript": "Annual, Ann Lee.",
        "Items": [{"Content": word, "StartTime": index, "EndTime": index + 1} for index, word in words],
        "Entities": [{"Type": "NAME", "StartTime": 1, "EndTime": 3}],
    }
    assert format_labeled_transcript(alternative, entities=True, filtered=False) == "Annual, [NAME: Ann Lee]."


def test_redaction_suppresses_interim_results(provider, trace_entries):
    assert AwsProvider.stt_class.has_redaction(build_config(content_redaction=True)) is True
    assert AwsProvider.stt_class.has_redaction(build_config()) is False
    assert transcribe_sentences(provider, "one ten", content_redaction=True) == [
        FinalTranscript("one [PIN]", 0, 0.54)
    ]
    assert "one ten" not in str(trace_entries)


@pytest.mark.parametrize(
    ("settings", "field_path"),
    [
        ({"content_identification": True, "content_redaction": True}, "settings.content_redaction"),
        ({"pii_entity_types": ["PIN"]}, "settings.pii_entity_types"),
        ({"pii_entity_types": ["SHOE"], "content_redaction": True}, "pii_entity_types.0"),
        ({"partial_results_stability": "low"}, "settings.partial_results_stability"),
        ({"vocabulary_filter_method": "mask"}, "settings.vocabulary_filter_name"),
        ({"vocabulary_filter_name": "rude"}, "settings.vocabulary_filter_method"),
        ({"sentiment_analysis": True, "region": "sa-east-1"}, "settings.sentiment_analysis"),
        ({"sentiment_analysis": True, "language": "pl"}, "settings.sentiment_analysis"),
        ({"content_redaction": True, "language": "ar"}, "settings.content_redaction"),
        ({"model": "one", "language_model_name": "another"}, "model"),
        ({"language": "da"}, "language"),
        ({"region": "us-east-1.example.invalid/"}, "region"),
    ],
)
def test_invalid_settings_are_rejected(provider, aws, settings, field_path):
    with pytest.raises(ProviderError, match=rf"settings\. {field_path}: "):
        provider.stt.open_stt_stream(build_config(**settings))
    assert aws.connections == []


@pytest.mark.parametrize(
    ("url", "region", "host", "signing_region"),
    [
        (AwsProvider.info.default_url, "", "transcribestreaming.us-east-1.amazonaws.com:8443", "us-east-1"),
        (
            AwsProvider.info.default_url,
            "eu-west-2",
            "transcribestreaming.eu-west-2.amazonaws.com:8443",
            "eu-west-2",
        ),
        (EU_WEST_1_URL, "", EU_WEST_1_URL.removeprefix("https://"), "eu-west-1"),
    ],
)
def test_the_region_picks_the_host_unless_the_provider_has_a_url(
    monkeypatch, url, region, host, signing_region
):
    def raise_unreachable(address, _):
        raise UnreachableError(address)

    monkeypatch.setattr(websocket_stt, "WebSocketClient", raise_unreachable)
    with pytest.raises(ProviderError, match=f"wss://{host}/stream-.*%2F{signing_region}%2F"):
        AwsProvider(url, {}).stt.open_stt_stream(build_config(region=region))
    with pytest.raises(ProviderError, match="URL is in eu-west-1"):
        AwsProvider(EU_WEST_1_URL, {}).stt.open_stt_stream(build_config(region="us-west-2"))


def test_each_sentence_has_its_own_sentiment(provider, monkeypatch):
    monkeypatch.setattr(sentiment, "RESULT_TIMEOUT_SECONDS", 30)
    events = transcribe_sentences(provider, "one", "two", "one two", "three", sentiment_analysis=True)
    assert [label for _, label in get_texts_and_sentiments(events)] == [
        "POSITIVE",
        "NEGATIVE",
        "MIXED",
        "NEUTRAL",
    ]


@pytest.mark.parametrize(
    ("fault", "reason"), [("denied", "Allow"), ("garbage", "four"), ("stall", "in time")]
)
def test_transcription_continues_when_comprehend_fails_and_waits_only_once(
    provider, aws, trace_entries, monkeypatch, fault, reason
):
    monkeypatch.setattr(sentiment, "RESULT_TIMEOUT_SECONDS", 1 if fault == "stall" else 30)
    aws.comprehend_fault = fault
    assert get_texts_and_sentiments(
        transcribe_sentences(provider, "one", "two", sentiment_analysis=True)
    ) == [("one", None), ("two", None)]
    assert len(aws.sentiment_requests) == 1
    assert reason in str(trace_entries)


def test_comprehend_is_retried_after_the_cooldown(provider, aws, monkeypatch):
    monkeypatch.setattr(sentiment, "COOLDOWN_SECONDS", 0)
    aws.comprehend_fault = "denied"
    transcribe_sentences(provider, "one", "two", sentiment_analysis=True)
    assert len(aws.sentiment_requests) == 2


@pytest.mark.parametrize(
    ("name", "hint"), [("access_key_id", "refused the access key"), ("secret_access_key", "the signature")]
)
def test_a_wrong_key_is_explained_and_not_shown(aws, trace_entries, name, hint):
    aws.credentials["session_token"] = "Fwo/GZX+token=="
    secrets = aws.credentials | {name: "WRONG0123456789"}
    with pytest.raises(ProviderError, match=hint) as caught:
        AwsProvider(aws.url, secrets, lambda *entry: trace_entries.append(entry)).check_credentials()
    assert not caught.value.retryable
    assert not any(
        secret in f"{caught.value} {trace_entries}" for secret in ("WRONG", "AKIA", "GZX", "Secret+")
    )


def test_corrupt_frame_is_a_provider_error(provider, aws):
    aws.inject_fault("garbage")
    with pytest.raises(ProviderError, match="cannot be used"):
        transcribe_sentences(provider, "one")


def test_a_new_key_does_not_keep_the_old_session_token():
    def build_provider(**credentials):
        return Provider(name="a", vendor="aws", scopes=["stt"], credentials=credentials)

    saved = build_provider(access_key_id="old", secret_access_key="old", session_token="old").encrypt_secrets(
        None
    )
    assert build_provider().encrypt_secrets(saved) == saved
    renewed = build_provider(access_key_id="new", secret_access_key="new").encrypt_secrets(saved)
    assert renewed.create_client().client.secrets == {"access_key_id": "new", "secret_access_key": "new"}
