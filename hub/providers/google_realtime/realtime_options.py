"""The settings of Gemini's realtime models, and their constraints by model."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from hub.providers.client import JsonDict
from hub.schema.base import ChoiceLabels, ConfigModel, Unit, ValidationIssue

_THINKING_LEVEL_LABELS = {
    "": "The model's lowest",
    "minimal": "Minimal",
    "low": "Low",
    "medium": "Medium",
    "high": "High",
}
ThinkingLevel = Annotated[
    Literal["", "minimal", "low", "medium", "high"], ChoiceLabels(_THINKING_LEVEL_LABELS)
]
Sensitivity = Annotated[
    Literal["", "low", "high"], ChoiceLabels({"": "Google's default", "low": "Low", "high": "High"})
]
Milliseconds = Annotated[int | None, Unit("ms")]


def is_extended_thinking_model(model: str) -> bool:
    """Return whether `model` thinks and runs tools while it speaks. It then requires a thinking level."""
    return "extended-thinking" in model


class GoogleRealtimeSettings(ConfigModel):
    thinking_level: ThinkingLevel = Field(
        "", title="Thinking level", description="Higher suits hard requests, and makes replies slower."
    )
    search_grounding: bool = Field(
        False, title="Google Search grounding", description="Lets the agent answer from Google Search."
    )
    vad_start_sensitivity: Sensitivity = Field(
        "", title="VAD start sensitivity", description="High notices fainter speech, and more noise."
    )
    vad_end_sensitivity: Sensitivity = Field(
        "", title="VAD end sensitivity", description="High ends a turn sooner, and low waits out pauses."
    )
    vad_prefix_padding_ms: Milliseconds = Field(
        None,
        ge=0,
        le=2000,
        title="VAD prefix padding",
        description="How long speech must last to start a turn. Leave empty for Google's default.",
    )
    vad_silence_duration_ms: Milliseconds = Field(
        None,
        ge=0,
        le=10_000,
        title="VAD silence duration",
        description="How long silence must last to end a turn. Leave empty to go by the agent's turn taking.",
    )

    def validate_for_model(self, model: str) -> Iterator[ValidationIssue]:
        if self.thinking_level and model == "gemini-3.8-live":
            yield ValidationIssue(
                ("thinking_level",), f"{model} takes no level. Choose {model}-extended-thinking."
            )
        if self.thinking_level == "minimal" and is_extended_thinking_model(model):
            yield ValidationIssue(("thinking_level",), f"The lowest level of {model} is Low.")

    def build_thinking_config(self, model: str) -> JsonDict:
        level = self.thinking_level or ("low" if is_extended_thinking_model(model) else "")
        return {"thinkingConfig": {"thinkingLevel": level.upper()}} if level else {}

    def build_vad_config(self, endpointing_seconds: float | None) -> JsonDict:
        """Build `automaticActivityDetection`. `vad_silence_duration_ms` overrides `endpointing_seconds`."""
        start_sensitivity = self.vad_start_sensitivity.upper()
        end_sensitivity = self.vad_end_sensitivity.upper()
        silence_ms = self.vad_silence_duration_ms
        if silence_ms is None and endpointing_seconds:
            silence_ms = round(endpointing_seconds * 1000)
        fields = {
            "startOfSpeechSensitivity": f"START_SENSITIVITY_{start_sensitivity}"
            if start_sensitivity
            else None,
            "endOfSpeechSensitivity": f"END_SENSITIVITY_{end_sensitivity}" if end_sensitivity else None,
            "prefixPaddingMs": self.vad_prefix_padding_ms,
            "silenceDurationMs": silence_ms,
        }
        return {name: value for name, value in fields.items() if value is not None}
