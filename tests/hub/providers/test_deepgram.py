"""Deepgram's streaming STT, beyond the contract suites."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.net import websocket_client
from hub.providers.deepgram.provider import DeepgramProvider
from hub.providers.deepgram.stt import DeepgramSttParser, DeepgramSttStream
from hub.providers.events import InterimTranscript, TextDelta
from hub.schema.base import InvalidInputError
from hub.schema.model_configs import StreamingSttConfig
from tests.doubles.deepgram import BOOLEAN_PARAMETERS, DeepgramServer
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import encode_words
from tests.support.provider_helpers import (
    expect_provider_error,
    get_final_texts,
    get_final_transcripts,
    stream_audio,
)
from tests.support.waiting import wait_until


@pytest.fixture
def server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with DeepgramServer() as server:
        yield server


@pytest.fixture
def provider(server):
    return DeepgramProvider(server.url, {"api_key": server.key})


def build_config(model="", language="en", options="", **stt_settings):
    return StreamingSttConfig(
        provider="p", model=model, language=language, options=options, settings=stt_settings
    )


def get_sent_query(provider, server, config):
    assert list(provider.stt_class.validate_config(config)) == []
    provider.stt.open_stt_stream(config).close()
    return server.streams[-1].query


def build_result(text, start, end, **flags):
    alternative = {"transcript": text, "words": []}
    span = {"start": start, "duration": end - start}
    return {"type": "Results", "channel": {"alternatives": [alternative]}, "is_final": True, **span, **flags}


def parse_messages(*messages, language="en"):
    parser = DeepgramSttParser(language)
    return [event for message in messages for event in parser.parse_message(message)]


@pytest.mark.parametrize("name", BOOLEAN_PARAMETERS)
def test_each_boolean_setting_reaches_deepgram(provider, server, name):
    assert get_sent_query(provider, server, build_config(**{name: True}))[name] == ["true"]
    assert name not in get_sent_query(provider, server, build_config(**{name: False}))


@pytest.mark.parametrize(
    ("model", "name", "terms"),
    [("", "keyterm", ["Acme & Sons", "x&redact=pci", "مرحبا"]), ("nova-2", "keywords", ["Acme:2", "Zed"])],
)
def test_keywords_use_the_parameter_of_the_model(provider, server, model, name, terms):
    assert (
        get_sent_query(provider, server, build_config(model, keywords="\r\n\r\n ".join(terms)))[name] == terms
    )
    assert get_sent_query(provider, server, build_config(model, keywords=terms))[name] == terms


@pytest.mark.parametrize(
    ("model", "tag", "expected_language"),
    [
        ("", "", "en"),
        ("", "en-gb", "en-GB"),
        ("", "de-DE", "de"),
        ("", "nb-NO", "no"),
        ("", "mul", "multi"),
        ("nova-2-phonecall", "en-GB", "en"),
    ],
)
def test_a_language_becomes_the_nearest_that_deepgram_has(provider, server, model, tag, expected_language):
    assert get_sent_query(provider, server, build_config(model, tag))["language"] == [expected_language]


@pytest.mark.parametrize(
    ("config", "field_path"),
    [
        (build_config(dictation=True, punctuate=False), "settings.dictation"),
        (build_config(language="de", dictation=True), "settings.dictation"),
        (build_config(language="fr-CA", filler_words=True), "settings.filler_words"),
        (build_config("nova-2-phonecall", filler_words=True), "settings.filler_words"),
        (build_config(keywords="Acme:2"), "settings.keywords"),
        (build_config(keywords=["a"] * 101), "settings.keywords"),
        (build_config(language="de", redact=["numbers", "pci"]), "settings.redact"),
        (build_config(language="ar", redact="numbers"), "settings.redact"),
        (build_config("nova-2-phonecall", "es"), "language"),
        (build_config("flux-general-en"), "model"),
    ],
)
def test_setting_that_deepgram_would_reject_or_ignore_is_invalid(config, field_path):
    errors = DeepgramProvider.stt_class.validate_config(config)
    assert [".".join(error.field_path) for error in errors] == [field_path]


@pytest.mark.parametrize("stt_settings", [{"url": "wss://example.com"}, {"redact": ["everything"]}])
def test_unknown_settings_are_refused(stt_settings):
    with pytest.raises(InvalidInputError):
        list(DeepgramProvider.stt_class.validate_config(build_config(**stt_settings)))


def test_redacted_stream_exposes_no_unredacted_text(provider, server):
    config = build_config(redact=["pci", "numbers"])
    trace_entries = []
    provider.client.trace = lambda *entry: trace_entries.append(entry)
    events = list(stream_audio(provider, config, encode_words("seven eleven")))
    assert provider.stt_class.has_redaction(config)
    assert server.streams[0].query["redact"] == ["pci", "numbers"]
    assert get_final_texts(events) == ["[REDACTED] [REDACTED]"]
    assert not [event for event in events if isinstance(event, InterimTranscript)]
    assert "even" not in json.dumps(trace_entries)


def test_advanced_options_change_all_but_the_audio(provider, server):
    options = '{"endpointing": 10, "interim_results": false, "tag": ["a", "b"], "encoding": "flac"}'
    query = get_sent_query(provider, server, build_config(options=options))
    assert (query["endpointing"], query["tag"], query["encoding"]) == (["10"], ["a", "b"], ["mulaw"])


def test_a_url_may_end_in_listen(provider):
    provider.client.url += "/listen"
    assert "accepted the key" in provider.check_credentials()


def test_api_errors_include_a_hint(provider, server):
    server.inject_fault("no_credit")
    with pytest.raises(ProviderError, match="billing"):
        provider.check_credentials()
    error = expect_provider_error(
        provider, stream_audio(provider, build_config(options='{"language": "de-DE"}'), b"")
    )
    assert "No such model/language" in str(error)
    assert not error.retryable


def test_a_stream_with_no_audio_is_kept_alive(provider, server, monkeypatch):
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.01)
    monkeypatch.setattr(DeepgramSttStream, "keep_alive_seconds", 0.05)
    server.idle_timeout_seconds = 0.5
    stream = provider.stt.open_stt_stream(build_config())
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(get_final_texts, stream.iter_events())
        try:
            wait_until(lambda: server.streams[0].received.count({"type": "KeepAlive"}) > 12, 5)
            stream.send_audio(encode_words("one"))
        finally:
            stream.end_input()
        assert reader.result() == ["one"]


def test_silence_moves_the_watermark(provider):
    transcripts = get_final_transcripts(stream_audio(provider, build_config(), generate_silence(5)))
    assert [transcript.end for transcript in transcripts] == [2, 4, 5]


def test_finalized_words_are_flushed_when_the_stream_fails(provider, server):
    server.max_stream_seconds = 1.2
    events = []
    with pytest.raises(ProviderError):
        events.extend(
            stream_audio(
                provider, build_config(), encode_words("one two three four five") + generate_silence(1)
            )
        )
    assert events[-1] == FinalTranscript("one two three", 0, 0.86)


def test_interim_transcript_includes_the_finalized_prefix():
    assert parse_messages(
        build_result("My parcel", 0, 2),
        build_result("is laid", 2, 3, is_final=False),
        build_result("is laid", 2, 3.5, is_final=False),
        build_result("is late.", 2, 4),
    ) == [
        TextDelta("My parcel"),
        InterimTranscript("My parcel is laid"),
        FinalTranscript("My parcel is late.", 0, 4),
    ]


@pytest.mark.parametrize(
    "closing_messages",
    [
        [build_result("b", 1, 2, speech_final=True)],
        [build_result("b", 1, 2), {"type": "UtteranceEnd"}],
        [build_result("b", 1, 2), build_result("", 2, 5)],
        [build_result("b", 1, 16)],
    ],
    ids=["pause", "noise", "no words", "length"],
)
def test_sentence_boundaries(closing_messages):
    assert get_final_texts(parse_messages(build_result("a", 0, 1), *closing_messages)) == ["a b"]


def test_japanese_is_joined_without_spaces():
    assert get_final_texts(
        parse_messages(build_result("荷物が", 0, 1), build_result("届きません。", 1, 2), language="ja")
    ) == ["荷物が届きません。"]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["", "a", "b c", "d."]), st.booleans(), st.booleans())))
def test_each_final_word_is_in_one_sentence_and_timestamps_are_monotonic(results):
    messages = [
        build_result(text, index, index + 1, is_final=is_final, speech_final=is_speech_final)
        for index, (text, is_final, is_speech_final) in enumerate(results)
    ]
    events = parse_messages(*messages, {"type": "UtteranceEnd"})
    assert " ".join(get_final_texts(events)) == " ".join(
        text for text, is_final, _ in results if is_final and text
    )
    times = [
        timestamp
        for transcript in get_final_transcripts(events)
        for timestamp in (transcript.start, transcript.end)
    ]
    assert times == sorted(times)
