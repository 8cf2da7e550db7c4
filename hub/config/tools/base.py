"""The reserved tool names, and the field types and phrases common to all tools."""

from typing import Annotated

from pydantic import Field

from hub.config.phrases import FillerPhrases, Phrase
from hub.schema.base import ConfigModel, MultilineStr, TextArea, require_pattern

# An agent whose prompt mentions one of these names is given that tool.
PROMPT_END_CALL_TOOL = "end_call_tool"
PROMPT_TRANSFER_TOOL = "universal_transfer_tool"
PROMPT_AGENT_TRANSFER_TOOL = "agent_transfer_tool"
ORDER_STATUS_TOOL = "check_order_status"
MCP_PREFIX = "mcp_"
RESERVED_TOOL_NAMES = {
    "end_call",
    "transfer_call",
    "search_knowledge",
    ORDER_STATUS_TOOL,
    PROMPT_END_CALL_TOOL,
    PROMPT_TRANSFER_TOOL,
    PROMPT_AGENT_TRANSFER_TOOL,
}

Identifier = Annotated[
    str,
    Field(min_length=1, max_length=64),
    require_pattern(
        r"[a-z][a-z0-9_]*", "Use lower-case letters, digits and underscores, and start with a letter."
    ),
]
ToolName = Annotated[
    Identifier, require_pattern(f"(?!{MCP_PREFIX}).*", f"Names that start with {MCP_PREFIX} are taken.")
]
ToolCondition = Annotated[MultilineStr, TextArea(2), Field(max_length=2000)]
SayBefore = Annotated[Phrase, Field(title="Say before")]
SayWhile = Annotated[FillerPhrases, Field(title="Say while it runs")]


class ToolPhrases(ConfigModel):
    """The phrases that the agent says before, during and after a tool call."""

    say_before: SayBefore = Phrase()
    say_while: SayWhile = FillerPhrases()
    say_after: Phrase = Field(Phrase(), title="Say after")
