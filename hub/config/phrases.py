"""The phrases that an admin configures for an agent to say."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from hub.schema.base import SECONDS, ConfigModel, MultilineStr

PhraseText = Annotated[MultilineStr, Field(max_length=500)]


class Phrase(ConfigModel):
    """Text that is spoken verbatim or, with `phrased`, paraphrased by the LLM.

    In YAML, a string is shorthand for `text`.
    """

    text: PhraseText = Field("", title="Words")
    phrased: bool = Field(
        False, title="Let the agent phrase it", description="Your text is then guidance, not fixed words."
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_text_shorthand(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value

    def __bool__(self) -> bool:
        return bool(self.text)


class FillerPhrases(ConfigModel):
    """The phrases that are spoken while a tool call is running."""

    lines: list[Phrase] = Field(
        [], max_length=10, title="Lines", description="They play in order, and repeat."
    )
    first_after_seconds: Annotated[float, SECONDS] = Field(2, ge=0, le=60, title="First line after")
    every_seconds: Annotated[float, SECONDS] = Field(5, ge=1, le=60, title="Then every")
    at_most: int = Field(3, ge=1, le=20, title="At most")
