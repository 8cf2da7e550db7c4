"""The subset of OpenAI's request schemas that the built-in models support, with size limits."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from hub.providers.embeddings import EMBEDDING_BATCH_SIZE
from hub.providers.events import ChatMessage, ToolCall, ToolDefinition
from workers.models.audio_io import SpeechFormat

MAX_REQUEST_BYTES = 25_000_000
MAX_AUDIO_SECONDS = 120


class ModelRequest(BaseModel):
    model: str = ""


class TranscriptionRequest(ModelRequest):
    response_format: Literal["json", "text", "verbose_json"] = "json"
    language: str = Field("", pattern="^([a-z]{2,3})?$")
    prompt: str = Field("", max_length=10_000)  # Keywords to boost.


class SpeechRequest(ModelRequest):
    input: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096)]
    voice: str = ""
    response_format: SpeechFormat = "wav"
    speed: float = Field(1, ge=0.5, le=2)


class EmbeddingsRequest(ModelRequest):
    input: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=8192)]],
        Field(min_length=1, max_length=EMBEDDING_BATCH_SIZE),
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ]
    encoding_format: Literal["float", "base64"] = "float"


class _ContentPart(BaseModel):
    text: str


class _FunctionSchema(BaseModel):
    name: str = Field(max_length=64)
    description: str | None = None
    parameters: dict[str, Any] | None = None
    arguments: str = ""


class _ToolSchema(BaseModel):
    """A tool definition or a tool call."""

    id: str = ""
    function: _FunctionSchema


class _MessageSchema(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_ContentPart] | None = None
    tool_calls: list[_ToolSchema] | None = None
    tool_call_id: str = ""

    def to_message(self) -> ChatMessage:
        text = (
            " ".join(part.text for part in self.content) if isinstance(self.content, list) else self.content
        )
        calls = (
            ToolCall(call.id, call.function.name, call.function.arguments) for call in self.tool_calls or ()
        )
        role = "system" if self.role == "developer" else self.role
        return ChatMessage(role, (text or "").strip(), tuple(calls), self.tool_call_id)


class ChatCompletionRequest(ModelRequest):
    messages: list[_MessageSchema] = Field(min_length=1, max_length=5000)
    tools: list[_ToolSchema] | None = Field(None, max_length=128)
    tool_choice: Literal["auto", "none"] = "auto"
    stream: bool | None = None
    temperature: float = Field(0.4, ge=0, le=2)
    max_tokens: int = Field(512, ge=1)

    def get_messages(self) -> list[ChatMessage]:
        return [message.to_message() for message in self.messages]

    def get_enabled_tools(self) -> list[ToolDefinition]:
        functions = (tool.function for tool in self.tools or () if self.tool_choice == "auto")
        return [
            ToolDefinition(function.name, function.description or "", function.parameters or {})
            for function in functions
        ]
