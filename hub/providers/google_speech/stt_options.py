"""The settings of Google's STT."""

from pydantic import Field

from hub.schema.base import ConfigModel


class GoogleSttSettings(ConfigModel):
    profanity_filter: bool = Field(
        False, title="Profanity filter", description="Keeps only the first letter of a rude word, as in d***."
    )
    automatic_punctuation: bool = Field(
        True, title="Automatic punctuation", description="Adds it in the languages where Google can."
    )
    use_enhanced: bool = Field(
        True, title="Use enhanced", description="Takes the model's enhanced version, if it has one."
    )
