"""The settings of Speechmatics' STT, and their encoding in the `StartRecognition` message."""

from typing import Annotated

from pydantic import Field

from hub.audio.g711 import SAMPLE_RATE
from hub.providers.client import JsonDict
from hub.providers.common.keyterms import KeytermSettings
from hub.schema.base import SECONDS
from hub.text.languages import get_base_language

ENDPOINTING_SECONDS = 0.5  # Must be less than `max_delay`.

_LANGUAGE_ALIASES = {"zh": "cmn", "nb": "no", "mul": "multi"}
_OUTPUT_LOCALES = {
    "en-us": "en-US",
    "en-gb": "en-GB",
    "en-au": "en-AU",
    "zh-tw": "cmn-Hant",
    "zh-hant": "cmn-Hant",
}


class SpeechmaticsSttSettings(KeytermSettings):
    max_delay: Annotated[float, SECONDS] = Field(
        1.0,
        ge=0.7,
        le=4,
        title="Longest delay",
        description="From a word to its final text. Longer is more accurate.",
    )
    remove_disfluencies: bool = Field(
        False, title="Remove hesitations", description='Leaves out "uh" and "um".'
    )

    def build_start_message(self, model: str, language: str, extra_options: JsonDict) -> JsonDict:
        base_language = get_base_language(language) or "en"
        config = {
            "language": _LANGUAGE_ALIASES.get(base_language, base_language),
            "output_locale": _OUTPUT_LOCALES.get(language.lower()),
            "model": model,
            "enable_partials": True,
            "max_delay": self.max_delay,
            "conversation_config": {"end_of_utterance_silence_trigger": ENDPOINTING_SECONDS},
            "additional_vocab": [{"content": term} for term in self.keyterms],
            "transcript_filtering_config": {"remove_disfluencies": True}
            if self.remove_disfluencies
            else None,
        }
        return {
            "message": "StartRecognition",
            "audio_format": {"type": "raw", "encoding": "mulaw", "sample_rate": SAMPLE_RATE},
            "transcription_config": {name: value for name, value in config.items() if value} | extra_options,
        }
