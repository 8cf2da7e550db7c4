"""Config models that select the provider and model for STT, LLM, TTS or realtime, and their failover."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

import orjson
from pydantic import AfterValidator, Field

from hub.schema.base import (
    ConfigModel,
    FieldPath,
    MultilineStr,
    Name,
    ResourceRef,
    SingleLineStr,
    TextArea,
    require_pattern,
)
from hub.schema.provider_scopes import ProviderCapability


def _validate_json_object(text: str) -> str:
    try:
        if isinstance(orjson.loads(text or "{}"), dict):
            return text
    except orjson.JSONDecodeError:
        pass
    raise ValueError('Write a JSON object, such as {"top_p": 0.9}.')


VoiceId = Annotated[SingleLineStr, Field(title="Voice", description="Pick one, or type any voice's ID.")]
LanguageTag = Annotated[
    SingleLineStr,
    require_pattern(r"([a-z]{2,3}(-[A-Za-z0-9]{2,8})*)?", "Write a language code, such as en or en-GB."),
    Field(title="Language", description="Leave empty for the conversation language."),
]
VendorSettings = Annotated[dict[str, Any], Field(title="The provider's own settings")]
BACKUPS_FIELD = Field(max_length=3, title="Backups", description="Each takes over if the one above it fails.")


class ModelConfig(ConfigModel):
    """A provider, one of its models, and request options."""

    capability: ClassVar[ProviderCapability]  # Selects which of the vendor's models are suggested.

    provider: Name
    model: SingleLineStr = Field(
        "", title="Model", description="Any model's name. Leave empty for the default."
    )
    options: Annotated[MultilineStr, TextArea(3), AfterValidator(_validate_json_object)] = Field(
        "",
        max_length=10_000,
        title="Advanced provider options",
        description="A JSON object, sent to the provider unchanged. It is not kept secret.",
    )

    @property
    def extra_options(self) -> dict[str, Any]:
        return dict(orjson.loads(self.options or "{}"))

    def with_default_language(self, language: str) -> Self:
        """Return this config with `language`, if it has a language field and that is empty."""
        if getattr(self, "language", None) == "":
            return self.model_copy(update={"language": language})
        return self


class RealtimeConfig(ModelConfig):
    capability = ProviderCapability.STS

    provider: Annotated[Name, ResourceRef("providers", (ProviderCapability.STS,))] = Field(
        title="AI provider"
    )
    voice: VoiceId = ""
    transcription_model: SingleLineStr = Field(
        "", title="Transcription model", description="Writes the caller's words into the call log."
    )
    settings: VendorSettings = {}  # Validated by the vendor's realtime settings model.


class SttConfig(ModelConfig):
    capability = ProviderCapability.STT

    provider: Annotated[
        Name, ResourceRef("providers", (ProviderCapability.REALTIME_STT, ProviderCapability.STT))
    ] = Field(title="AI provider")
    language: LanguageTag = ""
    settings: VendorSettings = {}  # Validated by the vendor's STT settings model.

    @property
    def streaming_config(self) -> StreamingSttConfig:
        return StreamingSttConfig(**self.model_dump(exclude={"backups", "prompt"}))


class StreamingSttConfig(SttConfig):
    capability = ProviderCapability.REALTIME_STT


class BatchSttConfig(SttConfig):
    prompt: str = ""


class LlmConfig(ModelConfig):
    capability = ProviderCapability.TEXT

    provider: Annotated[Name, ResourceRef("providers", (ProviderCapability.TEXT,))] = Field(
        title="AI provider"
    )
    temperature: float = Field(
        0.4, ge=0, le=2, title="Temperature", description="Lower is steadier, higher is more varied."
    )


class TtsConfig(ModelConfig):
    capability = ProviderCapability.TTS

    provider: Annotated[Name, ResourceRef("providers", (ProviderCapability.TTS,))] = Field(
        title="AI provider"
    )
    language: LanguageTag = ""
    voice: VoiceId = ""


class RealtimeConfigWithBackups(RealtimeConfig):
    backups: Annotated[list[RealtimeConfig], BACKUPS_FIELD] = []


class SttConfigWithBackups(SttConfig):
    backups: Annotated[list[SttConfig], BACKUPS_FIELD] = []


class LlmConfigWithBackups(LlmConfig):
    backups: Annotated[list[LlmConfig], BACKUPS_FIELD] = []


class TtsConfigWithBackups(TtsConfig):
    backups: Annotated[list[TtsConfig], BACKUPS_FIELD] = []


ModelConfigWithBackups = (
    RealtimeConfigWithBackups | SttConfigWithBackups | LlmConfigWithBackups | TtsConfigWithBackups
)


class CascadeConfig(ConfigModel):
    stt: SttConfigWithBackups = Field(title="Speech recognition")
    llm: LlmConfigWithBackups = Field(title="Language model")
    tts: TtsConfigWithBackups = Field(title="Voice")


def iter_with_backups(
    field_path: FieldPath, config: ModelConfigWithBackups
) -> Iterator[tuple[FieldPath, ModelConfig]]:
    """Yield `config`, which is at `field_path`, and then its backups, each with its path."""
    yield field_path, config
    for index, backup in enumerate(config.backups):
        yield (*field_path, "backups", index), backup
