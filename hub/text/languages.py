"""The supported agent languages, and the built-in phrases in each."""

from pathlib import Path
from typing import NamedTuple

import yaml


class Language(NamedTuple):
    name: str
    disclosure: str
    offer_of_help: str
    idle_prompt: str
    tool_failure_apology: str

    @property
    def greeting(self) -> str:
        return f"{self.disclosure} {self.offer_of_help}"


_LANGUAGE_TABLE = yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.CBaseLoader)
LANGUAGES = {code: Language(**phrases) for code, phrases in _LANGUAGE_TABLE.items()}


def get_base_language(tag: str) -> str:
    """Return the primary subtag of the language `tag`, such as `en` for `en-GB`."""
    return tag.partition("-")[0].lower()
