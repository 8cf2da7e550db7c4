"""Removal of Markdown, emoji and turn markers from text before TTS."""

import re

_SUBSTITUTIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\u25a0-\u25ff\u231a-\u23ff\u2022]", " "),
        (r"(?<!\w)\u200d|[\ufe0f\u20e3\U000e0020-\U000e007f]", ""),  # Emoji joiners and modifiers.
        (r"^\s*(```.*|[-=*_|:\s]{3,})$", ""),  # Code fences, horizontal rules and table delimiter rows.
        (r"^\s*((#{1,6}|[-*+>])\s+)+", ""),
        (r"!?\[([^\]]*)\]\([^)]*\)", r"\1"),
        # A standalone * or # is a DTMF key, and so is the start of a feature code such as *72.
        (r"(?<![\w*])\*(\d[^*]*\S)\*|(?<![\w*])\*(?=[^\W\d])|(?<=[^\s\d])\*(?!\w)|\*{2,}", r"\1"),
        (r"(?<!\w)_+|_+(?!\w)|~~|`", ""),
        (r"^\s*\||\|\s*$", ""),
        (r"\s*\|", ","),
        (r"\s+(?=[.,](\s|$))", ""),
    )
]


def filter_tts_text(sentence: str) -> str:
    """Return `sentence` without markup, or "" if nothing is pronounceable, which some providers reject."""
    for pattern, replacement in _SUBSTITUTIONS:
        sentence = pattern.sub(replacement, sentence)
    return " ".join(sentence.split()) if any(map(str.isalnum, sentence)) else ""
