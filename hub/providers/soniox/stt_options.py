"""The settings of Soniox's STT, and their encoding in a stream's first message."""

from typing import Annotated

from pydantic import Field

from hub.audio.g711 import SAMPLE_RATE
from hub.providers.client import JsonDict
from hub.providers.common.keyterms import KeytermSettings
from hub.schema.base import MultilineStr, TextArea
from hub.text.languages import get_base_language

_LANGUAGE_ALIASES = {"nb": "no", "fil": "tl"}


class SonioxSttSettings(KeytermSettings):
    background: Annotated[MultilineStr, TextArea(3)] = Field(
        "", max_length=4000, title="Background", description="A few sentences on what the calls are about."
    )
    strict_language: bool = Field(
        False,
        title="Keep to the language",
        description="Otherwise the language is a hint, and Soniox follows a speaker who changes it.",
    )

    def build_start_message(self, model: str, language: str, extra_options: JsonDict) -> JsonDict:
        hint = get_language_hint(language)
        overridable = {
            "model": model,
            "enable_endpoint_detection": True,
            "language_hints": [hint] if hint else [],
            "language_hints_strict": bool(hint) and self.strict_language,
            "context": _drop_empty_values({"terms": self.keyterms, "text": self.background}),
        }
        required = {"audio_format": "mulaw", "sample_rate": SAMPLE_RATE, "num_channels": 1}
        return _drop_empty_values(overridable) | extra_options | required


def get_language_hint(language: str) -> str:
    """Return the two-letter code that Soniox requires for `language`, or "" for automatic detection."""
    base_language = get_base_language(language)
    code = _LANGUAGE_ALIASES.get(base_language, base_language)
    return code if len(code) == 2 else ""


def _drop_empty_values(fields: JsonDict) -> JsonDict:
    return {name: value for name, value in fields.items() if value}
