"""Dialogue state, derived from the chat history on each request. The bot itself is stateless."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from hub.providers.events import ChatMessage


@dataclass(frozen=True)
class BotReply:
    """The text to say, a tool to call, or both."""

    text: str = ""
    tool: str = ""
    arguments: dict[str, str | float | bool] = field(default_factory=dict)


class DialogueTurn(NamedTuple):
    """What the agent said, and the caller's response to it."""

    agent_text: str
    caller_text: str


class BotToolResult(NamedTuple):
    tool: str
    text: str


def parse_dialogue_turns(messages: list[ChatMessage]) -> list[DialogueTurn]:
    """Group `messages` into at least one turn. Consecutive caller messages are joined."""
    turns = [DialogueTurn("", "")]
    utterances = (message for message in messages if message.role in ("user", "assistant") and message.text)
    for role, group in groupby(utterances, lambda message: message.role):
        texts = [message.text for message in group]
        if role == "assistant":
            turns.append(DialogueTurn(texts[-1], ""))
        else:
            turns[-1] = turns[-1]._replace(caller_text=" ".join(texts))
    return turns


def get_latest_tool_result(messages: list[ChatMessage]) -> BotToolResult | None:
    """Return the tool result that ends `messages`, if there is one."""
    if not messages or messages[-1].role != "tool":
        return None
    tool_names = {call.id: call.name for message in messages for call in message.tool_calls}
    return BotToolResult(tool_names.get(messages[-1].tool_call_id, ""), messages[-1].text)
