"""Moving MCP servers that a file defines inside its agents to the tenant's list."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from hub.schema.base import FieldPath, JsonObject


def hoist_inline_mcp_servers(document: JsonObject) -> dict[FieldPath, FieldPath]:
    """Move inline servers within `document`, merging those that differ only in name.

    Return the original field path of each server that was added.
    """
    servers = document.setdefault("mcp_servers", [])
    original_paths: dict[FieldPath, FieldPath] = {}
    for field_path, agent_servers, position in (
        _iter_inline_servers(document) if isinstance(servers, list) else ()
    ):
        server = agent_servers[position]
        shared_server = next(
            (
                candidate
                for candidate in servers
                if isinstance(candidate, dict)
                and _get_comparable_settings(candidate) == _get_comparable_settings(server)
            ),
            None,
        )
        if not shared_server:
            shared_server = server | {"name": _build_unique_name(server, servers)}
            original_paths["mcp_servers", len(servers)] = field_path
            servers.append(shared_server)
        agent_servers[position] = shared_server.get("name")
    return original_paths


def _iter_inline_servers(document: JsonObject) -> Iterator[tuple[FieldPath, list[Any], int]]:
    agents = document.get("agents")
    for index, agent in enumerate(agents if isinstance(agents, list) else ()):
        agent_servers = agent.get("mcp_servers") if isinstance(agent, dict) else None
        for position, server in enumerate(agent_servers if isinstance(agent_servers, list) else ()):
            if isinstance(server, dict) and isinstance(agent_servers, list):
                yield ("agents", index, "mcp_servers", position), agent_servers, position


def _get_comparable_settings(server: JsonObject) -> JsonObject:
    return {"type": "streamable_http"} | server | {"name": ""}


def _build_unique_name(server: JsonObject, servers: list[Any]) -> str:
    host = str(server.get("url")).partition("//")[2].partition("/")[0]
    name = base_name = str(server.get("name") or host or "MCP")
    existing_names = [existing.get("name") for existing in servers if isinstance(existing, dict)]
    suffixes = count(2)
    while name in existing_names:
        name = f"{base_name} {next(suffixes)}"
    return name
