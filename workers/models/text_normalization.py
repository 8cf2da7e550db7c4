"""Text normalization for TTS. Without it, Piper reads $5 as "dollar five" and 9:00 as "nine zero zero"."""

import calendar
import re
from collections.abc import Callable

_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
}
_UNITS = {
    "km/h": "kilometres an hour",
    "mph": "miles an hour",
    "km": "kilometres",
    "cm": "centimetres",
    "mm": "millimetres",
    "kg": "kilograms",
    "lbs": "pounds",
}
_AMOUNT = r"\d{1,3}(?:,\d{3})+|\d+"


def _expand_price(match: re.Match[str]) -> str:
    symbol, integer_part, fraction, scale = match.groups("")
    major_singular, major_plural, minor_singular, minor_plural = _CURRENCIES[symbol]
    if scale or len(fraction) not in (0, 3):
        return f"{integer_part}{fraction}{scale} {major_plural}"
    major_text = f"{integer_part} {major_singular if integer_part == '1' else major_plural}"
    if not (cents := int(fraction[1:] or 0)):
        return major_text
    minor_text = f"{cents} {minor_singular if cents == 1 else minor_plural}"
    return minor_text if integer_part == "0" else f"{major_text} and {minor_text}"


def _expand_time(match: re.Match[str]) -> str:
    hour = int(match[1])
    minutes = match[2]
    meridiem = match[3] or ""
    if minutes != "00":
        minutes_text = minutes.replace("0", "oh ") if minutes < "10" else minutes
        return f"{hour} {minutes_text}{meridiem}"
    if meridiem:
        return f"{hour}{meridiem}"
    return f"{hour} hundred" if hour > 12 or hour == 0 else f"{hour} o’clock"


def _expand_digits(match: re.Match[str]) -> str:
    groups = (" ".join(group) for group in re.findall(r"\d+", match[0]))
    return ("plus " if match[0].startswith("+") else "") + ", ".join(groups)


def _expand_date(match: re.Match[str]) -> str:
    return f"{calendar.month_name[int(match[2])]} {int(match[3])}, {match[1]}"


_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"[*_`\[\]]+|^#+ ", " "),  # Markdown, and brackets, whose content Piper reads as phonemes.
    (r"(?i)(?<=\d) ?([ap])\.?m\b(?:\.(?=.))?", lambda match: f" {match[1].upper()}M"),
    (r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b", _expand_date),
    (r"\+\d[\d -]{5,20}\d|(?:\(\d{3}\) ?|\b\d{3}-)\d{3}-\d{4}\b|\b\d{3}-0\d{3}\b", _expand_digits),
    (r"(?<![\d$£€.,:])(?:\d{7,}|0\d{2,})\b", _expand_digits),
    (r"(?<![\w-])([$£€]?\d[\d:.,]{0,9}(?: [AP]M)?) ?[-–] ?(?=[$£€]?\d)", r"\1 to "),
    (rf"([$£€])({_AMOUNT})(\.\d+)?( (?:thousand|million|billion))?", _expand_price),
    (r"\b([01]?\d|2[0-4]):([0-5]\d)\b( [AP]M)?", _expand_time),
    (rf"(?<=\d) ?({'|'.join(_UNITS)})\b", lambda match: f" {_UNITS[match[1]]}"),
    (r"\b24/7\b", "24 7"),
    (r"#(?=\d)", "number "),
]


def normalize_for_tts(text: str) -> str:
    """Remove Markdown from `text`, and expand prices, times, dates, phone numbers and units."""
    for pattern, replacement in _RULES:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())
