"""Lookup tools: knowledge base search, HTTP tools and order status."""

from collections.abc import Iterator
from functools import partial

from hub.config.tools.base import ORDER_STATUS_TOOL
from hub.providers.events import ToolDefinition
from hub.text import phone_numbers
from hub.tools import http_tool, knowledge_search, order_status
from hub.tools.errors import ToolArgumentError
from media.agent.core.context import AgentContext
from media.agent.tools.base import LookupTool, ToolArguments, build_string_schema


def iter_lookup_tools(context: AgentContext) -> Iterator[LookupTool]:
    """Yield the agent's lookup tools, except those of MCP servers, which `load_mcp_tools` adds later."""
    agent = context.agent
    config = context.config
    if agent.knowledge.enabled and config.has_articles:
        parameters = build_string_schema({"query": "The caller's question, complete in itself."}, "query")
        yield LookupTool(
            ToolDefinition("search_knowledge", agent.knowledge.when, parameters),
            partial(_search_knowledge, context),
            agent.knowledge,
        )
    shared_tools = [tool for tool in config.http_tools if tool.name in agent.http_tools]
    for tool in (*shared_tools, *agent.own_tools):
        run = partial(
            http_tool.run_http_tool,
            tool,
            phone_numbers.get_caller_digits(context.caller, config.phone_country),
        )
        yield LookupTool(
            http_tool.build_tool_definition(tool),
            run,
            agent.get_tool_phrases(tool),
            http_tool.get_total_timeout_seconds(tool),
        )
    settings = agent.order_status
    if store := next((store for store in config.stores if store.name == settings.store), None):
        definition = ToolDefinition(
            ORDER_STATUS_TOOL,
            f"{settings.when}\n{order_status.RESULT_INSTRUCTIONS}",
            build_string_schema({}) | {"required": []},
        )
        yield LookupTool(
            definition,
            lambda _: order_status.look_up_order_status(settings, store, config, context.caller),
            settings,
        )


def _search_knowledge(context: AgentContext, arguments: ToolArguments) -> str:
    query = arguments.get("query")
    if not isinstance(query, str) or not query.strip():
        raise ToolArgumentError("Give the question as query.")
    return knowledge_search.request_knowledge_search(context.config.tenant, query, context.agent.knowledge)
