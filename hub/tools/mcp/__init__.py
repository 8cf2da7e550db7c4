"""A blocking Model Context Protocol (MCP) client for tool calls. The official client requires asyncio."""
