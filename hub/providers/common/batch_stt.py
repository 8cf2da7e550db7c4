"""Sans-I/O helpers for transcribing a chunk of a recording."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise

from hub.audio.g711 import SAMPLE_RATE
from hub.core.speech_types import FinalTranscript
from hub.text.languages import LANGUAGES, get_base_language
from hub.text.sentence_tokenizer import split_sentences

SHORT_SILENCE = b"\xff" * (SAMPLE_RATE // 5)
MAX_KEYTERM_CHARS = 100  # Google's limit.
SEARCH_WINDOW_CHARS = 30  # The most text that may lie between two consecutive timestamped words.

_WORD_PATTERN = re.compile(r"[^\s。！？]+[。！？]*")
_LANGUAGE_CODES_BY_NAME = {language.name.lower(): code for code, language in LANGUAGES.items()}


def pad_short_audio(ulaw: bytes) -> bytes:
    """Pad `ulaw` to the length of `SHORT_SILENCE`, since vendors reject very short audio."""
    return ulaw + SHORT_SILENCE[len(ulaw) :]


def parse_keyterms(prompt: str) -> list[str]:
    """Split `prompt` into unique phrases, for vendors that take keyterms instead of a prompt."""
    phrases = split_sentences(re.sub(r"[;،、，]|,(?!\d)", "\n", prompt), MAX_KEYTERM_CHARS)
    return list(dict.fromkeys(filter(None, (phrase.rstrip(".") for phrase in phrases))))


def parse_detected_language(detected: str) -> str:
    """Return the code for `detected`, a language tag or (from Whisper) a name, or "" for an unknown name."""
    code = _LANGUAGE_CODES_BY_NAME.get(detected.lower(), get_base_language(detected))
    return code if re.fullmatch(r"[a-z]{2,3}", code) else ""


def align_segments(
    text: str, words: Iterable[tuple[str, float, float]], ulaw: bytes
) -> list[FinalTranscript]:
    """Split all of `text` into segments at its timestamped `words`, each a (word, start, end).

    The segments are slices of `text`, because `words` often lack punctuation and capitals. Text without a
    timestamp joins the preceding word. Timestamps are made monotonic and clamped to the length of `ulaw`.
    """
    text = text.replace("\0", "").strip()
    duration_seconds = len(ulaw) / SAMPLE_RATE
    word_offsets = [0, *(match.start() for match in _WORD_PATTERN.finditer(text) if match.start())]
    spans_by_offset: dict[int, tuple[float, float]] = {}
    search_offset = 0
    window_chars = SEARCH_WINDOW_CHARS
    last_end = 0.0
    for word, start, end in words:
        spelling = word.strip()
        window_chars += len(spelling) + 1
        window = text[search_offset : search_offset + window_chars]
        match = re.search(f"(?i){re.escape(spelling)}", window) if spelling else None
        if not match:
            continue
        offset = word_offsets[bisect_right(word_offsets, search_offset + match.start()) - 1]
        start = min(max(last_end, float(start)), duration_seconds)
        last_end = min(max(start, float(end)), duration_seconds)
        if offset in spans_by_offset:
            start = spans_by_offset[offset][0]
        spans_by_offset[offset] = (start, last_end)
        search_offset += match.end()
        window_chars = SEARCH_WINDOW_CHARS
    if not spans_by_offset:
        return [FinalTranscript(text, 0, duration_seconds)] if text else []
    boundaries = [0, *list(spans_by_offset)[1:], len(text)]
    return [
        FinalTranscript(text[left:right].strip(), *span)
        for (left, right), span in zip(pairwise(boundaries), spans_by_offset.values(), strict=True)
    ]
