"""The messages sent to a receiver: PBXware's live transcription format, with additional keys.

The docstrings of the message and payload classes are published in the JSON Schema.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from pydantic import Field, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from hub.cdr.events import CallSide
from hub.config.live_transcription import METADATA_PLACEHOLDERS
from hub.core.speech_types import Sentiment

_PLACEHOLDER_PATTERN = re.compile("|".join(METADATA_PLACEHOLDERS))
Seconds = Annotated[float, Field(description="Seconds from the call's answer.")]
ItemId = Annotated[str, Field(description="The same for all messages about one sentence.")]


class CallParties(NamedTuple):
    """The values of METADATA_PLACEHOLDERS, in the same order."""

    caller_id: str
    channel_id: str  # The queue, ring group or extension that selected the configuration.
    channel_name: str
    callee_id: str
    callee_name: str


@dataclass(slots=True, kw_only=True)
class DeltaPayload:
    """More words of a sentence, to be appended."""

    type: Literal["conversation.item.input_audio_transcription.delta"] = (
        "conversation.item.input_audio_transcription.delta"
    )
    item_id: ItemId
    speaker: CallSide
    delta: str


@dataclass(slots=True, kw_only=True)
class InterimPayload:
    """A sentence so far, which may yet be rewritten. Sent only when asked for."""

    type: Literal["aihub.guess"] = "aihub.guess"
    item_id: ItemId
    speaker: CallSide
    guess: str


@dataclass(slots=True, kw_only=True)
class CompletedPayload:
    """A finished sentence, which replaces its deltas and guesses. It is empty if they came to nothing."""

    type: Literal["conversation.item.input_audio_transcription.completed"] = (
        "conversation.item.input_audio_transcription.completed"
    )
    item_id: ItemId
    speaker: CallSide
    transcript: str
    start: Seconds
    end: Seconds
    sentiment: Sentiment | None = None


@dataclass(slots=True, kw_only=True)
class GapPayload:
    """Text of this part of the call is missing, because the receiver or the provider was away too long."""

    type: Literal["aihub.gap"] = "aihub.gap"
    cause: Literal["receiver", "provider"]
    start: Seconds
    end: Seconds


TranscriptionPayload = DeltaPayload | InterimPayload | CompletedPayload | GapPayload


@dataclass(slots=True, kw_only=True)
class CallbackMessage:
    """One text frame of a call's WebSocket."""

    metadata: dict[str, Any]
    transcribed_data: TranscriptionPayload
    call_id: str
    sequence: Annotated[
        int, Field(description="Rises from 1. A message that is sent again keeps its number.")
    ]


_PUBLISHED_NAMES = {
    DeltaPayload.__name__: "Delta",
    InterimPayload.__name__: "Guessed",
    CompletedPayload.__name__: "Completed",
    GapPayload.__name__: "Gap",
    CallbackMessage.__name__: "Message",
}


def render_metadata(template: str, parties: CallParties) -> dict[str, Any]:
    """Substitute `parties` into the JSON `template`, after parsing it so that no value can inject JSON."""
    values = dict(zip(METADATA_PLACEHOLDERS, parties, strict=True))

    def substitute_placeholders(node: Any) -> Any:
        if isinstance(node, dict):
            return {
                substitute_placeholders(key): substitute_placeholders(child) for key, child in node.items()
            }
        if isinstance(node, list):
            return [substitute_placeholders(child) for child in node]
        if isinstance(node, str):
            return _PLACEHOLDER_PATTERN.sub(lambda match: values[match[0]], node)
        return node

    return dict(substitute_placeholders(orjson.loads(template or "{}")))


class _PublishedSchemaGenerator(GenerateJsonSchema):
    """Names the definitions as the published schema does, independently of the class names."""

    def normalize_name(self, name: str) -> str:
        return _PUBLISHED_NAMES.get(name) or super().normalize_name(name)


def build_message_schema() -> dict[str, Any]:
    """Build the published JSON Schema of `CallbackMessage`, in which every property is required."""
    schema = TypeAdapter(CallbackMessage).json_schema(
        mode="serialization", schema_generator=_PublishedSchemaGenerator
    )
    schema["title"] = _PUBLISHED_NAMES[CallbackMessage.__name__]
    for name, definition in schema["$defs"].items():
        definition["required"] = list(definition["properties"])
        if name in _PUBLISHED_NAMES.values():
            definition["title"] = name
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
