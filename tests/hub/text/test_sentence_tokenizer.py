import random

import pytest

from hub.text.sentence_tokenizer import SentenceTokenizer, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Hello there.", "How are you?", "Fine!"],
        ["Dr. Smith is in at 9 a.m. on Monday.", "It costs 3.50 a day."],
        ['She said "Stop."', "Then she left."],
        ["No.", "We are closed."],
        ["1. Open the lid.", "Ask J. Brown."],
        ["كيف حالك؟", "أنا بخير."],
    ],
)
def test_sentence_boundaries_are_detected(sentences):
    assert split_sentences(" ".join(sentences), 300) == sentences


def test_a_newline_ends_a_sentence():
    assert split_sentences("Opening hours\n\nMonday  to Friday\r\nAsk Dr.\nWho", 300) == [
        "Opening hours",
        "Monday to Friday",
        "Ask Dr.",
        "Who",
    ]


def test_a_sentence_is_emitted_when_the_next_begins():
    tokenizer = SentenceTokenizer()
    assert tokenizer.push_text("It costs 3.") == []
    assert tokenizer.push_text("50. ") == []
    assert tokenizer.push_text("Any") == ["It costs 3.50."]
    assert tokenizer.flush() == ["Any"]


@pytest.mark.parametrize("seed", range(50))
def test_streaming_matches_batch_splitting_and_loses_no_text(seed):
    rng = random.Random(seed)
    fragments = ["Dr.", "word", "Word", ".", "?!", " ", " ", "\n", "3.5", '"', "x" * 50, "。"]
    text = "".join(rng.choices(fragments, k=200))
    tokenizer = SentenceTokenizer(30)
    streamed = []
    start = 0
    while start < len(text):
        end = start + rng.randint(1, 9)
        streamed += tokenizer.push_text(text[start:end])
        start = end
    streamed += tokenizer.flush()
    assert streamed == split_sentences(text, 30)
    assert "".join("".join(streamed).split()) == "".join(text.split())
    assert max(map(len, streamed)) <= 30
