"""An agent's call control tools: transfers, handoffs to other agents and hanging up."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from hub.config.phrases import FillerPhrases, Phrase
from hub.config.telephony.destination import TRANSFER_DESTINATION_FIELDS, Destination
from hub.config.tools.base import Identifier, SayBefore, SayWhile, ToolCondition, ToolName, ToolPhrases
from hub.schema.base import (
    ConfigModel,
    OptionalNumber,
    ResourceRef,
    SingleLineStr,
    Slug,
)

_INCOMPLETE_TRANSFER_MESSAGE = "Every transfer needs a name and a destination."


def _require_non_blank(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError(_INCOMPLETE_TRANSFER_MESSAGE)
    return value


_NON_BLANK = BeforeValidator(_require_non_blank)


class TransferBase(ConfigModel):
    """The fields common to both kinds of transfer. Each is offered to the LLM as a tool called `name`."""

    name: Annotated[ToolName, _NON_BLANK] = Field(
        "", validate_default=True, title="Tool name", description="Such as transfer_to_sales."
    )
    when: ToolCondition = Field(
        "", title="When to use it", description="The agent picks a transfer by this text."
    )
    say_before: SayBefore = Phrase()


class Transfer(TransferBase):
    """A blind or warm transfer to exactly one of `number` and TRANSFER_DESTINATION_FIELDS."""

    extension: Annotated[OptionalNumber, ResourceRef("extensions")] = Field("", title="Extension")
    queue: Annotated[SingleLineStr, ResourceRef("queues")] = Field("", title="Queue")
    ring_group: Annotated[SingleLineStr, ResourceRef("ring_groups")] = Field("", title="Enhanced Ring Group")
    call_flow: Annotated[SingleLineStr, ResourceRef("call_flows")] = Field("", title="Call flow")
    number: OptionalNumber = Field(
        "",
        validate_default=True,
        title="Destination number",
        description="One in the number plan, or a number on the phone system.",
    )
    warm: bool = Field(
        False,
        title="Brief the person first",
        description="They hear who is calling and why, before the caller joins. REFER cannot do this.",
    )
    say_while: SayWhile = FillerPhrases()

    @field_validator("number")
    @classmethod
    def _validate_single_destination(cls, number: str, info: ValidationInfo) -> str:
        values = [number, *map(info.data.get, TRANSFER_DESTINATION_FIELDS)]
        destination_count = sum(1 for value in values if value)
        if destination_count == 0:
            raise ValueError(_INCOMPLETE_TRANSFER_MESSAGE)
        if destination_count > 1:
            raise ValueError(f"Give one destination: number, {', '.join(TRANSFER_DESTINATION_FIELDS)}.")
        return number

    @property
    def destination(self) -> str | Destination:
        return self.number or Destination(**self.model_dump(include=set(TRANSFER_DESTINATION_FIELDS)))


class CollectedField(ConfigModel):
    name: Identifier = Field(title="Field name")
    description: SingleLineStr = Field("", title="Description")


class AgentTransfer(TransferBase):
    """A handoff to another agent within the same call."""

    agent: Annotated[Slug, ResourceRef("agents"), _NON_BLANK] = Field(
        "", validate_default=True, title="Destination agent"
    )
    include_transcript: bool = Field(True, title="Include conversation transcript")
    collect: list[CollectedField] = Field([], max_length=30, title="Collected data to send")


class EndCall(ConfigModel):
    enabled: bool = Field(
        True, title="Let the agent end the call", description="Otherwise it waits for the caller to hang up."
    )
    when: ToolCondition = Field(
        "The caller says goodbye, or has nothing more to ask.", title="When to hang up"
    )
    say_before: Phrase = Field(Phrase(), title="Farewell", description="Spoken in full before the hang-up.")


class SharedToolPhrases(ToolPhrases):
    """An agent's override of the phrases of one shared HTTP tool or MCP server."""

    http_tool: Annotated[SingleLineStr, ResourceRef("http_tools")] = Field("", title="HTTP tool")
    mcp_server: Annotated[SingleLineStr, ResourceRef("mcp_servers")] = Field("", title="MCP server")
