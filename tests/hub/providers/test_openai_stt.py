"""OpenAI's streaming STT, beyond the contract suites."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.speech_types import FinalTranscript
from hub.net import websocket_client
from hub.providers.events import TextDelta
from hub.providers.openai.provider import OpenAIProvider
from hub.providers.openai.stt import OpenAISttParser
from hub.schema.model_configs import StreamingSttConfig, SttConfig
from tests.doubles.openai import generate_silence
from tests.doubles.openai_transcription import TRANSCRIPTION_EVENT
from tests.doubles.stt_base import encode_words
from tests.support.provider_helpers import expect_provider_error, get_final_texts, stream_audio

DEFAULT_CONFIG = StreamingSttConfig(provider="p")
LIVE_CONFIG = StreamingSttConfig(provider="p", model="gpt-live-transcribe")
FOUR_UTTERANCES = b"".join(
    encode_words(word) + generate_silence(0.7) for word in ("one", "two", "three", "four")
)


@pytest.fixture
def provider(openai):
    yield OpenAIProvider(openai.url, {"api_key": openai.key})
    assert openai.validation_errors == []


@pytest.mark.parametrize(
    ("model", "language_fields", "has_endpointing"),
    [
        ("gpt-transcribe", {"languages": ["pt"]}, True),
        ("gpt-live-transcribe", {"languages": ["pt"]}, False),
        ("gpt-realtime-whisper", {"language": "pt"}, False),
        ("gpt-4o-transcribe", {"language": "pt"}, True),
    ],
)
def test_each_model_gets_the_settings_that_it_takes(
    provider, openai, model, language_fields, has_endpointing
):
    config = StreamingSttConfig(provider="p", model=model, language="pt-BR")
    assert get_final_texts(stream_audio(provider, config, encode_words("one"))) == ["one"]
    assert openai.streams[0].settings["transcription"] == {"model": model, **language_fields}
    assert bool(openai.streams[0].settings["turn_detection"]) is has_endpointing
    assert provider.stt_class.has_endpointing(config) is has_endpointing
    assert provider.stt_class.is_streaming_for_agents(config) is not has_endpointing


def test_agents_use_http_unless_the_model_is_live(provider, openai):
    assert provider.stt.transcribe(SttConfig(provider="p"), encode_words("one")) == "Hello."
    assert openai.streams == []
    options = '{"audio": {"input": {"transcription": {"keywords": ["Acme"]}}}}'
    config = SttConfig(provider="p", model=LIVE_CONFIG.model, options=options)
    assert provider.stt.transcribe(config, encode_words("one")) == "one"
    assert openai.streams[0].settings["transcription"] == {"model": LIVE_CONFIG.model, "keywords": ["Acme"]}


def test_live_model_emits_text_before_the_commit(provider):
    stream = provider.stt.open_stt_stream(LIVE_CONFIG)
    events = stream.iter_events()
    stream.send_audio(encode_words("one two"))
    assert [next(events), next(events)] == [TextDelta("one"), TextDelta(" two")]
    stream.end_input()
    assert list(events) == [FinalTranscript("one two", 0, 0.6)]


def test_items_completed_out_of_order_are_emitted_in_order(provider, openai):
    openai.item_outcomes.extend(["late", "late", "done", "late"])
    assert get_final_texts(stream_audio(provider, DEFAULT_CONFIG, FOUR_UTTERANCES)) == [
        "one",
        "two",
        "three",
        "four",
    ]


def test_a_failed_item_loses_no_later_text(provider, openai):
    openai.item_outcomes.extend(["late", "server_error", "done", "audio_unintelligible"])
    events = stream_audio(provider, DEFAULT_CONFIG, FOUR_UTTERANCES + encode_words("five"))
    assert get_final_texts(events) == ["one", "three", "five"]


@pytest.mark.parametrize(
    ("config", "outcomes", "is_retryable"),
    [
        (DEFAULT_CONFIG, ["insufficient_quota"], False),
        (DEFAULT_CONFIG, ["server_error"] * 3, True),
        (LIVE_CONFIG, ["server_error"], True),
    ],
)
def test_failed_items_are_not_treated_as_silence(provider, openai, config, outcomes, is_retryable):
    openai.item_outcomes.extend(outcomes)
    assert (
        expect_provider_error(provider, stream_audio(provider, config, FOUR_UTTERANCES)).retryable
        is is_retryable
    )


def test_item_that_never_completes_times_out(provider, openai, monkeypatch):
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.02)
    provider.client.timeout_seconds = 0.1
    openai.item_outcomes.append("lost")
    stream = provider.stt.open_stt_stream(DEFAULT_CONFIG)
    stream.send_audio(FOUR_UTTERANCES)
    assert expect_provider_error(provider, stream.iter_events()).retryable


def test_audio_committed_before_speech_was_detected_is_transcribed():
    parser = OpenAISttParser(has_endpointing=True)
    parser.record_audio(encode_words("one"))
    parser.is_input_ended = True
    assert list(parser.parse_message({"type": "input_audio_buffer.committed", "item_id": "a"})) == []
    completed_event = {"type": f"{TRANSCRIPTION_EVENT}.completed", "item_id": "a", "transcript": "one"}
    assert list(parser.parse_message(completed_event)) == [FinalTranscript("one", 0, 0.3)]
    assert parser.is_complete


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.permutations([*range(4)] * 3))
def test_any_interleaving_of_items_keeps_the_order_of_the_audio(item_order):
    parser = OpenAISttParser(has_endpointing=True)
    events = []
    results = {}
    for index in range(4):
        item = {"item_id": f"item_{index}"}
        for event_suffix, boundary, time_ms in (
            ("started", "start", index * 1000 - 100),
            ("stopped", "end", index * 1000 + 1000),
        ):
            events += parser.parse_message(
                item | {"type": f"input_audio_buffer.speech_{event_suffix}", f"audio_{boundary}_ms": time_ms}
            )
        deltas = [
            item | {"type": f"{TRANSCRIPTION_EVENT}.delta", "delta": part}
            for part in (f" a{index}", f" b{index}")
        ]
        results[index] = iter(
            [*deltas, item | {"type": f"{TRANSCRIPTION_EVENT}.completed", "transcript": f"a{index} b{index}"}]
        )
    for index in item_order:
        events += parser.parse_message(next(results[index]))
    assert [event for event in events if isinstance(event, FinalTranscript)] == [
        FinalTranscript(f"a{index} b{index}", index, index + 1) for index in range(4)
    ]
    text_prefix = ""
    for event in events:
        if isinstance(event, FinalTranscript):
            assert event.text.startswith(text_prefix)
        text_prefix = "" if isinstance(event, FinalTranscript) else text_prefix + event.text
