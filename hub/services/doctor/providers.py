"""Checks of a tenant's providers: each capability of each provider, with the models that the tenant uses."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from hub.config.model_deprecations import (
    ModelReference,
    ModelShutdown,
    list_model_references,
    list_model_shutdowns,
)
from hub.config.provider import Provider
from hub.config.tenant import TenantConfig
from hub.core.errors import ProviderError
from hub.providers.base import AiProvider
from hub.providers.errors import ModelLoadingError
from hub.providers.health_checks import probe_provider
from hub.providers.registry import VENDORS
from hub.schema.model_configs import (
    BatchSttConfig,
    LlmConfig,
    ModelConfig,
    RealtimeConfig,
    StreamingSttConfig,
    SttConfig,
    TtsConfig,
)
from hub.schema.provider_scopes import ProviderCapability
from hub.services.doctor.results import CheckResult, DoctorCheck

# For a capability that no setting uses. `SttConfig` stands in for batch STT, whose model may be a large
# download.
_DEFAULT_MODEL_CONFIGS = {
    config_class.capability: config_class
    for config_class in (RealtimeConfig, StreamingSttConfig, SttConfig, TtsConfig, LlmConfig)
}


def iter_provider_checks(tenant: TenantConfig) -> Iterator[DoctorCheck]:
    # A realtime session's transcription model is checked as part of that session's config.
    references = [
        reference
        for reference in list_model_references(tenant)
        if reference.field_path[-1] != "transcription_model"
    ]
    for provider in tenant.providers:
        provider_references = [
            reference for reference in references if reference.config.provider == provider.name
        ]
        model_references = [
            reference for reference in provider_references if reference.field_path[0] != "embeddings"
        ]
        for capability in provider.scopes:
            if matching := [
                reference
                for reference in model_references
                if _get_capability(reference.config, provider) is capability
            ]:
                yield from _iter_used_capability_checks(provider, capability, matching, tenant.language)
            else:
                yield _build_unused_capability_check(provider, capability, tenant.language)
        if tenant.embeddings.provider == provider.name:
            model = tenant.embeddings.model
            subject = _format_subject(provider, "Embeddings", model)
            yield partial(
                _run_provider_check, provider, subject, partial(_check_embeddings, model), "Knowledge search"
            )
    yield from (partial(_check_model_shutdown, shutdown) for shutdown in list_model_shutdowns(tenant))


def _get_capability(model_settings: ModelConfig, provider: Provider) -> ProviderCapability:
    """Return the capability that `model_settings` uses. An agent's STT can be streaming or not."""
    if not isinstance(model_settings, SttConfig) or isinstance(
        model_settings, StreamingSttConfig | BatchSttConfig
    ):
        return model_settings.capability
    is_streaming = VENDORS[provider.vendor].stt_class.is_streaming_for_agents(model_settings)
    preferred = ProviderCapability.REALTIME_STT if is_streaming else ProviderCapability.STT
    fallback = ProviderCapability.STT if is_streaming else ProviderCapability.REALTIME_STT
    return preferred if preferred in provider.scopes else fallback


def _iter_used_capability_checks(
    provider: Provider, capability: ProviderCapability, references: list[ModelReference], language: str
) -> Iterator[DoctorCheck]:
    """Yield one check for each distinct request that `references` would make."""
    vendor = VENDORS[provider.vendor]
    groups = defaultdict(list)
    for reference in references:
        is_batch = isinstance(reference.config, BatchSttConfig)
        groups[is_batch, reference.config.model_dump_json(exclude={"backups"})].append(reference)
    for group in groups.values():
        model_settings = group[0].config
        if isinstance(model_settings, BatchSttConfig) and not vendor.stt_class.capabilities.detects_language:
            model_settings = model_settings.with_default_language(language)
        subject = _format_subject(provider, capability.label, vendor.resolve_model(model_settings))
        yield partial(
            _run_provider_check,
            provider,
            subject,
            partial(probe_provider, config=model_settings),
            "; ".join(reference.setting_label for reference in group),
        )


def _build_unused_capability_check(
    provider: Provider, capability: ProviderCapability, language: str
) -> DoctorCheck:
    vendor = VENDORS[provider.vendor]
    model_settings = _DEFAULT_MODEL_CONFIGS[capability](provider=provider.name)
    model_settings = (
        model_settings.with_default_language(language)
        if vendor.supports_language(language)
        else model_settings
    )
    if capability in vendor.info.required_model_labels or not vendor.resolve_model(model_settings):
        return partial(
            _run_provider_check,
            provider,
            _format_subject(provider, capability.label),
            _check_credentials_only,
        )
    return partial(
        _run_provider_check,
        provider,
        _format_subject(provider, capability.label, vendor.resolve_model(model_settings)),
        partial(probe_provider, config=model_settings),
    )


def _run_provider_check(
    provider: Provider, subject: str, probe: Callable[[AiProvider], str], setting_labels: str = ""
) -> CheckResult:
    try:
        return CheckResult("passed", subject, probe(provider.create_client()))
    except ModelLoadingError as error:
        return CheckResult("warning", subject, f"{error} Try again once it is ready.")
    except ProviderError as error:
        return CheckResult(
            "failed",
            subject,
            f"{error} Used by: {setting_labels}." if setting_labels else f"{error} No setting uses it.",
        )


def _check_credentials_only(vendor: AiProvider) -> str:
    return f"{vendor.check_credentials()} No setting names a model to try."


def _check_embeddings(model: str, vendor: AiProvider) -> str:
    return f"It gave a vector of {vendor.embeddings.embed_texts(model, ['Hello.']).shape[1]} numbers."


def _check_model_shutdown(shutdown: ModelShutdown) -> CheckResult:
    return CheckResult("failed" if shutdown.is_past else "warning", shutdown.setting_label, shutdown.message)


def _format_subject(provider: Provider, *parts: str) -> str:
    return " › ".join(filter(None, [provider.name, *parts]))
