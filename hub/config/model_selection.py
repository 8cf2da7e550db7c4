"""Selection of an LLM for work that has no required model setting."""

from hub.config.agent.agent import Agent
from hub.config.tenant import TenantConfig
from hub.providers.registry import VENDORS
from hub.schema.model_configs import LlmConfig
from hub.schema.provider_scopes import ProviderCapability


def select_ticket_llm(agent: Agent, tenant: TenantConfig) -> LlmConfig | None:
    """Select the LLM that writes the tickets of `agent`, or return None if no candidate follows instructions.

    A provider in the agent's ticket settings is the only candidate. Without one, the candidates are the
    agent's own provider and then every text provider of `tenant`.
    """
    text_vendors = {
        provider.name: VENDORS[provider.vendor]
        for provider in tenant.providers
        if ProviderCapability.TEXT in provider.scopes
    }
    if agent.tickets.provider:
        candidates = [(agent.tickets.provider, agent.tickets.model)]
    else:
        candidates = [
            (config.provider, config.model if agent.cascade else "")
            for field_path, config in agent.model_configs_by_path.items()
            if field_path[-1] in ("llm", "realtime")
        ]
        candidates += [(provider_name, "") for provider_name in text_vendors]
    for provider_name, model in candidates:
        vendor = text_vendors.get(provider_name)
        if not vendor or not vendor.llm_class.is_instruction_model(model):
            continue
        if model or ProviderCapability.TEXT not in vendor.info.required_model_labels:
            return LlmConfig(provider=provider_name, model=model, temperature=0)
    return None
