"""The settings of the batch speech features: call and voicemail transcription, summaries and TTS."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from hub.schema.base import (
    ChoiceLabels,
    ConfigModel,
    MultilineStr,
    Resource,
    ResourceRef,
    SingleLineStr,
    TextArea,
    ValidationIssue,
)
from hub.schema.model_configs import BatchSttConfig, LanguageTag, LlmConfig
from hub.schema.provider_scopes import ProviderCapability

ModelName = Annotated[
    SingleLineStr, Field(title="Model", description="Any model's name. Leave empty for the default.")
]
_PROVIDER_REQUIRED_MESSAGE = "Choose a provider."
# The fields of `TenantProfile` that hold these settings.
SPEECH_FEATURE_FIELDS = ("call_transcription", "voicemail_transcription", "text_to_speech")


class FeatureReference(Resource):
    """A pseudo-resource that represents a tenant feature in the list of a provider's dependents."""

    kind = "features"
    noun = "setting"

    name: str


class BatchTranscriptionConfig(ConfigModel):
    provider: Annotated[SingleLineStr, ResourceRef("providers", (ProviderCapability.STT,))] = Field(
        "", title="AI Provider"
    )
    model: ModelName = ""
    language: LanguageTag = Field(
        "", description="Leave empty to detect it. A service that cannot takes the tenant's."
    )
    prompt: Annotated[MultilineStr, TextArea(3)] = Field(
        "", max_length=2000, title="Prompt", description="Names and terms that the service should expect."
    )

    @property
    def stt_config(self) -> BatchSttConfig:
        return BatchSttConfig(**self.model_dump(include=set(BatchTranscriptionConfig.model_fields)))


class SummaryConfig(ConfigModel):
    generation: Annotated[
        Literal["disabled", "automatic", "on_demand"],
        ChoiceLabels({"disabled": "Disable", "automatic": "Automatic", "on_demand": "On-Demand"}),
    ] = Field("disabled", title="Summary Generation")
    provider: Annotated[SingleLineStr, ResourceRef("providers", (ProviderCapability.TEXT,))] = Field(
        "", title="Summary AI Provider"
    )
    model: ModelName = Field("", title="Summary Model")
    prompt: Annotated[MultilineStr, TextArea(4)] = Field(
        "Write a short summary of the call: why the caller rang, what was agreed, and what is left to do.",
        min_length=1,
        max_length=10_000,
        title="Prompt",
        description="It must ask for a summary, and may say what goes in it and how long it is.",
    )

    @property
    def llm_config(self) -> LlmConfig:
        return LlmConfig(provider=self.provider, model=self.model, temperature=0.2)


class CallTranscriptionConfig(BatchTranscriptionConfig):
    """Post-call transcription and summary settings. The feature is disabled while `provider` is empty."""

    summary: SummaryConfig = Field(SummaryConfig(), title="Summary")
    allow_in_self_care: bool = Field(
        False,
        title="Allow Transcription in OSC",
        description="End users may read the transcripts and summaries of their calls, and ask for them.",
    )
    disable_on_demand: bool = Field(False, title="Disable Transcription On-Demand")
    disable_automatic: bool = Field(False, title="Disable Automatic Transcription")

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if self.summary.generation != "disabled" and not self.summary.provider:
            yield ValidationIssue(("summary", "provider"), _PROVIDER_REQUIRED_MESSAGE)


class VoicemailTranscriptionConfig(BatchTranscriptionConfig):
    enabled: bool = Field(False, title="Enable Service")
    by_default: bool = Field(
        True,
        title="Transcribe by Default",
        description="For extensions that do not say yes or no themselves.",
    )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if self.enabled and not self.provider:
            yield ValidationIssue(("provider",), _PROVIDER_REQUIRED_MESSAGE)


class TextToSpeechConfig(ConfigModel):
    enabled: bool = Field(False, title="Enable TTS")
    provider: Annotated[SingleLineStr, ResourceRef("providers", (ProviderCapability.TTS,))] = Field(
        "", title="Provider"
    )
    model: ModelName = ""

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if self.enabled and not self.provider:
            yield ValidationIssue(("provider",), _PROVIDER_REQUIRED_MESSAGE)
