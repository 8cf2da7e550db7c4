"""Validation of a model config against the fields that its vendor uses and requires."""

from collections.abc import Iterable, Iterator

from hub.providers.base import AiProvider
from hub.schema.base import ConfigModel, InvalidInputError, ValidationIssue
from hub.schema.model_configs import (
    BatchSttConfig,
    LlmConfig,
    ModelConfig,
    RealtimeConfig,
    SttConfig,
    TtsConfig,
)


def get_settings_class(vendor: type[AiProvider], config_class: type[ConfigModel]) -> type[ConfigModel]:
    """Return the model of the vendor-specific `settings` that `vendor` accepts in a `config_class`."""
    if issubclass(config_class, RealtimeConfig):
        return vendor.realtime_class.capabilities.settings_model
    return (
        vendor.stt_class.capabilities.settings_model if issubclass(config_class, SttConfig) else ConfigModel
    )


def resolve_model(vendor: type[AiProvider], config: ModelConfig) -> str:
    """Return the model that `config` selects. For streaming STT, the default is the live model."""
    if (
        isinstance(config, SttConfig)
        and not isinstance(config, BatchSttConfig)
        and vendor.stt_class.is_streaming_for_agents(config)
    ):
        config = config.streaming_config
    return vendor.resolve_model(config)


def get_unused_fields(vendor: type[AiProvider], config_class: type[ModelConfig]) -> list[str]:
    """Return the fields of `config_class` that `vendor` ignores."""
    if not issubclass(config_class, RealtimeConfig):
        return []
    return [
        name
        for name in RealtimeConfig.model_fields
        if f"realtime.{name}" in vendor.realtime_class.capabilities.ignored_settings
    ]


def get_settings_ignored_by_all(vendors: Iterable[type[AiProvider] | None]) -> set[str]:
    """Return the dotted names of the agent settings, outside `realtime`, that all of `vendors` ignore."""
    ignored_sets = [
        set(vendor.realtime_class.capabilities.ignored_settings if vendor else ()) for vendor in vendors
    ]
    return {name for name in set.intersection(*ignored_sets) if not name.startswith("realtime.")}


def validate_model_config(vendor: type[AiProvider], config: ModelConfig) -> Iterator[ValidationIssue]:
    # A vendor without the capability has no default model or voice. Reference validation reports its scope.
    has_capability = config.capability in vendor.info.scopes
    unused_fields = get_unused_fields(vendor, type(config))
    for name in unused_fields:
        if getattr(config, name):
            yield ValidationIssue((name,), f"{vendor.info.label} does not use this. Leave it empty.")
    if missing_model_issues := list(validate_required_model(vendor, config)):
        yield from missing_model_issues
    elif isinstance(config, LlmConfig) and has_capability and not vendor.resolve_model(config):
        yield ValidationIssue(("model",), "Enter a model for every language model.")
    if (
        isinstance(config, RealtimeConfig | TtsConfig)
        and has_capability
        and "voice" not in unused_fields
        and not vendor.resolve_voice(config)
    ):
        yield ValidationIssue(("voice",), "Choose a voice.")
    if isinstance(config, RealtimeConfig | SttConfig):
        yield from _validate_vendor_settings(vendor, config)


def validate_required_model(vendor: type[AiProvider], config: ModelConfig) -> Iterator[ValidationIssue]:
    """Yield an issue if `config` names no model although `vendor` has no default for it."""
    if not config.model and (label := vendor.info.required_model_labels.get(config.capability)):
        yield ValidationIssue(("model",), f"{label} is required.")


def _validate_vendor_settings(
    vendor: type[AiProvider], config: RealtimeConfig | SttConfig
) -> list[ValidationIssue]:
    try:
        settings = get_settings_class(vendor, type(config)).parse(config.settings)
    except InvalidInputError as error:
        return [issue.with_prefix("settings") for issue in error.issues]
    if isinstance(config, SttConfig) and vendor.stt_class.is_streaming_for_agents(config):
        return list(vendor.stt_class.validate_config(config.streaming_config))
    issues = [issue.with_prefix("settings") for issue in settings.iter_issues()]
    if isinstance(config, RealtimeConfig):
        issues += (issue for issue in vendor.realtime_class.validate_config(config) if issue not in issues)
    return issues
