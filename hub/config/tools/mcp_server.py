"""An MCP server whose tools agents can call."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from hub.config.connection import ConnectionResource, HttpHeaders, Url, validate_headers
from hub.config.tools.base import ToolPhrases
from hub.schema.base import ChoiceLabels, FieldPath, Name, ValidationIssue

_TRANSPORT_LABELS = {"streamable_http": "Streamable HTTP", "sse": "SSE (older servers)"}


class McpServer(ConnectionResource, ToolPhrases):
    kind = "mcp_servers"
    noun = "MCP server"

    name: Name = Field(title="Name")
    type: Annotated[Literal["streamable_http", "sse"], ChoiceLabels(_TRANSPORT_LABELS)] = Field(
        "streamable_http", title="Type"
    )
    url: Url = Field(min_length=1, title="URL", description="The server's MCP endpoint.")
    headers: HttpHeaders = []

    def get_secret_paths(self) -> dict[str, FieldPath]:
        return {header.name.lower(): ("headers", index, "value") for index, header in enumerate(self.headers)}

    def iter_issues(self) -> Iterator[ValidationIssue]:
        return validate_headers(self.headers)
