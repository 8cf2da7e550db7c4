"""The keyterm boosting setting, which several STT vendors share."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hub.providers.common.batch_stt import MAX_KEYTERM_CHARS
from hub.schema.base import ConfigModel, MultilineStr, TextArea, ValidationIssue

MAX_KEYTERMS = 200


def join_lines(value: Any) -> Any:
    """Convert a list, which a YAML file may give for a multi-line field, to one item per line."""
    return "\n".join(map(str, value)) if isinstance(value, list) else value


class KeytermSettings(ConfigModel):
    terms: Annotated[MultilineStr, TextArea(3), BeforeValidator(join_lines)] = Field(
        "",
        max_length=4000,
        title="Terms to expect",
        description="Names and jargon to listen for, one on each line.",
    )

    @property
    def keyterms(self) -> list[str]:
        """The non-empty lines of `terms`, without duplicates."""
        return list(dict.fromkeys(filter(None, map(str.strip, self.terms.splitlines()))))

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if len(self.keyterms) > MAX_KEYTERMS:
            yield ValidationIssue(("terms",), f"Give at most {MAX_KEYTERMS}.")
        if any(len(term) > MAX_KEYTERM_CHARS for term in self.keyterms):
            yield ValidationIssue(("terms",), f"Keep each line to {MAX_KEYTERM_CHARS} characters.")
