"""A saved test case of an agent: the caller's messages and the expected behavior."""

from typing import Annotated

from pydantic import Field

from hub.schema.base import ConfigModel, Name, OptionalNumber, SingleLineStr, TextArea, require_pattern

MAX_MESSAGE_CHARS = 2000
CallerMessage = Annotated[
    str,
    Field(min_length=1, max_length=MAX_MESSAGE_CHARS),
    require_pattern(r"[^\0-\x1f]*", "Keep this on one line."),
]


class AgentTestCase(ConfigModel):
    name: Name = Field(title="Name")
    caller: OptionalNumber = Field("", title="Caller's number")
    messages: Annotated[list[CallerMessage], TextArea(3)] = Field(
        [], max_length=30, title="The caller says", description="One message on each line."
    )
    says: Annotated[list[Name], TextArea(2)] = Field(
        [], max_length=20, title="The agent must say", description="Words or phrases, one on each line."
    )
    calls: Annotated[list[Name], TextArea(2)] = Field(
        [], max_length=20, title="It must call these tools", description="One name on each line."
    )
    transfers_to: SingleLineStr = Field(
        "",
        title="It must transfer to",
        description="A number, the name of what has none, or an agent's slug.",
    )
    ends: bool = Field(False, title="It must end the call")
