"""The config model of a voice agent. Its cross-field rules are in `hub.config.validation.agent`."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from hub.config.agent.actions import AgentTransfer, EndCall, SharedToolPhrases, Transfer
from hub.config.agent.background_audio import BackgroundAudioConfig
from hub.config.agent.limits import CallLimits, FallbackConfig
from hub.config.agent.test_cases import AgentTestCase
from hub.config.agent.turn_handling import (
    BargeInConfig,
    CallerMuteConfig,
    DtmfInputConfig,
    EndpointingConfig,
    IncompleteTurnConfig,
    VadConfig,
    WakePhraseConfig,
)
from hub.config.knowledge import KnowledgeSearchConfig
from hub.config.phrases import PhraseText
from hub.config.tickets import TicketConfig
from hub.config.tools.base import ToolPhrases
from hub.config.tools.ecommerce import OrderStatusConfig
from hub.config.tools.http_tool import HttpTool
from hub.config.tools.mcp_server import McpServer
from hub.schema.base import (
    SECONDS,
    CascadeOnly,
    ChoiceLabels,
    ConfigModel,
    FieldPath,
    MultilineStr,
    Name,
    OptionalLanguageCode,
    OptionalNumber,
    Resource,
    ResourceRef,
    Slug,
    TextArea,
    override_error_message,
)
from hub.schema.model_configs import CascadeConfig, ModelConfigWithBackups, RealtimeConfigWithBackups

PromptSection = Annotated[MultilineStr, TextArea(4), Field(max_length=20_000)]
OpeningMode = Literal["greeting", "own_words", "caller"]
_OPENING_LABELS = {
    "greeting": "The agent, with a fixed greeting",
    "own_words": "The agent, in its own words",
    "caller": "The caller",
}
_OPENING_WAIT_MESSAGE = "The wait before the opening line must be 0 to 10 seconds."


class Persona(ConfigModel):
    context: PromptSection = Field("", title="Business context", description="What the agent is for.")
    identity: PromptSection = Field("", title="Identity", description="Who it is to the caller.")
    style: PromptSection = Field("", title="Style and tone", description="How it talks, and what it avoids.")


class Agent(Resource):
    kind = "agents"
    noun = "agent"
    key_field = "slug"

    slug: Slug = Field(title="Agent slug", description="A short name for files, the API and transfers.")
    name: Name = Field(title="Agent name")
    number: OptionalNumber = Field("", title="Dial number", description="The agent's internal number.")
    enabled: bool = Field(True, title="Answer calls with this agent")
    language: OptionalLanguageCode = Field("", title="Conversation language")

    persona: Persona = Field(Persona(), title="Persona")
    prompt: Annotated[MultilineStr, TextArea(10)] = Field(
        "",
        max_length=100_000,
        title="Prompt",
        description="The agent's rules and facts. It may use %CALLER_ID%; %LOCAL_TIME%, %LOCAL_DATE% and "
        "%LOCAL_DATE_TIME%; and in UTC, %CURRENT_TIME%, %CURRENT_DATE% and %CURRENT_DATE_TIME%.",
    )
    voice_instructions: PromptSection = Field(
        "", title="Voice instructions", description="Apply only when the agent speaks, not in text tests."
    )
    leading_questions: Annotated[list[PhraseText], TextArea(3)] = Field(
        [], max_length=50, title="Leading questions", description="What to find out. Write one on each line."
    )

    opening: Annotated[OpeningMode, ChoiceLabels(_OPENING_LABELS)] = Field(
        "greeting", title="Who speaks first"
    )
    greeting: Annotated[PhraseText, TextArea(2)] = Field(
        "", title="Greeting", description="Spoken word for word when the call connects."
    )
    introduction: PhraseText = Field(
        "",
        title="Introduction",
        description='Given to the model as the caller\'s first message, such as "Hello."',
    )
    opening_wait_seconds: Annotated[
        float, Field(ge=0, le=10), SECONDS, override_error_message(_OPENING_WAIT_MESSAGE)
    ] = Field(0, title="Wait before the opening line", description="Time for the caller to lift the phone.")
    limits: CallLimits = Field(CallLimits(), title="Call length")
    fallback: FallbackConfig = Field(FallbackConfig(), title="Fallback")

    realtime: RealtimeConfigWithBackups | None = Field(None, title="Speech to speech")
    cascade: CascadeConfig | None = Field(None, title="Cascade")

    transfers: list[Transfer] = Field([], max_length=100, title="Transfers")
    agent_transfers: list[AgentTransfer] = Field([], max_length=20, title="Transfers to other agents")
    end_call: EndCall = Field(EndCall(), title="End call")
    knowledge: KnowledgeSearchConfig = Field(KnowledgeSearchConfig(), title="Knowledge base")
    mcp_servers: Annotated[list[Name], ResourceRef("mcp_servers")] = Field(
        [], max_length=20, title="MCP servers"
    )
    http_tools: Annotated[list[Name], ResourceRef("http_tools")] = Field(
        [], max_length=50, title="HTTP tools"
    )
    own_tools: list[HttpTool] = Field([], max_length=20, title="HTTP tools of this agent only")
    tool_lines: list[SharedToolPhrases] = Field(
        [],
        max_length=70,
        title="Lines for shared tools",
        description="What this agent says around an HTTP tool or MCP server, in place of its own lines.",
    )
    order_status: OrderStatusConfig = Field(OrderStatusConfig(), title="Order status")
    tickets: TicketConfig = Field(TicketConfig(), title="Tickets")

    turn_taking: EndpointingConfig = Field(EndpointingConfig(), title="Turn taking")
    interruptions: BargeInConfig = Field(BargeInConfig(), title="Interruptions")
    ignore_caller: CallerMuteConfig = Field(CallerMuteConfig(), title="Ignore the caller")
    wake: Annotated[WakePhraseConfig, CascadeOnly] = Field(WakePhraseConfig(), title="Wake phrases")
    voice_detection: Annotated[VadConfig, CascadeOnly] = Field(VadConfig(), title="Voice detection")
    incomplete_turns: Annotated[IncompleteTurnConfig, CascadeOnly] = Field(
        IncompleteTurnConfig(), title="Incomplete turns"
    )
    keypad: DtmfInputConfig = Field(DtmfInputConfig(), title="Keypad")
    ambience: BackgroundAudioConfig = Field(BackgroundAudioConfig(), title="Ambience")

    checks: list[AgentTestCase] = Field([], max_length=50, title="Saved checks")

    @model_validator(mode="before")
    @classmethod
    def _infer_opening_mode(cls, document: Any) -> Any:
        if isinstance(document, dict) and document.get("introduction") and not document.get("greeting"):
            return {"opening": "own_words"} | document
        return document

    @property
    def model_configs_by_path(self) -> dict[FieldPath, ModelConfigWithBackups]:
        """The primary model configs of the agent's engine, keyed by field path."""
        if self.cascade:
            return {("cascade", name): config for name, config in self.cascade}
        return {("realtime",): self.realtime} if self.realtime else {}

    def get_tool_phrases(self, tool: HttpTool | McpServer) -> ToolPhrases:
        """Return this agent's override of the phrases of `tool`, or the tool's own if there is none."""
        for phrases in self.tool_lines:
            if any((ref.kind, key) == (tool.kind, tool.key) for _, ref, key in phrases.iter_references()):
                return phrases
        return tool

    @property
    def prompt_text(self) -> str:
        """All of the admin's instructions to the LLM: the persona, the prompt and the voice instructions."""
        return "\n\n".join([*dict(self.persona).values(), self.prompt, self.voice_instructions])
