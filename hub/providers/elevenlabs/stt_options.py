"""The settings of ElevenLabs' Scribe STT, and their encoding in the query."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from hub.providers.client import JsonDict
from hub.providers.common.keyterms import KeytermSettings
from hub.providers.elevenlabs.audio_formats import ULAW_FORMAT
from hub.schema.base import SECONDS, ValidationIssue
from hub.text.languages import get_base_language

MAX_KEYTERMS = 50
MAX_KEYTERM_CHARS = 20


class ElevenLabsSttSettings(KeytermSettings):
    pause_seconds: Annotated[float, SECONDS] = Field(
        0.6,
        ge=0.3,
        le=3,
        title="Pause that ends a sentence",
        description="Shorter gives text sooner, and cuts more sentences in two.",
    )
    no_verbatim: bool = Field(
        False, title="Leave out filler words", description='Drops "um", false starts and repeats.'
    )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if len(self.keyterms) > MAX_KEYTERMS or any(len(term) > MAX_KEYTERM_CHARS for term in self.keyterms):
            yield ValidationIssue(
                ("terms",), f"Give at most {MAX_KEYTERMS}, of up to {MAX_KEYTERM_CHARS} characters each."
            )

    def build_query(self, model: str, language: str, extra_options: JsonDict) -> JsonDict:
        overridable = {
            "model_id": model,
            "language_code": "" if language == "mul" else get_base_language(language),
            "vad_silence_threshold_secs": self.pause_seconds,
            "keyterms": self.keyterms,
            "no_verbatim": self.no_verbatim,
        }
        required = {"audio_format": ULAW_FORMAT, "commit_strategy": "vad", "include_timestamps": True}
        return {name: value for name, value in overridable.items() if value} | extra_options | required
