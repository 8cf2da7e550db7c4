"""Sans-I/O builders of the client events in which xAI differs from OpenAI's Realtime protocol."""

from collections.abc import Sequence
from dataclasses import asdict

from hub.providers.client import JsonDict
from hub.providers.common.request_parameters import deep_merge
from hub.providers.common.tool_name_aliases import build_aliases
from hub.providers.events import ToolDefinition
from hub.providers.realtime import SessionOptions
from hub.text.languages import get_base_language

DEFAULT_TRANSCRIPTION_MODEL = "grok-transcribe"
# The functions behind xAI's server-side searches. A client tool with such a name fails the first reply.
RESERVED_TOOL_NAMES = frozenset(
    (
        *("web_search", "browse_page", "collections_search", "file_search"),
        *("x_keyword_search", "x_semantic_search", "x_user_search", "x_thread_fetch"),
    )
)

_ULAW_FORMAT = {"format": {"type": "audio/pcmu"}}


def build_conversation_session(
    options: SessionOptions, voice: str, transcription_model: str, extra_options: JsonDict
) -> JsonDict:
    turn_detection: JsonDict = {"type": "server_vad"}
    if options.endpointing_seconds:
        turn_detection["silence_duration_ms"] = round(options.endpointing_seconds * 1000)
    transcription = {"model": transcription_model or DEFAULT_TRANSCRIPTION_MODEL}
    if options.language:
        transcription["language_hint"] = get_base_language(options.language)
    overridable = {
        "instructions": options.instructions,
        "voice": voice,
        "turn_detection": turn_detection,
        "audio": {"input": {"transcription": transcription}},
    }
    required = {"audio": {"input": _ULAW_FORMAT, "output": _ULAW_FORMAT}}
    return _build_session_update(deep_merge(deep_merge(overridable, extra_options), required))


def build_tool_aliases(tools: Sequence[ToolDefinition]) -> dict[str, str]:
    return build_aliases((tool.name for tool in tools), lambda name: name not in RESERVED_TOOL_NAMES)


def build_tools_update(tools: Sequence[ToolDefinition], search_tools: Sequence[JsonDict]) -> JsonDict:
    aliases = build_tool_aliases(tools)
    functions = [{"type": "function", **asdict(tool), "name": aliases[tool.name]} for tool in tools]
    return _build_session_update({"tools": [*functions, *search_tools]})


def build_tts_request(text: str) -> JsonDict:
    """Build a `force_message`, which bypasses the model, so that `text` is spoken verbatim."""
    item = {"type": "force_message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return {"type": "conversation.item.create", "item": item}


def _build_session_update(session: JsonDict) -> JsonDict:
    return {"type": "session.update", "session": session}
