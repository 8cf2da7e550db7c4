"""An agent's call duration and silence limits, and its fallback for when all providers have failed."""

from typing import Annotated, Literal

from pydantic import Field

from hub.config.phrases import Phrase, PhraseText
from hub.schema.base import SECONDS, ChoiceLabels, ConfigModel, OptionalNumber, Unit

MAX_CALL_MINUTES = 60


class CallLimits(ConfigModel):
    max_minutes: Annotated[float | None, Unit("minutes")] = Field(
        None,
        ge=0.1,
        lt=100_000,
        title="Maximum length",
        description=f"Every call ends at {MAX_CALL_MINUTES} minutes.",
    )
    last_line: PhraseText = Field("", title="Say before ending")
    silence_timeout_seconds: Annotated[float | None, SECONDS] = Field(
        None,
        ge=1,
        le=3600,
        title="Silence timeout",
        description="Hang up when the caller stays silent for this long. Leave empty to wait.",
    )
    idle_timeout_seconds: Annotated[float | None, SECONDS] = Field(
        None,
        ge=1,
        le=3600,
        title="Caller idle timeout",
        description="Prompt a silent caller after this long, three times at most. Leave empty to wait.",
    )
    idle_prompt: Phrase = Field(
        Phrase(), title="Idle prompt", description="Leave empty to ask whether they are still there."
    )


class FallbackConfig(ConfigModel):
    action: Annotated[
        Literal["none", "transfer", "end"],
        ChoiceLabels({"none": "Not set", "transfer": "Transfer the call", "end": "End the call"}),
    ] = Field(
        "none",
        title="Fallback",
        description="For when every provider of a stage has failed. Without one, the call is dropped, or "
        "refused so that the phone system can try elsewhere.",
    )
    number: OptionalNumber = Field("", title="Transfer call number")
    say_before: PhraseText = Field(
        "", title="Say before", description="Rendered ahead, and left out if that failed too."
    )
    timeout_seconds: Annotated[float, SECONDS] = Field(
        5, ge=1, le=20, title="Fallback timeout", description="How long the last provider may stay silent."
    )
