"""`AiProvider`, which bundles a vendor's description with its STT, TTS, LLM and realtime interfaces."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import date
from typing import ClassVar, NamedTuple, Self

from hub.cdr.usage_counter import UsageCounter
from hub.providers.client import ApiClient, TraceCallback, discard_trace
from hub.providers.embeddings import BaseEmbeddings, Embeddings
from hub.providers.llm import BaseLlm, Llm
from hub.providers.metering import (
    MeteredEmbeddings,
    MeteredLlm,
    MeteredRealtimeModel,
    MeteredStt,
    MeteredTts,
    ProviderMeter,
)
from hub.providers.model_api import BaseModelApi, BaseVoiceApi
from hub.providers.realtime import BaseRealtimeModel, RealtimeModel
from hub.providers.stt import BaseStt, Stt
from hub.providers.tts import BaseTts, Tts
from hub.schema.base import ValidationIssue
from hub.schema.credentials import CredentialField
from hub.schema.model_configs import ModelConfig, RealtimeConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from hub.text.languages import get_base_language

API_KEY_FIELD = CredentialField("api_key", "API key")


class ModelRetirement(NamedTuple):
    shutdown_date: date
    replacement: str


class ModelCatalog(NamedTuple):
    """The models, voices and languages of an account. A field is empty if the vendor does not list it."""

    models: Sequence[str] = ()
    voices: Mapping[str, str] = {}  # Display names by voice ID.
    languages: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class ProviderInfo:
    """A vendor's identity, form labels and account-wide limits."""

    key: str  # The value of `vendor` in a provider's configuration.
    label: str
    note: str = ""  # Shown wherever the vendor is selected.
    scopes: tuple[ProviderCapability, ...]
    credential_fields: tuple[CredentialField, ...] = ()
    accepts_url: bool = True
    default_url: str = ""
    # Labels of the model field in scopes where it names a resource of the account, such as a deployment.
    required_model_labels: Mapping[ProviderCapability, str] = field(default_factory=dict)
    optional_model_labels: Mapping[ProviderCapability, str] = field(default_factory=dict)
    beta_models: frozenset[str] = frozenset()
    retirements: Mapping[str, ModelRetirement] = field(default_factory=dict)  # By model.
    languages: tuple[str, ...] = ()  # Base language codes. Empty means unrestricted.
    max_concurrent_calls: int | None = None  # On one machine.
    is_deprecated: bool = False  # It still works, but forms advise against it.


class AiProvider:
    """A subclass describes a vendor, and an instance is one account with it. Instances are cheap.

    The `*_class` attributes hold each interface's capabilities and need no account. An interface that the
    vendor lacks keeps its base class, whose requests raise `NotImplementedError`. The properties `stt`,
    `tts`, `llm`, `realtime` and `embeddings` make requests, and record their usage after `with_metering`.
    """

    info: ClassVar[ProviderInfo]
    client_class: ClassVar[type[ApiClient]] = ApiClient
    stt_class: ClassVar[type[BaseStt]] = BaseStt
    tts_class: ClassVar[type[BaseTts]] = BaseTts
    llm_class: ClassVar[type[BaseLlm]] = BaseLlm
    realtime_class: ClassVar[type[BaseRealtimeModel]] = BaseRealtimeModel
    embeddings_class: ClassVar[type[BaseEmbeddings]] = BaseEmbeddings

    def __init__(self, url: str, secrets: Mapping[str, str], trace: TraceCallback = discard_trace) -> None:
        self.client = self.client_class(self.info.label, url, secrets, trace)
        self.enabled_scopes: Sequence[ProviderCapability] = ()  # Those that `check_credentials` exercises.
        self._meter: ProviderMeter | None = None

    @classmethod
    def validate_credentials(cls, credentials: Mapping[str, str]) -> Iterator[ValidationIssue]:
        """Validate newly entered `credentials`, in which an empty value means "keep the saved one"."""
        return iter(())

    @classmethod
    def supports_language(cls, language: str) -> bool:
        if not (language and cls.info.languages):
            return True
        return get_base_language(language) in cls.info.languages

    @classmethod
    def supports_embeddings(cls) -> bool:
        return cls.embeddings_class is not BaseEmbeddings

    @classmethod
    def get_api_class(cls, scope: ProviderCapability) -> type[BaseModelApi]:
        match scope:
            case ProviderCapability.STT | ProviderCapability.REALTIME_STT:
                return cls.stt_class
            case ProviderCapability.TEXT:
                return cls.llm_class
            case _:
                return cls.get_voice_api_class(scope)

    @classmethod
    def get_voice_api_class(cls, scope: ProviderCapability) -> type[BaseVoiceApi]:
        return cls.realtime_class if scope == ProviderCapability.STS else cls.tts_class

    @classmethod
    def get_models(cls, scope: ProviderCapability) -> tuple[str, ...]:
        """Return the suggested models for `scope`, with the default first."""
        return cls.get_api_class(scope).get_models(scope)

    @classmethod
    def resolve_model(cls, config: ModelConfig) -> str:
        """Return the model that a request with `config` would use, or "" if there is none."""
        return cls.get_api_class(config.capability).resolve_model(config)

    @classmethod
    def resolve_voice(cls, config: RealtimeConfig | TtsConfig) -> str:
        """Return the voice that a request with `config` would use, or "" if there is none."""
        return cls.get_voice_api_class(config.capability).resolve_voice(config)

    def with_metering(self, provider_name: str, usage_counter: UsageCounter) -> Self:
        """Return a copy whose requests are recorded in `usage_counter` under `provider_name`."""
        metered = copy(self)
        metered._meter = ProviderMeter(usage_counter, provider_name, self.info.key)
        return metered

    @property
    def stt(self) -> Stt:
        stt = self.stt_class(self.client)
        return MeteredStt(stt, self._meter) if self._meter else stt

    @property
    def tts(self) -> Tts:
        tts = self.tts_class(self.client)
        return MeteredTts(tts, self._meter) if self._meter else tts

    @property
    def llm(self) -> Llm:
        llm = self.llm_class(self.client)
        return MeteredLlm(llm, self._meter) if self._meter else llm

    @property
    def realtime(self) -> RealtimeModel:
        model = self.realtime_class(self.client)
        return MeteredRealtimeModel(model, self._meter) if self._meter else model

    @property
    def embeddings(self) -> Embeddings:
        embeddings = self.embeddings_class(self.client)
        return MeteredEmbeddings(embeddings, self._meter) if self._meter else embeddings

    def synthesize(self, config: RealtimeConfig | TtsConfig, text: str) -> Generator[bytes]:
        """Synthesize `text` through `realtime` or `tts`, according to the type of `config`."""
        if isinstance(config, RealtimeConfig):
            return self.realtime.synthesize(config, text)
        return self.tts.synthesize(config, text)

    def check_credentials(self) -> str:
        """Make a real request, and describe its result in a sentence. Raise `ProviderError` on failure."""
        raise NotImplementedError(f"{self.info.label} has no credential check")

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        """Fetch the account's catalog for `scope`. It is empty if the vendor publishes none."""
        return ModelCatalog()
