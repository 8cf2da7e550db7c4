"""Validation of a tenant's whole configuration: references, number conflicts, loops and speech features."""

from collections import defaultdict
from collections.abc import Iterator

from hub.config.agent.agent import Agent
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.provider_capabilities import validate_required_model
from hub.config.resource_index import NumberedResource
from hub.config.speech_features import SPEECH_FEATURE_FIELDS, BatchTranscriptionConfig
from hub.config.telephony.extensions import Extension
from hub.config.telephony.loop_detection import find_overflow_loops
from hub.config.telephony.trunks import Trunk
from hub.config.tenant import RESOURCE_CLASSES, TenantConfig, TenantProfile
from hub.config.validation.agent import iter_agent_errors
from hub.config.webhooks import MAX_WEBHOOKS
from hub.providers.registry import VENDORS
from hub.schema.base import (
    ConfigModel,
    FieldPath,
    InvalidInputError,
    Resource,
    ResourceRef,
    ValidationIssue,
    strip_plus_prefix,
)
from hub.schema.provider_scopes import ProviderCapability


def validate_tenant_config(tenant: TenantConfig) -> Iterator[ValidationIssue]:
    """Yield every issue of `tenant`. The path of a resource's issue starts with its kind and key."""
    for resource, issue in validate_resources(tenant, *tenant.iter_resources()):
        yield issue.with_prefix(resource.kind, resource.key)
    for group, issue in find_overflow_loops([*tenant.queues, *tenant.ring_groups], tenant.call_flows):
        yield issue.with_prefix(group.kind, group.key)
    for issue in tenant.retention.iter_issues():
        yield issue.with_prefix("retention")
    yield from _validate_speech_features(tenant)
    yield from _validate_summary_model(tenant)
    yield from _validate_transcription_prompts(tenant)
    if len(tenant.webhooks) > MAX_WEBHOOKS:
        yield ValidationIssue(("webhooks",), f"A tenant has at most {MAX_WEBHOOKS} webhooks.")
    yield from _validate_embeddings(tenant)


def validate_resources(
    tenant: TenantConfig, *resources: Resource
) -> Iterator[tuple[Resource, ValidationIssue]]:
    """Validate `resources` against the rest of `tenant`. Yield each issue with its resource."""
    resources_by_number: defaultdict[str, list[Resource]] = defaultdict(list)
    for resource in tenant.index.by_kind_and_key.values():
        if number := _get_number(resource):
            resources_by_number[number].append(resource)
    for resource in resources:
        for issue in _validate_resource(tenant, resource):
            yield resource, issue
        for other in resources_by_number.get(_get_number(resource), ()):
            if (other.kind, other.key) != (resource.kind, resource.key):
                message = f"The {other.noun} {other.key} has this number too."
                yield resource, ValidationIssue(("number",), message)


def get_unsuitable_reason(target: Resource, ref: ResourceRef, field: str | int) -> str | None:
    """Return why `field`, which is marked with `ref`, cannot reference `target`, or None if it can."""
    key = target.key
    if isinstance(target, Provider) and not set(ref.scopes) & set(target.scopes):
        return f"The provider {key} needs the scope {ref.scopes[0].label}."
    if isinstance(target, Trunk) and not target.host:
        return f"The trunk {key} needs a host, so that the hub can call through it."
    if isinstance(target, Extension) and field == "voicemail" and not target.voicemail.enabled:
        return f"The extension {key} has its voicemail switched off."
    return None


def _validate_resource(tenant: TenantConfig, resource: Resource) -> Iterator[ValidationIssue]:
    yield from resource.iter_issues()
    if isinstance(resource, Agent):
        yield from iter_agent_errors(resource, tenant)
    if isinstance(resource, LiveTranscription):
        yield from _validate_live_transcription(tenant, resource)
    for field_path, ref, key in resource.iter_references():
        if message := _get_reference_error(tenant, field_path, ref, key):
            yield ValidationIssue(field_path, message)


def _validate_live_transcription(
    tenant: TenantConfig, live_transcription: LiveTranscription
) -> list[ValidationIssue]:
    stt_config = live_transcription.build_stt_config(tenant.language)
    vendor = tenant.find_vendor(stt_config)
    if not vendor:
        return []
    try:
        issues = list(vendor.stt_class.validate_config(stt_config))
    except InvalidInputError as error:
        return [issue.with_prefix("settings") for issue in error.issues]
    if not vendor.supports_language(stt_config.language):
        message = f"{vendor.info.label} knows only: {', '.join(vendor.info.languages)}."
        issues.append(ValidationIssue(("language",), message))
    return issues


def _validate_speech_features(tenant: TenantConfig) -> Iterator[ValidationIssue]:
    for field_name in SPEECH_FEATURE_FIELDS:
        feature: ConfigModel = getattr(tenant, field_name)
        for issue in feature.iter_issues():
            yield issue.with_prefix(field_name)
        title = TenantProfile.model_fields[field_name].title
        for field_path, ref, key in feature.iter_references():
            if message := _get_reference_error(tenant, field_path, ref, key):
                yield ValidationIssue((field_name, *field_path), f"{title} uses {key}. {message}")


def _validate_summary_model(tenant: TenantConfig) -> Iterator[ValidationIssue]:
    summary = tenant.call_transcription.summary
    if summary.generation == "disabled" or not summary.provider:
        return
    vendor = tenant.find_vendor(summary.llm_config)
    if not vendor:
        return
    for issue in validate_required_model(vendor, summary.llm_config):
        yield issue.with_prefix("call_transcription", "summary")
    model = vendor.llm_class.resolve_summary_config(summary.llm_config).model
    if not vendor.llm_class.is_instruction_model(model):
        message = f"{model} follows no prompt, so it cannot summarise. Choose another model."
        yield ValidationIssue(("call_transcription", "summary", "model"), message)


def _validate_transcription_prompts(tenant: TenantConfig) -> Iterator[ValidationIssue]:
    for field_name in ("call_transcription", "voicemail_transcription"):
        transcription: BatchTranscriptionConfig = getattr(tenant, field_name)
        vendor = tenant.find_vendor(transcription.stt_config) if transcription.provider else None
        if not vendor or ProviderCapability.STT not in vendor.info.scopes:
            continue  # Reference validation reports a missing provider or scope.
        if transcription.prompt and not vendor.stt_class.capabilities.accepts_prompt:
            yield ValidationIssue((field_name, "prompt"), f"{vendor.info.label} takes no prompt.")


def _validate_embeddings(tenant: TenantConfig) -> Iterator[ValidationIssue]:
    name = tenant.embeddings.provider
    if not name:
        return
    provider = next((provider for provider in tenant.providers if provider.name == name), None)
    if not (provider and VENDORS[provider.vendor].supports_embeddings()):
        message = f"Knowledge search is set to use {name}, which must be a provider that has embeddings."
        yield ValidationIssue(("embeddings",), message)


def _get_reference_error(
    tenant: TenantConfig, field_path: FieldPath, ref: ResourceRef, key: str
) -> str | None:
    target = tenant.find_resource(ref.kind, key)
    if target is None:
        return f"There is no {RESOURCE_CLASSES[ref.kind].noun} named {key}."
    return get_unsuitable_reason(target, ref, field_path[-1])


def _get_number(resource: Resource) -> str:
    return strip_plus_prefix(resource.number) if isinstance(resource, NumberedResource) else ""
