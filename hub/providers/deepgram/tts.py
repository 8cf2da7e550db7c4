"""TTS through Deepgram's `/speak` endpoint. Each voice is a model."""

from collections.abc import Iterator
from typing import Any

from hub.audio.g711 import SAMPLE_RATE
from hub.core.errors import ProviderError
from hub.providers.base import ModelCatalog
from hub.providers.common.tts import find_voices, iter_raw_audio
from hub.providers.deepgram.client import DeepgramApiClient
from hub.providers.error_mapping import get_text_field
from hub.providers.tts import BaseTts, TtsCapabilities
from hub.schema.model_configs import RealtimeConfig, TtsConfig

MAX_TEXT_CHARS = 2000

_VOICE_NAMES = {
    "en": "thalia andromeda helena apollo arcas aries",
    "de": "viktoria julius elara fabian",
    "es": "celeste nestor estrella diana javier",
    "fr": "agathe hector",
    "it": "livia dionisio melia elio",
    "ja": "izanami fujin uzume ebisu",
    "nl": "rhea sander beatrix lars",
}
VOICES = {
    code: tuple(f"aura-2-{name}-{code}" for name in names.split()) for code, names in _VOICE_NAMES.items()
}


def parse_voice_catalog(response: dict[str, Any]) -> ModelCatalog:
    """Return the Aura voices in `response`. This API version can synthesize no others."""
    voices = {get_text_field(voice, "canonical_name"): voice for voice in response.get("tts") or ()}
    return ModelCatalog(
        voices={name: _format_voice_label(voice) for name, voice in voices.items() if name.startswith("aura")}
    )


def _format_voice_label(voice: dict[str, Any]) -> str:
    traits = [get_text_field(voice, "architecture"), *(voice.get("languages") or ())[-1:]]
    traits.append(get_text_field(voice.get("metadata") or {}, "accent"))
    return f"{get_text_field(voice, 'name').title()} ({', '.join(filter(None, traits))})"


class DeepgramTts(BaseTts):
    capabilities = TtsCapabilities(max_text_chars=MAX_TEXT_CHARS)
    voices = tuple(voice for voices in VOICES.values() for voice in voices)

    client: DeepgramApiClient

    @classmethod
    def list_voices(cls, language: str) -> tuple[str, ...]:
        return find_voices(VOICES, language)

    @classmethod
    def resolve_voice(cls, config: RealtimeConfig | TtsConfig) -> str:
        """Read the voice from `config.voice` or `config.model`, since Deepgram calls a voice a model."""
        voice = super().resolve_voice(config)
        return voice if config.voice or voice.startswith(config.model) else config.model

    def _request_speech(self, config: TtsConfig, text: str) -> Iterator[bytes]:
        client = self.client
        voice = self._require_voice(config)
        if not voice.startswith(config.model):
            raise ProviderError(
                f"{client.label}'s voice {voice} is not of {config.model}. Leave the model empty."
            )
        query = {
            "model": voice,
            **config.extra_options,
            "encoding": "mulaw",
            "sample_rate": SAMPLE_RATE,
            "container": "none",
        }
        client.trace_redacted("sent", {"type": "speak.request", "query": query, "text": text})
        with client.http_api.generate_speech(query, text) as response:
            yield from iter_raw_audio(response)
