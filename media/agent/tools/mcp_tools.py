"""Tools from an agent's MCP servers. A slow server does not delay the greeting: its tools are added later."""

from functools import partial

import gevent

from hub.config.tools.mcp_server import McpServer
from hub.core.errors import ToolError
from hub.tools.mcp import client
from media.agent.core.context import AgentContext
from media.agent.tools.base import LookupTool
from media.agent.tools.executor import ToolExecutor

CALL_LIST_TIMEOUT_SECONDS = 0.3
TEXT_TEST_LIST_TIMEOUT_SECONDS = 5  # Longer, because a text test sends its first message immediately.


def load_mcp_tools(context: AgentContext, tool_executor: ToolExecutor) -> None:
    """Register each server's cached tools and refresh them, waiting briefly only for servers with none."""
    servers = [server for server in context.config.mcp_servers if server.name in context.agent.mcp_servers]
    first_listings = []
    for server in servers:
        try:
            mcp_client = client.get_shared_mcp_client(context.config.tenant, server)
        except ToolError as error:
            _log_list_failure(context, server, error)
            continue
        tool_executor.set_source_tools(server.name, _build_lookup_tools(context, mcp_client, server))
        refresh_task = context.tasks.spawn(_refresh_tools, context, tool_executor, mcp_client, server)
        if not mcp_client.tools:
            first_listings.append(refresh_task)
    if first_listings:
        # The call's timeline does not advance before the answer, so this timeout uses the wall clock.
        gevent.wait(
            first_listings,
            CALL_LIST_TIMEOUT_SECONDS if context.audio_enabled else TEXT_TEST_LIST_TIMEOUT_SECONDS,
        )


def _refresh_tools(
    context: AgentContext, tool_executor: ToolExecutor, mcp_client: client.McpClient, server: McpServer
) -> None:
    cached_tools = mcp_client.tools
    try:
        if mcp_client.list_tools() != cached_tools:
            tool_executor.set_source_tools(server.name, _build_lookup_tools(context, mcp_client, server))
    except ToolError as error:
        _log_list_failure(context, server, error)


def _build_lookup_tools(
    context: AgentContext, mcp_client: client.McpClient, server: McpServer
) -> list[LookupTool]:
    phrases = context.agent.get_tool_phrases(server)
    return [
        LookupTool(
            tool.definition,
            partial(mcp_client.call_tool, tool),
            phrases,
            label=f"{tool.name} ({server.name})",
        )
        for tool in mcp_client.tools
    ]


def _log_list_failure(context: AgentContext, server: McpServer, error: ToolError) -> None:
    context.log_note(f"The tools of {server.name} could not be listed. {error}", "tool_server", server.name)
