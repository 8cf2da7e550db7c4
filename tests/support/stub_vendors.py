"""Stub vendors: one with every capability, and one that hosts its agents and ignores some settings."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from hub.config.model_deprecations import get_current_date
from hub.providers.base import AiProvider, ModelCatalog, ModelRetirement, ProviderInfo
from hub.providers.embeddings import BaseEmbeddings
from hub.providers.llm import BaseLlm
from hub.providers.realtime import BaseRealtimeModel, RealtimeCapabilities
from hub.providers.stt import BaseStt, SttCapabilities
from hub.providers.tts import BaseTts
from hub.schema.base import ChoiceLabels, ConfigModel, ValidationIssue
from hub.schema.provider_scopes import ProviderCapability

STUB_MODELS = ("steady", "fresh", "old")
STUB_VOICE_LABELS = {"v1": "Ann", "v2": "Bob"}


class StubVendorSettings(ConfigModel):
    search: bool = Field(False, title="Web search")
    results: int = Field(5, ge=1, le=10, title="Number of results")
    places: Annotated[list[str], ChoiceLabels({"web": "The web", "news": "The news"})] = Field(
        [], title="Places"
    )

    def iter_issues(self):
        if self.places and not self.search:
            yield ValidationIssue(("places",), "Turn on the search.")


class StubVendorStt(BaseStt):
    capabilities = SttCapabilities(supports_streaming=True, settings_model=StubVendorSettings)
    models = streaming_models = STUB_MODELS


class StubVendorTts(BaseTts):
    models = STUB_MODELS
    voices = tuple(STUB_VOICE_LABELS)
    voice_labels = STUB_VOICE_LABELS


class StubVendorLlm(BaseLlm):
    models = STUB_MODELS


class StubVendorRealtimeModel(BaseRealtimeModel):
    capabilities = RealtimeCapabilities(settings_model=StubVendorSettings)
    models = STUB_MODELS
    voices = tuple(STUB_VOICE_LABELS)
    voice_labels = STUB_VOICE_LABELS

    @classmethod
    def validate_config(cls, config):
        if config.model == "fresh" and config.settings.get("search"):
            yield ValidationIssue(("model",), "It cannot search.")


class StubVendorEmbeddings(BaseEmbeddings):
    pass


class FullFeaturedVendor(AiProvider):
    info = ProviderInfo(
        key="talker",
        label="Talker",
        scopes=tuple(ProviderCapability),
        accepts_url=False,
        beta_models=frozenset({"fresh"}),
        retirements={
            model: ModelRetirement(get_current_date() + timedelta(days), "steady")
            for model, days in (("gone", -1), ("old", 89), ("ageing", 92))
        },
    )
    stt_class = StubVendorStt
    tts_class = StubVendorTts
    llm_class = StubVendorLlm
    realtime_class = StubVendorRealtimeModel
    embeddings_class = StubVendorEmbeddings
    catalog_requests = None

    def list_models(self, capability):
        self.catalog_requests.append(capability)
        return ModelCatalog(["own", "gone"], {"v3": "<Clone>"})


class HostedAgentRealtimeModel(BaseRealtimeModel):
    capabilities = RealtimeCapabilities(ignored_settings=frozenset({"prompt", "opening", "realtime.voice"}))


class HostedAgentVendor(AiProvider):
    info = ProviderInfo(
        key="host",
        label="Host",
        scopes=(ProviderCapability.STS, ProviderCapability.TEXT),
        accepts_url=False,
        required_model_labels={
            ProviderCapability.STS: "Agent ID",
            ProviderCapability.TEXT: "Deployment name",
        },
    )
    realtime_class = HostedAgentRealtimeModel
