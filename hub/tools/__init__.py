"""Tools that an agent's LLM can call: HTTP tools, MCP tools, knowledge search and order status."""
