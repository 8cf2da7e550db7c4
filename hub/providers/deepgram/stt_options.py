"""The settings of a Deepgram stream, their validation, and the query parameters that they produce."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from hub.audio.g711 import SAMPLE_RATE
from hub.providers.common.keyterms import join_lines
from hub.schema.base import ChoiceLabels, ConfigModel, MultilineStr, TextArea, ValidationIssue
from hub.text.languages import get_base_language

MAX_KEYWORDS = 100
ENDPOINTING_MS = 400  # The silence that ends a sentence. Deepgram's default of 10 ms splits at each breath.
UTTERANCE_END_MS = 1000  # The gap between words that ends a sentence when noise defeats endpointing.

_GENERAL_MODEL = re.compile(r"nova(-[23])?(-general)?")
_ENGLISH_ONLY_MODEL = re.compile(
    r"(nova|nova-2|enhanced|base)-"
    r"(phonecall|meeting|finance|conversationalai|voicemail|video|medical|drivethru|automotive)"
)
# Deepgram rejects a regional tag for which it has no model.
_REGIONAL_TAGS = {
    tag.lower(): tag
    for tag in (
        *("en-US", "en-GB", "en-AU", "en-IN", "en-NZ", "es-419", "fr-CA", "pt-BR", "pt-PT"),
        *("de-CH", "nl-BE", "zh-CN", "zh-TW", "zh-HK", "zh-Hans", "zh-Hant"),
    )
}
_LANGUAGE_ALIASES = {"mul": "multi", "nb": "no"}
_NUMBER_REDACTION_LANGUAGES = ("da", "de", "en", "es", "fr", "it", "nl", "no", "pl", "pt", "sv", "multi")
_REDACTION_LABELS = {
    "pci": "Payment cards",
    "pii": "Personal details",
    "phi": "Health details",
    "ssn": "Social security numbers",
    "numbers": "Numbers",
    "aggressive_numbers": "Numbers, aggressively",
}
Redaction = Literal["pci", "pii", "phi", "ssn", "numbers", "aggressive_numbers"]


def _wrap_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class DeepgramSttSettings(ConfigModel):
    dictation: bool = Field(
        False, title="Dictation", description='Writes a spoken "comma" or "period" as its mark. English only.'
    )
    filler_words: bool = Field(False, title="Filler words", description='Keeps "uh" and "um". English only.')
    interim_results: bool = Field(
        True,
        title="Interim results",
        description="Guesses at a sentence while it is spoken. A redacted call has none.",
    )
    keywords: Annotated[MultilineStr, TextArea(3), BeforeValidator(join_lines)] = Field(
        "",
        max_length=2000,
        title="Keywords / Keyterm",
        description="Names and jargon to listen for, one on each line. Before Nova-3, Acme:2 adds a weight.",
    )
    numerals: bool = Field(False, title="Numerals", description="Writes numbers as digits.")
    profanity_filter: bool = Field(False, title="Profanity filter", description="Masks swear words.")
    punctuate: bool = Field(True, title="Punctuate", description="Adds punctuation and capitals.")
    redact: Annotated[list[Redaction], ChoiceLabels(_REDACTION_LABELS), BeforeValidator(_wrap_in_list)] = (
        Field(
            [], title="Redact", description="What Deepgram replaces with a tag. All but numbers need English."
        )
    )
    smart_format: bool = Field(
        False,
        title="Smart format",
        description="Punctuates, and writes dates, times and amounts as people do. Text may come later.",
    )

    @property
    def keyterms(self) -> list[str]:
        return [term for line in self.keywords.splitlines() if (term := line.strip())]

    @property
    def has_interim_results(self) -> bool:
        return self.interim_results and not self.redact

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if self.dictation and not self.punctuate:
            yield ValidationIssue(("dictation",), "Dictation needs Punctuate.")
        if len(self.keyterms) > MAX_KEYWORDS:
            yield ValidationIssue(("keywords",), f"Give at most {MAX_KEYWORDS}.")

    def validate_for_model(self, model: str, language: str) -> Iterator[ValidationIssue]:
        base_language = get_base_language(resolve_language(model, language))
        for name in ("dictation", "filler_words"):
            if getattr(self, name) and base_language != "en":
                yield ValidationIssue((name,), "Deepgram has this only in English.")
        if self.filler_words and not _GENERAL_MODEL.fullmatch(model):
            yield ValidationIssue(("filler_words",), "Deepgram has this only in its general Nova models.")
        if _supports_keyterms(model) and any(re.search(r":-?[\d.]+$", term) for term in self.keyterms):
            yield ValidationIssue(
                ("keywords",), f"{model} takes no weights. Remove the colon and the number."
            )
        # Deepgram would silently skip redaction, while the hub reported the transcript as redacted.
        if self.redact and base_language not in _NUMBER_REDACTION_LANGUAGES:
            yield ValidationIssue(("redact",), "Deepgram does not redact this language.")
        elif base_language != "en" and not all(category.endswith("numbers") for category in self.redact):
            yield ValidationIssue(("redact",), "In this language Deepgram redacts only numbers.")

    def build_query(self, model: str, language: str, extra_options: dict[str, Any]) -> dict[str, Any]:
        parameters = self.model_dump(exclude={"keywords"}) | {
            "model": model,
            "language": resolve_language(model, language),
            get_keyterm_parameter(model): self.keyterms,
            "interim_results": self.has_interim_results,
            "endpointing": ENDPOINTING_MS,
        }
        query = {name: value for name, value in parameters.items() if value} | extra_options
        if query.get("interim_results") in (True, "true"):
            query.setdefault("utterance_end_ms", UTTERANCE_END_MS)
        return query | {"encoding": "mulaw", "sample_rate": SAMPLE_RATE, "channels": 1}


def validate_model(model: str, language: str) -> Iterator[ValidationIssue]:
    if model.startswith("flux"):
        yield ValidationIssue(
            ("model",), "Flux models have an API that the hub does not speak. Choose a Nova model."
        )
    if is_english_only(model) and resolve_language(model, language) != "en":
        yield ValidationIssue(
            ("language",), f"{model} knows only English. Choose a general model, such as nova-3."
        )


def resolve_language(model: str, tag: str) -> str:
    """Return the language that `model` supports and that is closest to the BCP 47 `tag`."""
    base = get_base_language(tag) or "en"
    regional = _REGIONAL_TAGS.get(tag.lower()) if re.fullmatch(r"nova-[23](-general)?", model) else None
    return regional or _LANGUAGE_ALIASES.get(base, base)


def is_english_only(model: str) -> bool:
    return bool(_ENGLISH_ONLY_MODEL.fullmatch(model))


def get_keyterm_parameter(model: str) -> str:
    return "keyterm" if _supports_keyterms(model) else "keywords"


def _supports_keyterms(model: str) -> bool:
    return model.startswith("nova-3")
