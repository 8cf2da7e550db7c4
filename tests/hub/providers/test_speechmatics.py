import pytest

from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.events import InterimTranscript, TextDelta
from hub.providers.speechmatics.provider import SpeechmaticsProvider
from hub.providers.speechmatics.stt import SpeechmaticsSttParser
from hub.schema.provider_scopes import ProviderCapability
from tests.doubles.speechmatics import SpeechmaticsServer
from tests.doubles.stt_base import encode_words
from tests.hub.providers.stt_driver import (
    get_invalid_field_paths,
    get_nonempty_finals,
    parse_messages,
    run_stt_stream,
)


@pytest.fixture
def server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with SpeechmaticsServer() as server:
        yield server


@pytest.fixture
def provider(server):
    return SpeechmaticsProvider(server.url, {"api_key": server.key})


def build_word(text, start, **fields):
    return {
        "type": "word",
        "start_time": start,
        "end_time": start + 0.5,
        "alternatives": [{"content": text}],
    } | fields


def build_punctuation(text, timestamp, attaches_to="previous", **fields):
    return build_word(
        text, timestamp, type="punctuation", end_time=timestamp, attaches_to=attaches_to, **fields
    )


def build_final_message(end_time, *results):
    return {"message": "AddTranscript", "metadata": {"end_time": end_time}, "results": results}


def test_each_setting_reaches_the_vendor(provider, server):
    settings = {"terms": ["Acme", " ", "Acme", "Dr. Lee"], "max_delay": 2, "remove_disfluencies": True}
    run_stt_stream(
        provider,
        encode_words("one"),
        model="standard",
        language="en-gb",
        settings=settings,
        options='{"domain": "medical"}',
    )
    config = server.streams[0].config
    assert (config.model, config.language, config.output_locale) == ("standard", "en", "en-GB")
    assert (config.max_delay, config.domain) == (2, "medical")
    assert config.additional_vocab == [{"content": "Acme"}, {"content": "Dr. Lee"}]
    assert config.transcript_filtering_config == {"remove_disfluencies": True}


@pytest.mark.parametrize("terms", [list(range(201)), "x" * 101])
def test_terms_have_limits(terms):
    assert get_invalid_field_paths(SpeechmaticsProvider, settings={"terms": terms}) == [("settings", "terms")]


def test_chinese_is_mandarin_and_has_no_spaces(provider):
    assert [
        event.text
        for event in get_nonempty_finals(run_stt_stream(provider, encode_words("one two"), language="zh"))
    ] == ["onetwo"]


def test_an_unknown_language_is_not_retryable(provider):
    with pytest.raises(ProviderError, match="Check the model, the language") as caught:
        run_stt_stream(provider, encode_words("one"), language="tlh")
    assert not caught.value.retryable


def test_languages_are_fetched(provider):
    assert provider.list_models(ProviderCapability.REALTIME_STT).languages == ["ar", "zh", "de", "en", "pl"]


def test_punctuation_attaches_and_a_full_stop_ends_the_sentence():
    events = parse_messages(
        SpeechmaticsSttParser(),
        build_final_message(1.5, build_word("Sí", 1)),
        build_final_message(1.6),
        {"message": "AddPartialTranscript", "results": [build_punctuation(".", 1.5), build_word("k", 2)]},
        build_final_message(
            3,
            build_punctuation(".", 1.5, is_eos=True),
            build_punctuation("¿", 2, "next"),
            build_word("Qué", 2),
        ),
    )
    assert events == [
        TextDelta("Sí"),
        InterimTranscript("Sí. k"),
        TextDelta("."),
        FinalTranscript("Sí.", 1, 1.5),
        TextDelta("¿"),
        TextDelta("Qué"),
    ]


def test_a_late_full_stop_does_not_begin_the_next_sentence():
    end_of_utterance = {"message": "EndOfUtterance"}
    late_message = build_final_message(3, build_punctuation(".", 1.5, is_eos=True), build_word("No", 2))
    events = parse_messages(
        SpeechmaticsSttParser(),
        build_final_message(1.5, build_word("Yes", 1)),
        end_of_utterance,
        late_message,
        end_of_utterance,
    )
    assert get_nonempty_finals(events) == [FinalTranscript("Yes", 1, 1.5), FinalTranscript("No", 2, 2.5)]


def test_a_word_gap_ends_the_sentence_and_moves_the_watermark():
    events = parse_messages(
        SpeechmaticsSttParser(), build_final_message(1.5, build_word("Yes", 1)), build_final_message(4)
    )
    assert events[1:] == [FinalTranscript("Yes", 1, 1.5), FinalTranscript("", 1.5, 4)]


def test_speech_without_a_pause_is_split_at_the_sentence_limit():
    events = parse_messages(
        SpeechmaticsSttParser(),
        build_final_message(20, *(build_word("la", index / 2) for index in range(40))),
    )
    assert get_nonempty_finals(events) == [FinalTranscript(" ".join(["la"] * 30), 0, 15)]
