"""Parsing batch STT responses, and the Retry-After header."""

import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.speech_types import FinalTranscript
from hub.providers.common.batch_stt import align_segments, parse_keyterms
from hub.providers.error_mapping import MAX_RETRY_AFTER_SECONDS, parse_retry_after
from hub.providers.openai.batch_stt import parse_transcription
from tests.doubles.openai import generate_silence


def test_segments_keep_the_punctuation_and_numbers_of_the_text():
    words = [("well", 0, 1), ("3", 1, 2), ("5", 2, 3), ("percent", 3, 4), ("yes", 6, 99)]
    assert align_segments('"Well, 3.5%. Yes!"', words, generate_silence(7)) == [
        *(FinalTranscript('"Well,', 0, 1), FinalTranscript("3.5%.", 1, 3), FinalTranscript('Yes!"', 6, 7))
    ]


def test_segment_timestamps_are_used_without_word_timestamps():
    segments = [{"text": " Hello there.", "start": 0, "end": 1}, {"text": " Bye.", "start": 2, "end": 3}]
    transcript = parse_transcription(
        {"text": "Hello there. Bye.", "segments": segments, "language": "pl"}, generate_silence(3)
    )
    assert transcript == ([FinalTranscript("Hello there.", 0, 1), FinalTranscript("Bye.", 2, 3)], "pl")


@given(st.text("abİ 。.("), st.lists(st.tuples(st.text("abi 。(", max_size=3), st.floats(), st.floats())))
def test_alignment_keeps_all_text_and_monotonic_timestamps(text, words):
    segments = align_segments(text, words, generate_silence(2))
    assert "".join(segment.text for segment in segments).replace(" ", "") == text.replace(" ", "")
    times = [0, *(timestamp for segment in segments for timestamp in (segment.start, segment.end)), 2]
    assert times == sorted(times)


def test_a_prompt_is_split_into_keyterms():
    assert parse_keyterms("Acme, Dr. Lee; 1,000 miles.\nAcme") == ["Acme", "Dr. Lee", "1,000 miles"]


def test_retry_after_is_seconds_or_a_date():
    headers = "3", "1.5", "-1", "nan", "", "9" * 400
    assert list(map(parse_retry_after, headers)) == [3, 1.5, 0, 0, 0, 3600]
    assert parse_retry_after(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=60)
    assert parse_retry_after("Sun, 06 Nov 1994 08:49:37 GMT") == 0


@given(
    st.text() | st.from_regex(r"Sun, \d{1,4} Nov \d{1,30} \d\d:\d\d:\d{1,30} (GMT|\+\d{4})", fullmatch=True)
)
def test_retry_after_is_bounded(header):
    assert 0 <= parse_retry_after(header) <= MAX_RETRY_AFTER_SECONDS
