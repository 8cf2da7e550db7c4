"""The errors and warnings for a hosted agent, whose prompt and tools are configured at its vendor."""

from collections.abc import Iterator

from hub.config.agent.actions import EndCall
from hub.config.agent.agent import Agent
from hub.config.phrases import Phrase
from hub.config.snapshot import ConfigSnapshot
from hub.config.tenant import TenantConfig
from hub.config.tools.base import ORDER_STATUS_TOOL
from hub.providers.base import AiProvider
from hub.schema.base import ValidationIssue


def get_hosting_vendor(agent: Agent, tenant: TenantConfig) -> type[AiProvider] | None:
    """Return the realtime vendor of `agent` if it hosts the agent, and otherwise None."""
    vendor = tenant.find_vendor(agent.realtime) if agent.realtime else None
    return vendor if vendor and vendor.realtime_class.capabilities.hosts_agents else None


def iter_hosted_errors(agent: Agent, tenant: TenantConfig) -> Iterator[ValidationIssue]:
    hosting_vendor = get_hosting_vendor(agent, tenant)
    for index, backup in enumerate(agent.realtime.backups if agent.realtime else ()):
        if (vendor := tenant.find_vendor(backup)) and vendor.realtime_class.capabilities.hosts_agents != bool(
            hosting_vendor
        ):
            yield ValidationIssue(
                ("realtime", "backups", index, "provider"),
                "An agent that is set up at its vendor and one that is set up here cannot back each "
                "other up. Have the fallback transfer to the other.",
            )
    if hosting_vendor:
        for field_path, _, phrase in agent.walk_fields():
            if isinstance(phrase, Phrase) and phrase and phrase.phrased:
                yield ValidationIssue(
                    (*field_path, "phrased"),
                    f"{hosting_vendor.info.label} cannot phrase a line. Use fixed words.",
                )


def iter_hosted_warnings(agent: Agent, snapshot: ConfigSnapshot) -> Iterator[ValidationIssue]:
    hosting_vendor = get_hosting_vendor(agent, snapshot)
    if not hosting_vendor:
        return
    tool_names = [transfer.name for transfer in (*agent.transfers, *agent.agent_transfers)]
    tool_names += [tool.name for tool in agent.own_tools]
    tool_names += [*agent.http_tools, *(f"those of {server}" for server in agent.mcp_servers)]
    if agent.order_status.store:
        tool_names.append(ORDER_STATUS_TOOL)
    if agent.knowledge.enabled and snapshot.has_articles:
        tool_names.append("search_knowledge")
    if tool_names or agent.end_call.when != EndCall().when:
        if agent.end_call.enabled:
            tool_names.append("end_call")
        yield ValidationIssue(
            ("realtime", "model"),
            f"{hosting_vendor.info.label} is not sent this agent's tools, or when to use them. "
            f"Describe each there as a client tool of the same name: {', '.join(tool_names)}.",
        )
