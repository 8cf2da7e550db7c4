"""Detection of settings that use a model which its vendor has shut down, or will within NOTICE_PERIOD."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from hub.config import provider_capabilities
from hub.config.agent.agent import Agent
from hub.config.tenant import TenantConfig, TenantProfile
from hub.providers.base import AiProvider
from hub.providers.registry import VENDORS
from hub.schema.base import FieldPath, ValidationIssue
from hub.schema.model_configs import (
    CascadeConfig,
    LlmConfig,
    ModelConfig,
    RealtimeConfig,
    TtsConfig,
    iter_with_backups,
)
from hub.schema.provider_scopes import ProviderCapability

NOTICE_PERIOD = timedelta(days=90)


class ModelShutdown(NamedTuple):
    field_path: FieldPath  # Starts with a resource's kind and key, or with a field of the tenant's profile.
    setting_label: str
    model: str
    shutdown_date: date
    replacement: str

    @property
    def is_past(self) -> bool:
        return self.shutdown_date <= get_current_date()

    @property
    def message(self) -> str:
        verb = "was shut" if self.is_past else "shuts"
        date_text = f"{self.shutdown_date.day} {self.shutdown_date:%B %Y}"
        return f"{self.model} {verb} down on {date_text}. Use {self.replacement or 'another model'}."

    def __str__(self) -> str:
        return f"{self.setting_label}: {self.message}"


class ModelReference(NamedTuple):
    """A setting that selects a model, explicitly or by default."""

    field_path: FieldPath
    setting_label: str
    config: ModelConfig


def get_current_date() -> date:
    return datetime.now(UTC).date()


def list_model_references(tenant: TenantConfig) -> list[ModelReference]:
    """List the model settings of the agents and enabled features of `tenant`."""
    return [
        *(reference for agent in tenant.agents for reference in _iter_agent_references(agent)),
        *_iter_feature_references(tenant),
    ]


def list_model_shutdowns(tenant: TenantConfig) -> list[ModelShutdown]:
    """List the past and upcoming shutdowns of the models that `tenant` uses, earliest first."""
    return sorted(
        _iter_due_shutdowns(list_model_references(tenant), tenant),
        key=lambda shutdown: shutdown.shutdown_date,
    )


def iter_shutdown_warnings(agent: Agent, tenant: TenantConfig) -> Iterator[ValidationIssue]:
    return (
        ValidationIssue(shutdown.field_path[2:], shutdown.message)
        for shutdown in _iter_due_shutdowns(list(_iter_agent_references(agent)), tenant)
    )


def find_model_shutdown(
    vendor: type[AiProvider], model: str, field_path: FieldPath = (), setting_label: str = ""
) -> ModelShutdown | None:
    """Return the shutdown of `model` if it is past or within NOTICE_PERIOD, and otherwise None."""
    retirement = vendor.info.retirements.get(model)
    if retirement and retirement.shutdown_date <= get_current_date() + NOTICE_PERIOD:
        return ModelShutdown(field_path, setting_label, model, *retirement)
    return None


def get_shutdown_search_terms() -> set[str]:
    """Return the affected model names, and the keys of the vendors that use one of them by default.

    A tenant whose stored config contains none of these strings is unaffected, and need not be parsed.
    """
    terms = set()
    for vendor_key, vendor in VENDORS.items():
        affected_models = {model for model in vendor.info.retirements if find_model_shutdown(vendor, model)}
        default_models = {
            vendor.llm_class.capabilities.summary_model,
            *(models[0] for models in map(vendor.get_models, ProviderCapability) if models),
        }
        terms |= affected_models
        if affected_models & default_models:
            terms.add(vendor_key)
    return terms


def _iter_due_shutdowns(references: list[ModelReference], tenant: TenantConfig) -> Iterator[ModelShutdown]:
    for field_path, setting_label, config in references:
        vendor = tenant.find_vendor(config)
        if not vendor:
            continue
        model = provider_capabilities.resolve_model(vendor, config)
        if shutdown := find_model_shutdown(vendor, model, field_path, setting_label):
            yield shutdown


def _iter_agent_references(agent: Agent) -> Iterator[ModelReference]:
    agent_path = (agent.kind, agent.key)
    agent_label = f"Agent {agent.key}"
    for primary_path, primary in agent.model_configs_by_path.items():
        title = (CascadeConfig if agent.cascade else Agent).model_fields[str(primary_path[-1])].title
        for backup_number, (field_path, config) in enumerate(iter_with_backups(primary_path, primary)):
            label = f"{agent_label} › {title}"
            if backup_number:
                label += f" › Backup {backup_number}"
            config_path = (*agent_path, *field_path)
            yield ModelReference((*config_path, "model"), label, config.with_default_language(agent.language))
            if isinstance(config, RealtimeConfig) and config.transcription_model:
                transcription_config = config.model_copy(update={"model": config.transcription_model})
                yield ModelReference(
                    (*config_path, "transcription_model"),
                    f"{label} › Transcription model",
                    transcription_config,
                )
    if agent.tickets.provider:
        ticket_llm = LlmConfig(provider=agent.tickets.provider, model=agent.tickets.model)
        yield ModelReference((*agent_path, "tickets", "model"), f"{agent_label} › Tickets", ticket_llm)


def _iter_feature_references(tenant: TenantConfig) -> Iterator[ModelReference]:
    for live_transcription in tenant.live_transcriptions:
        yield ModelReference(
            (live_transcription.kind, live_transcription.key, "model"),
            f"Live transcription {live_transcription.key}",
            live_transcription.build_stt_config(tenant.language),
        )
    calls = tenant.call_transcription
    voicemail = tenant.voicemail_transcription
    tts = tenant.text_to_speech
    if calls.provider:
        yield _build_feature_reference("call_transcription", calls.stt_config)
    summary = calls.summary
    if (
        summary.generation != "disabled"
        and summary.provider
        and (vendor := tenant.find_vendor(summary.llm_config))
    ):
        yield ModelReference(
            ("call_transcription", "summary", "model"),
            "Summaries",
            vendor.llm_class.resolve_summary_config(summary.llm_config),
        )
    if voicemail.enabled and voicemail.provider:
        yield _build_feature_reference("voicemail_transcription", voicemail.stt_config)
    if tts.enabled and tts.provider:
        yield _build_feature_reference("text_to_speech", TtsConfig(provider=tts.provider, model=tts.model))
    if tenant.embeddings.provider and tenant.embeddings.model:
        yield _build_feature_reference("embeddings", LlmConfig(**tenant.embeddings.to_json_object()))


def _build_feature_reference(name: str, config: ModelConfig) -> ModelReference:
    return ModelReference((name, "model"), TenantProfile.model_fields[name].title or name, config)
