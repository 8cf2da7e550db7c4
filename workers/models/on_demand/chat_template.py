"""SmolLM2's prompt format, including tool calls, which its own chat template does not support."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from hub.providers.events import ChatMessage, ToolCall, ToolDefinition
from hub.providers.openai.llm import build_tool_call

TOOL_CALL_START = "<tool_call>"
TOOL_CALL_END = "</tool_call>"
_TOOLS_PROMPT = f"""You have access to the following tools:
<tools>{{tools}}</tools>

If the user's request needs a tool, reply with only the call, in this format:
{TOOL_CALL_START}[{{{{"name": "tool_name", "arguments": {{{{"argument": "value"}}}}}}}}]{TOOL_CALL_END}
If no tool is needed, reply to the user in plain words."""


def format_turns(messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]) -> list[tuple[str, str]]:
    """Return the conversation as (role, text) turns, starting with exactly one system turn."""
    system_message_count = next(
        (index for index, message in enumerate(messages) if message.role != "system"), len(messages)
    )
    system_parts = [message.text for message in messages[:system_message_count]] or [
        "You are a helpful assistant."
    ]
    if tools:
        system_parts.append(
            _TOOLS_PROMPT.format(tools=json.dumps([asdict(tool) for tool in tools], ensure_ascii=False))
        )
    return [("system", "\n\n".join(system_parts)), *map(_format_turn, messages[system_message_count:])]


def build_tool_call_schema(tools: Sequence[ToolDefinition]) -> dict[str, Any]:
    """Return the JSON Schema of the text that follows TOOL_CALL_START."""
    choices = [
        {
            "type": "object",
            "properties": {
                "name": {"const": tool.name},
                "arguments": tool.parameters or {"type": "object"},
            },
            "required": ["name", "arguments"],
        }
        for tool in tools
    ]
    return {"type": "array", "items": {"anyOf": choices}, "maxItems": 1}


def strip_tool_call(text: str) -> str:
    """Return the partial reply `text` without a tool call, or a trailing prefix of TOOL_CALL_START."""
    visible_text = text.partition(TOOL_CALL_START)[0]
    start = visible_text.rfind("<")
    if start >= 0 and TOOL_CALL_START not in text and TOOL_CALL_START.startswith(visible_text[start:]):
        return visible_text[:start]
    return visible_text


def parse_tool_call(text: str, tools: Sequence[ToolDefinition]) -> ToolCall | None:
    """Parse the `text` after TOOL_CALL_START. Return None if it is empty, truncated or names no tool."""
    try:
        parsed = json.JSONDecoder().raw_decode(text.lstrip())[0]
    except ValueError, RecursionError:
        return None
    match parsed:
        case [{"name": name, "arguments": dict(arguments)}, *_] if any(name == tool.name for tool in tools):
            return build_tool_call("", name, json.dumps(arguments, ensure_ascii=False))
    return None


def _format_turn(message: ChatMessage) -> tuple[str, str]:
    if message.role == "tool":
        return "user", f"The tool's result: {message.text}\nReply to me in plain words."
    calls = ", ".join(
        f'{{"name": "{call.name}", "arguments": {call.arguments}}}' for call in message.tool_calls
    )
    return message.role, message.text + (f"{TOOL_CALL_START}[{calls}]{TOOL_CALL_END}" if calls else "")
