"""The capabilities of an agent's STT while the caller is still speaking, which barge-in depends on."""

from hub.config.agent.agent import Agent
from hub.config.tenant import TenantConfig
from hub.schema.model_configs import SttConfig
from hub.schema.provider_scopes import ProviderCapability


def uses_streaming_stt(config: SttConfig, tenant: TenantConfig) -> bool:
    """Return whether audio is streamed to the provider, as opposed to sent after each utterance."""
    vendor = tenant.find_vendor(config)
    return bool(
        vendor
        and vendor.stt_class.is_streaming_for_agents(config)
        and ProviderCapability.REALTIME_STT in tenant.get_provider(config.provider).scopes
    )


def supports_mid_speech_transcription(config: SttConfig, tenant: TenantConfig) -> bool:
    vendor = tenant.find_vendor(config)
    return bool(vendor and vendor.stt_class.capabilities.supports_mid_speech_transcription)


def can_count_words(agent: Agent, tenant: TenantConfig) -> bool:
    """Return whether every STT provider of `agent` delivers words before the caller stops speaking."""
    configs = _list_stt_configs(agent)
    return bool(configs) and all(
        uses_streaming_stt(config, tenant) or supports_mid_speech_transcription(config, tenant)
        for config in configs
    )


def has_final_results_only(agent: Agent, tenant: TenantConfig) -> bool:
    """Return whether an STT provider of `agent` is configured to send no interim results."""
    valid_configs = [
        config.streaming_config
        for config in _list_stt_configs(agent)
        if tenant.parse_vendor_settings(config.streaming_config)
    ]
    return any(
        (vendor := tenant.find_vendor(config)) and not vendor.stt_class.has_interim_results(config)
        for config in valid_configs
    )


def _list_stt_configs(agent: Agent) -> list[SttConfig]:
    return [agent.cascade.stt, *agent.cascade.stt.backups] if agent.cascade else []
