"""Model and voice selection, which the STT, TTS, LLM and realtime base classes share."""

from collections.abc import Mapping
from typing import ClassVar

from hub.providers.client import ApiClient
from hub.schema.model_configs import ModelConfig, RealtimeConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability


class BaseModelApi:
    """One of a vendor's APIs. The class describes it, and an instance calls it through `client`."""

    models: ClassVar[tuple[str, ...]] = ()  # Suggestions, with the default first.

    def __init__(self, client: ApiClient) -> None:
        self.client = client

    @classmethod
    def get_models(cls, scope: ProviderCapability) -> tuple[str, ...]:
        return cls.models

    @classmethod
    def resolve_model(cls, config: ModelConfig) -> str:
        """Return `config.model`, or else the default model, or "" if there is no default."""
        return config.model or next(iter(cls.get_models(config.capability)), "")


class BaseVoiceApi(BaseModelApi):
    """An API that produces speech: TTS or realtime."""

    voices: ClassVar[tuple[str, ...]] = ()
    voice_labels: ClassVar[Mapping[str, str]] = {}  # Display names of voices whose IDs are opaque.

    @classmethod
    def list_voices(cls, language: str) -> tuple[str, ...]:
        """Return the suggested voices for `language`, with the default first."""
        return cls.voices

    @classmethod
    def resolve_voice(cls, config: RealtimeConfig | TtsConfig) -> str:
        """Return `config.voice`, or else the default voice for its language, or "" if there is none."""
        language = config.language if isinstance(config, TtsConfig) else ""
        return config.voice or next(iter(cls.list_voices(language)), "")
