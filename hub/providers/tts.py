"""The text-to-speech (TTS) interface."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Protocol

from hub.core.errors import ProviderError
from hub.providers.common.tts import synthesize_in_chunks
from hub.providers.model_api import BaseVoiceApi
from hub.schema.model_configs import TtsConfig


@dataclass(frozen=True, kw_only=True)
class TtsCapabilities:
    """The limits of a vendor's TTS."""

    max_text_chars: int = 2000  # In one request. `BaseTts` splits longer text into sentences.


class Tts(Protocol):
    """The TTS requests of one account."""

    def synthesize(self, config: TtsConfig, text: str) -> Generator[bytes]:
        """Yield the speech for `text` as the audio arrives. Raise `ProviderError` on failure."""


class BaseTts(BaseVoiceApi):
    """Base class for a vendor's `Tts`. Override `_request_speech`."""

    capabilities: ClassVar[TtsCapabilities] = TtsCapabilities()

    def synthesize(self, config: TtsConfig, text: str) -> Generator[bytes]:
        request_speech = partial(self._request_speech, config)
        return synthesize_in_chunks(self.client, request_speech, text, self.capabilities.max_text_chars)

    def _request_speech(self, config: TtsConfig, text: str) -> Iterable[bytes]:
        """Send one request for `text`, which fits `max_text_chars`. The caller translates errors."""
        raise NotImplementedError(f"{self.client.label} has no TTS")

    def _require_voice(self, config: TtsConfig) -> str:
        """Return the voice for `config`, or raise `ProviderError` if its language has no default."""
        if voice := self.resolve_voice(config):
            return voice
        raise ProviderError(
            f"{self.client.label} has no usual voice for the language {config.language}. "
            "Choose a voice, or another provider."
        )
