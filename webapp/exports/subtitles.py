"""Formats transcript segments as SRT and WebVTT subtitles."""

import html
import re
from collections.abc import Iterable, Iterator

from hub.schema.base import JsonObject

SPEAKER_LABELS = {"caller": "Caller", "callee": "Callee", "agent": "Agent", "mixed": "Both sides"}
WORD_JOINER = "\u2060"


def format_srt(segments: Iterable[JsonObject]) -> str:
    """Format `segments` as SRT.

    SRT has no escapes, so an invisible word joiner keeps players from parsing text as a tag or a timing.
    """
    return "".join(
        f"{number}\n{timing}\n{speaker}: " + re.sub(r"([<{\\&]|--(?=>))", rf"\1{WORD_JOINER}", text) + "\n\n"
        for number, (timing, speaker, text) in enumerate(_iter_cues(segments, ","), 1)
    )


def format_vtt(segments: Iterable[JsonObject]) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{timing}\n<v {speaker}>{html.escape(text, quote=False)}\n\n"
        for timing, speaker, text in _iter_cues(segments, ".")
    )


def _iter_cues(segments: Iterable[JsonObject], decimal_separator: str) -> Iterator[tuple[str, str, str]]:
    for segment in segments:
        if text := " ".join(segment["text"].replace("\0", " ").split()):
            start_ms = max(0, round(segment["start"] * 1000))
            end_ms = max(start_ms + 1, round(segment["end"] * 1000))
            start_time = _format_timestamp(start_ms, decimal_separator)
            end_time = _format_timestamp(end_ms, decimal_separator)
            yield f"{start_time} --> {end_time}", SPEAKER_LABELS[segment["speaker"]], text


def _format_timestamp(ms: int, decimal_separator: str) -> str:
    return (
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{decimal_separator}{ms % 1000:03}"
    )
