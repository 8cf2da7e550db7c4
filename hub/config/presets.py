"""The presets of the agent editor: personas, quick setups of the engine, and the defaults of a new agent."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from hub.config import provider_capabilities
from hub.config.agent.agent import Agent, Persona
from hub.config.provider import Provider
from hub.config.tenant import TenantConfig
from hub.providers.registry import VENDORS
from hub.schema.base import JsonObject
from hub.schema.model_configs import LlmConfig, ModelConfig, RealtimeConfig, SttConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from hub.text.languages import LANGUAGES


class PersonaPreset(NamedTuple):
    label: str
    summary: str
    persona: Persona


class QuickSetup(NamedTuple):
    label: str
    summary: str
    engines: JsonObject  # The values of the agent's `realtime` and `cascade` fields.
    language: str = ""  # The language that it sets on the agent, if any.

    def supports_language(self, language: str) -> bool:
        return self.language in ("", language)


def _load_yaml_table(name: str) -> Any:
    return yaml.load(Path(__file__).with_name(name).read_bytes(), yaml.CBaseLoader)


PERSONAS = {
    key: PersonaPreset(fields.pop("label"), fields.pop("summary"), Persona(**fields))
    for key, fields in _load_yaml_table("personas.yaml").items()
}
NAMED_SETUPS: dict[str, dict[str, str]] = _load_yaml_table("quick_setups.yaml")
_CASCADE_CONFIG_CLASSES: dict[str, type[ModelConfig]] = {"stt": SttConfig, "llm": LlmConfig, "tts": TtsConfig}
_CASCADE_CAPABILITIES = {
    "stt": (ProviderCapability.REALTIME_STT, ProviderCapability.STT),
    "llm": (ProviderCapability.TEXT,),
    "tts": (ProviderCapability.TTS,),
}


def build_new_agent(tenant: TenantConfig) -> JsonObject:
    """Build the document of a new agent, which needs only a name and slug to take calls."""
    agent = Agent(
        slug="new", name="New", language=tenant.language, greeting=LANGUAGES[tenant.language].greeting
    )
    setups = [
        setup
        for setup in list_quick_setups(tenant, tenant.language)
        if setup.supports_language(tenant.language)
    ]
    return (
        agent.to_json_object()
        | {"slug": "", "name": "", "persona": build_persona(tenant, "help_desk")}
        | (setups[0].engines if setups else {})
    )


def build_persona(tenant: TenantConfig, key: str) -> JsonObject:
    return {name: text.replace("[COMPANY NAME]", tenant.name) for name, text in PERSONAS[key].persona}


def list_quick_setups(tenant: TenantConfig, language: str) -> list[QuickSetup]:
    """List the engine setups that the providers of `tenant` allow, with the recommended one first.

    That is a named setup for `language`, or else a cascade of the best-ranked provider for each stage.
    Named setups for other languages come last.
    """
    named_setups = [setup for label in NAMED_SETUPS if (setup := _build_named_setup(label, tenant))]
    matching_setups = [setup for setup in named_setups if setup.supports_language(language)]
    providers = sorted(
        (provider for provider in tenant.providers if VENDORS[provider.vendor].supports_language(language)),
        key=_rank_provider,
    )
    candidates: list[QuickSetup | None]
    if matching_setups:
        recommended, *alternatives = matching_setups
        candidates = [recommended._replace(summary=f"Recommended: {recommended.summary}"), *alternatives]
    else:
        candidates = [_build_cascade_setup("Recommended", providers, language)]
    for provider in providers:
        candidates.append(_build_cascade_setup(f"All on {provider.name}", [provider], language))
    for provider in providers:
        if ProviderCapability.STS in provider.scopes:
            candidates.append(_build_realtime_setup(provider, language))
    setups_by_engines: dict[str, QuickSetup] = {}
    for setup in filter(None, candidates):
        setups_by_engines.setdefault(str(setup.engines), setup)
    return [*setups_by_engines.values(), *(setup for setup in named_setups if setup not in matching_setups)]


def _build_named_setup(label: str, tenant: TenantConfig) -> QuickSetup | None:
    preset = NAMED_SETUPS[label]
    configs = {}
    for name, capabilities in _CASCADE_CAPABILITIES.items():
        eligible_providers = [
            provider
            for provider in tenant.providers
            if provider.vendor == preset[name] and set(capabilities) & set(provider.scopes)
        ]
        if not eligible_providers:
            return None
        configs[name] = _build_model_config(
            eligible_providers[0], _CASCADE_CONFIG_CLASSES[name], preset["language"]
        )
    summary = f"{preset['speech']}, {_describe_model_config(configs['llm'])}"
    return QuickSetup(label, summary, {"realtime": None, "cascade": configs}, preset["language"])


def _rank_provider(provider: Provider) -> tuple[bool, bool, bool]:
    """Return a sort key that puts the most capable providers first."""
    vendor = VENDORS[provider.vendor]
    return (
        vendor.info.is_deprecated or not any(map(vendor.get_models, ProviderCapability)),
        not vendor.llm_class.capabilities.follows_instructions,
        bool(vendor.info.required_model_labels),
    )


def _build_cascade_setup(label: str, providers: list[Provider], language: str) -> QuickSetup | None:
    configs = {}
    for name, capabilities in _CASCADE_CAPABILITIES.items():
        eligible_providers = [
            provider
            for provider in providers
            if set(capabilities) & set(provider.scopes)
            and capabilities[-1] not in VENDORS[provider.vendor].info.required_model_labels
        ]
        if not eligible_providers:
            return None
        configs[name] = _build_model_config(eligible_providers[0], _CASCADE_CONFIG_CLASSES[name], language)
    return QuickSetup(
        label,
        ", ".join(map(_describe_model_config, configs.values())),
        {"realtime": None, "cascade": configs},
    )


def _build_realtime_setup(provider: Provider, language: str) -> QuickSetup:
    config = _build_model_config(provider, RealtimeConfig, language)
    return QuickSetup(
        f"Speech to speech on {provider.name}",
        _describe_model_config(config),
        {"realtime": config, "cascade": None},
    )


def _build_model_config(provider: Provider, config_class: type[ModelConfig], language: str) -> JsonObject:
    vendor = VENDORS[provider.vendor]
    model = provider_capabilities.resolve_model(
        vendor, config_class(provider=provider.name).with_default_language(language)
    )
    config = {"provider": provider.name, "model": model}
    if "voice" in config_class.model_fields and "voice" not in provider_capabilities.get_unused_fields(
        vendor, config_class
    ):
        config["voice"] = next(
            iter(vendor.get_voice_api_class(config_class.capability).list_voices(language)), ""
        )
    return config


def _describe_model_config(config: JsonObject) -> str:
    return str(config["model"] or config["provider"])
