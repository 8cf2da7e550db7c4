"""The root config models of a tenant: its profile, and the profile together with all its resources."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from hub.config.agent.agent import Agent
from hub.config.billing import TenantLimits, TenantPrices
from hub.config.knowledge import EmbeddingsConfig, KnowledgeDirectory
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.provider_capabilities import get_settings_class
from hub.config.resource_index import NumberedResource, ResourceIndex
from hub.config.retention import RetentionPolicy
from hub.config.speech_features import (
    SPEECH_FEATURE_FIELDS,
    CallTranscriptionConfig,
    FeatureReference,
    TextToSpeechConfig,
    VoicemailTranscriptionConfig,
)
from hub.config.telephony.call_flows import CallFlow
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from hub.config.telephony.sound_files import SoundFile
from hub.config.telephony.trunks import Did, PbxRegistration, Trunk
from hub.config.telephony.twilio import TwilioAccount
from hub.config.tickets import TicketCategory, TicketPriority, TicketQueue
from hub.config.tools.ecommerce import OnlineStore
from hub.config.tools.http_tool import HttpTool
from hub.config.tools.mcp_server import McpServer
from hub.config.webhooks import Webhook
from hub.providers.base import AiProvider
from hub.providers.registry import VENDORS
from hub.schema.base import (
    ConfigModel,
    InvalidInputError,
    LanguageCode,
    Name,
    Resource,
    Slug,
    find_model_class,
)
from hub.schema.model_configs import ModelConfig
from hub.text.phone_numbers import CountryCode, get_time_zone_country


def _validate_time_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except LookupError, ValueError, OSError:
        raise ValueError("Name a time zone, such as Europe/London.") from None


class TenantProfile(ConfigModel):
    """The tenant-wide settings."""

    tenant: Slug = Field(title="Short name", description="Used in addresses, files and commands.")
    name: Name = Field(title="Name")
    timezone: Annotated[str, AfterValidator(_validate_time_zone)] = Field(
        "UTC", title="Time zone", description="For the times on pages, and the local time in prompts."
    )
    language: LanguageCode = Field("en", title="Language", description="New agents start in this language.")
    country: CountryCode = Field(
        "",
        title="Country",
        description="Such as PL, for phone numbers without a prefix. Leave empty for the time zone's.",
    )
    embeddings: EmbeddingsConfig = Field(EmbeddingsConfig(), title="Knowledge search")
    ai_disclosure: bool = Field(
        True,
        title="Agents must say that they are an AI",
        description="Article 50 of the EU AI Act asks for this at the start of a call.",
    )
    transcribe_internal_calls: bool = Field(
        False,
        title="Enable Live Transcription for internal calls",
        description="Those that one extension makes to another, directly or through a queue or ring group.",
    )
    call_transcription: CallTranscriptionConfig = Field(CallTranscriptionConfig(), title="Call Transcription")
    voicemail_transcription: VoicemailTranscriptionConfig = Field(
        VoicemailTranscriptionConfig(), title="Voicemail Transcription"
    )
    text_to_speech: TextToSpeechConfig = Field(TextToSpeechConfig(), title="Text to speech")
    limits: TenantLimits = Field(TenantLimits(), title="Limits", description="Only a system admin sets them.")
    prices: TenantPrices = Field(
        [],
        title="Selling prices",
        description="These go before the price list. Only a system admin sets them.",
    )
    retention: RetentionPolicy = Field(RetentionPolicy(), title="Retention")

    @property
    def phone_country(self) -> str:
        return self.country or get_time_zone_country(self.timezone)


class TenantConfig(TenantProfile):
    """A tenant's profile and resources. `hub.config.validation.tenant` validates it as a whole.

    Each field is named after the `kind` of its resources. A new field of this form registers a new kind.
    """

    # A slot, because pydantic copies and compares `__dict__`: a copy must not inherit the original's index.
    __slots__ = ("_index",)

    providers: list[Provider] = []
    mcp_servers: list[McpServer] = []
    http_tools: list[HttpTool] = []
    stores: list[OnlineStore] = []
    directories: list[KnowledgeDirectory] = []
    ticket_queues: list[TicketQueue] = []
    ticket_categories: list[TicketCategory] = []
    ticket_priorities: list[TicketPriority] = []
    agents: list[Agent] = []
    live_transcriptions: list[LiveTranscription] = []
    sounds: list[SoundFile] = []
    trunks: list[Trunk] = []
    extensions: list[Extension] = []
    queues: list[CallQueue] = []
    ring_groups: list[RingGroup] = []
    call_flows: list[CallFlow] = []
    registrations: list[PbxRegistration] = []
    twilio_accounts: list[TwilioAccount] = []
    dids: list[Did] = []
    webhooks: list[Webhook] = []

    def iter_resources(self) -> Iterator[Resource]:
        for kind in RESOURCE_CLASSES:
            yield from getattr(self, kind)

    @property
    def index(self) -> ResourceIndex:
        """The lookup tables for this instance, created on first use."""
        index: ResourceIndex | None = getattr(self, "_index", None)
        if index is None:
            index = ResourceIndex(self.iter_resources(), self.phone_country)
            object.__setattr__(self, "_index", index)  # The model is frozen.
        return index

    @property
    def number_plan(self) -> dict[str, NumberedResource]:
        """The resources that have a number, keyed by that number without a leading `+`."""
        return self.index.by_number

    def find_resource(self, kind: str, key: str) -> Resource | None:
        return self.index.by_kind_and_key.get((kind, key))

    def get_provider(self, name: str) -> Provider:
        return next(provider for provider in self.providers if provider.name == name)

    def get_agent(self, slug: str) -> Agent:
        return next(agent for agent in self.agents if agent.slug == slug)

    def find_vendor(self, config: ModelConfig) -> type[AiProvider] | None:
        """Return the vendor class of the provider that `config` names, or None if it does not exist."""
        for provider in self.providers:
            if provider.name == config.provider:
                return VENDORS[provider.vendor]
        return None

    def parse_vendor_settings(self, config: ModelConfig) -> ConfigModel | None:
        """Parse the vendor-specific `settings` of `config`.

        Return None if its provider does not exist, or the settings are invalid for that vendor.
        """
        if vendor := self.find_vendor(config):
            with suppress(InvalidInputError):
                return get_settings_class(vendor, type(config)).parse(getattr(config, "settings", {}))
        return None

    def get_dependents(self) -> defaultdict[tuple[str, str], list[Resource]]:
        """Map the `(kind, key)` of each resource to the resources and tenant features that reference it."""
        dependents = defaultdict(list)
        for resource in self.iter_resources():
            for target in _get_referenced_keys(resource):
                dependents[target].append(resource)
        for field_name in (*SPEECH_FEATURE_FIELDS, "embeddings"):
            title = TenantProfile.model_fields[field_name].title or field_name
            for target in _get_referenced_keys(getattr(self, field_name)):
                dependents[target].append(FeatureReference(name=title))
        return dependents


def _get_referenced_keys(model: ConfigModel) -> set[tuple[str, str]]:
    return {(ref.kind, key) for _, ref, key in model.iter_references()}


def _collect_resource_classes() -> dict[str, type[Resource]]:
    """Return the element class of each resource list of `TenantConfig`, by kind, in field order."""
    resource_classes = {}
    for field in TenantConfig.model_fields.values():
        model_class = find_model_class(field.annotation)
        if model_class and issubclass(model_class, Resource):
            resource_classes[model_class.kind] = model_class
    return resource_classes


RESOURCE_CLASSES = _collect_resource_classes()
