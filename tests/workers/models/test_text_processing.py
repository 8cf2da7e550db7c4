"""The text and audio processing of the built-in provider that needs no model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.models import stt
from workers.models.retrieval_bot import responses, slot_filling
from workers.models.retrieval_bot.phonetic_correction import correct_phonetically
from workers.models.retrieval_bot.utterance_parser import ParsedUtterance, StockPhrase
from workers.models.text_normalization import normalize_for_tts


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("$1,499 or £0.01", "1,499 dollars or 1 penny"),
        ("$5.50", "5 dollars and 50 cents"),
        ("9:05 am - 6 pm", "9 oh 5 AM to 6 PM"),
        ("Call 555-010-0199", "Call 5 5 5, 0 1 0, 0 1 9 9"),
        ("**Due** 2026-03-04", "Due March 4, 2026"),
        ("[[ phonemes ]]", "phonemes"),
    ],
)
def test_normalization_expands_what_piper_would_misread(text, expected_text):
    assert normalize_for_tts(text) == expected_text


@given(st.text("0123456789$£.,:-+ apm#"))
def test_normalization_accepts_any_numeric_text(text):
    assert bool(normalize_for_tts(text).strip("# ")) or not text.strip("# ")


def test_stock_phrases_are_separated_from_the_request():
    utterance = ParsedUtterance.parse("Um, hello, what's the price? Thanks.")
    assert (utterance.request, utterance.phrases) == (
        "what is the price",
        (StockPhrase.GREETING, StockPhrase.THANKS),
    )


@given(st.lists(st.sampled_from(["yes", "no", "bye", "that's", "all", "thanks", "price", "?"]) | st.text()))
def test_the_request_is_a_substring_of_the_utterance(words):
    utterance = ParsedUtterance.parse(" ".join(words))
    assert utterance.request in utterance.query in utterance.normalized_text


def test_only_words_that_sound_alike_are_corrected():
    assert correct_phonetically("my bite and my garden", ["bike", "hours"]) == "my bike and my garden"


@pytest.mark.parametrize(
    ("result", "expected_text"),
    [
        ("It ships today", "It ships today."),
        ('{"due_date": "Monday", "items": []}', "Due date: Monday."),
        *((result, responses.TOOL_SUCCEEDED) for result in ("", "[1]", "<html>", "long " * 100)),
    ],
)
def test_only_a_short_text_result_is_spoken(result, expected_text):
    assert slot_filling.build_result_reply(result).text == f"{expected_text} {responses.ANYTHING_ELSE}"


def test_a_request_is_split_into_clauses():
    utterance = ParsedUtterance.parse("Hello, I live far away and I want nuts and bolts. Thanks.")
    assert utterance.clauses == ("i live far away", "i want nuts and bolts")


def test_the_topic_omits_the_transfer_request():
    assert ParsedUtterance.parse("Can I talk to someone about my bill?").topic == "my bill"


@pytest.mark.parametrize(
    ("text", "is_final", "keyword_count"),
    [
        ("The bite", False, 0),
        ("The Bikes", True, 1),
        ("bike bike", True, 1),
        ("bik", False, 0.5),
        ("bik", True, 0),
    ],
)
def test_a_keyword_is_boosted_once(text, is_final, keyword_count):
    assert stt.KeywordBooster("the bike").get_boost(text, is_final) == keyword_count * stt.KEYWORD_BOOST


def test_a_repetition_loop_is_trimmed_to_one_period():
    assert stt.trim_repetition([9, *[1, 2, 3] * 4]) == [9, 1, 2, 3]


def test_long_speech_is_split_at_its_pause_without_loss():
    speech = np.random.default_rng(0).normal(0, 0.1, 10 * stt.SAMPLE_RATE).astype(np.float32)
    chunks = list(
        stt.split_speech_chunks(np.concatenate([speech, np.zeros(stt.SAMPLE_RATE, np.float32), speech]))
    )
    assert [np.count_nonzero(chunk) for chunk in chunks] == [len(speech)] * 2
