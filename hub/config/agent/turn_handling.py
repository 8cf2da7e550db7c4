"""Turn handling: endpointing, barge-in, muting, wake phrases, VAD and DTMF input."""

from typing import Annotated, Literal

from pydantic import Field

from hub.schema.base import (
    SECONDS,
    CascadeOnly,
    ChoiceLabels,
    ConfigModel,
    MultilineStr,
    Name,
    TextArea,
    Unit,
)

# The markers with which the LLM classifies a caller's turn.
COMPLETE_MARKER = "✓"
CUT_OFF_MARKER = "○"
THINKING_MARKER = "◐"

TurnPrompt = Annotated[MultilineStr, TextArea(3), Field(min_length=1, max_length=5000)]


class EndpointingConfig(ConfigModel):
    end: Annotated[
        Literal["smart", "pause"], ChoiceLabels({"smart": "Smart detection", "pause": "After a pause"})
    ] = Field(
        "smart",
        title="How a turn ends",
        description="Smart detection replies sooner to a finished sentence than to an unfinished one.",
    )
    unfinished_wait_seconds: Annotated[float, SECONDS, CascadeOnly] = Field(
        1, ge=0.4, le=10, title="Wait on an unfinished sentence"
    )
    speech_timeout_seconds: Annotated[float, SECONDS] = Field(
        0.8, ge=0.2, le=10, title="Speech timeout", description="The pause that ends a turn."
    )
    stop_timeout_seconds: Annotated[float, SECONDS, CascadeOnly] = Field(
        5,
        ge=0.5,
        le=20,
        title="Turn stop timeout",
        description="A turn ends this long after its last word, even if noise goes on.",
    )

    @property
    def max_wait_seconds(self) -> float:
        """The longest silence that the endpointing mode waits before it ends a turn."""
        return self.unfinished_wait_seconds if self.end == "smart" else self.speech_timeout_seconds


class BargeInConfig(ConfigModel):
    allowed: bool = Field(
        True,
        title="Allow interruptions",
        description="Otherwise the agent finishes, and then answers what the caller said meanwhile.",
    )
    min_words: Annotated[int | None, CascadeOnly] = Field(
        None,
        ge=1,
        le=20,
        title="Minimum words to interrupt",
        description='Fewer, such as "mm-hm", are ignored. Leave empty to let any speech interrupt.',
    )
    count_as_heard: Annotated[bool, CascadeOnly] = Field(
        True,
        title="Count words as they are heard",
        description="Otherwise they count once the caller pauses.",
    )


class CallerMuteConfig(ConfigModel):
    while_talking: bool = Field(False, title="While the agent is talking")
    first_sentence: bool = Field(False, title="During the agent's first sentence")
    until_opening_ends: bool = Field(False, title="Until the agent finishes its opening")
    during_tools: bool = Field(False, title="While a tool is running")


class WakePhraseConfig(ConfigModel):
    phrases: Annotated[list[Name], TextArea(3)] = Field(
        [],
        max_length=50,
        title="Wake phrases",
        description="The agent answers nothing until it hears one. Write one on each line.",
    )
    timeout_seconds: Annotated[float, SECONDS] = Field(
        10, ge=1, le=600, title="Wake timeout", description="After this much quiet it needs a phrase again."
    )
    once: bool = Field(False, title="Wake once per call", description="It then stays awake.")


class VadConfig(ConfigModel):
    confidence: float = Field(
        0.5, ge=0.05, le=1, title="Confidence", description="How sure it must be that a sound is speech."
    )
    min_volume_dbfs: Annotated[float, Unit("dBFS")] = Field(
        -50, ge=-70, le=-10, title="Minimum volume", description="Speech on a phone is near -25."
    )
    start_seconds: Annotated[float, SECONDS] = Field(
        0.09, ge=0.03, le=2, title="Start", description="A shorter sound is ignored."
    )
    stop_seconds: Annotated[float, SECONDS] = Field(
        0.25, ge=0.1, le=3, title="Stop", description="A higher value makes every reply slower."
    )


class IncompleteTurnConfig(ConfigModel):
    enabled: bool = Field(
        False,
        title="Filter incomplete turns",
        description="The model judges whether the caller finished a thought, and waits if not.",
    )
    short_wait_seconds: Annotated[float, SECONDS] = Field(5, ge=1, le=60, title="Short wait")
    long_wait_seconds: Annotated[float, SECONDS] = Field(10, ge=1, le=120, title="Long wait")
    short_wait_prompt: TurnPrompt = Field(
        "The caller broke off in mid-sentence. In a few words, invite them to go on.",
        title="Short wait prompt",
    )
    long_wait_prompt: TurnPrompt = Field(
        "The caller has been thinking for a while. In a few words, say that you are still here.",
        title="Long wait prompt",
    )
    instructions: TurnPrompt = Field(
        "Before you answer, judge whether the caller has finished. "
        f"If they have, start your reply with {COMPLETE_MARKER}. "
        f"If they broke off in mid-sentence, reply with {CUT_OFF_MARKER} alone. "
        f"If they need time to think or to find something, reply with {THINKING_MARKER} alone.",
        title="Classifier instructions",
        description=f"Keep the markers {COMPLETE_MARKER}, {CUT_OFF_MARKER} and {THINKING_MARKER}. "
        "They are never spoken.",
    )


class DtmfInputConfig(ConfigModel):
    enabled: bool = Field(
        False, title="Accept keypad input", description="Digits reach the agent as text, such as DTMF: 123#."
    )
    end_key: Annotated[Literal["#", "*", "none"], ChoiceLabels({"#": "#", "*": "*", "none": "None"})] = Field(
        "#", title="Key that ends the entry"
    )
    timeout_seconds: Annotated[float, SECONDS] = Field(
        2, ge=0.5, le=30, title="Timeout", description="How long to wait for the next key."
    )
    max_digits: int = Field(
        32, ge=1, le=64, title="Maximum digits", description='Use 1 for a "press 1" menu.'
    )
    prefix: Name = Field("DTMF:", title="Prefix", description="A space and the digits follow it.")
