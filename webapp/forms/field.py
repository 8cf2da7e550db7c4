"""A form field, as the templates render it."""

import re
from dataclasses import dataclass, field
from typing import Any

from hub.config.phrases import Phrase
from hub.schema.base import ResourceRef, TextArea, Unit
from webapp.forms.field_metadata import FieldMetadata, FieldShape, get_field_metadata

MAX_NARROW_TEXT_CHARS = 200
LIST_TEXTAREA_ROWS = 4
# For the row models whose class name is not the noun that pages show.
ROW_NOUNS = {
    "AgentTestCase": "check",
    "HttpHeader": "header",
    "OpeningPeriod": "period",
    "Phrase": "line",
    "SharedToolPhrases": "tool lines",
    "ToolParameter": "parameter",
}


@dataclass
class FormField:
    name: str
    metadata: FieldMetadata
    value: Any
    options: dict[Any, str]
    label_path: str = ""  # The label, prefixed with those of the enclosing groups.
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    focused: bool = False

    @property
    def id(self) -> str:
        return "field-" + self.name.replace(".", "-")

    def contains(self, name: str) -> bool:
        """Return whether the dotted `name` is this field or one nested in it."""
        return f"{name}.".startswith(f"{self.name}.")

    @property
    def child_names(self) -> list[str]:
        """The dotted names of the fields in a group, the rows in a list, or the entries in a mapping."""
        if self.metadata.shape is FieldShape.ROWS:
            return [f"{self.name}.{index}" for index in range(len(self.value))]
        children = (
            get_field_metadata(self.metadata.value_type)
            if self.metadata.shape is FieldShape.GROUP
            else self.value
        )
        return [f"{self.name}.{child}" for child in children]

    @property
    def row_noun(self) -> str:
        """The label of one row of this list, such as "agent transfer" for `AgentTransfer`."""
        class_name: str = self.metadata.value_type.__name__
        return ROW_NOUNS.get(class_name) or re.sub(r"\B(?=[A-Z])", " ", class_name).lower()

    @property
    def is_phrase(self) -> bool:
        return self.metadata.value_type is Phrase

    @property
    def has_options(self) -> bool:
        return bool(self.options) or self.metadata.get_marker(ResourceRef) is not None

    @property
    def text(self) -> str:
        if isinstance(self.value, list):
            return "\n".join(map(str, self.value))
        if isinstance(self.value, float):
            return str(self.value).removesuffix(".0")
        return "" if self.value is None else str(self.value)

    @property
    def row_count(self) -> int:
        if text_area := self.metadata.get_marker(TextArea):
            return text_area.rows
        return LIST_TEXTAREA_ROWS if self.metadata.shape is FieldShape.LIST else 1

    @property
    def is_wide(self) -> bool:
        return self.row_count > 1 or (self.metadata.get_constraint("max_length") or 0) > MAX_NARROW_TEXT_CHARS

    @property
    def unit(self) -> str:
        unit = self.metadata.get_marker(Unit)
        return unit.name if unit else ""

    @property
    def help(self) -> str:
        metadata = self.metadata
        sentences = [metadata.help]
        if metadata.shape is FieldShape.LIST and not self.has_options and "each line" not in metadata.help:
            sentences.append("One on each line.")
        if metadata.shape is FieldShape.NUMBER:
            minimum = metadata.get_constraint("ge")
            maximum = metadata.get_constraint("le")
            if minimum is not None and maximum is not None:
                sentences.append(f"From {minimum} to {maximum}.")
            if metadata.default is not None:
                sentences.append(f"The default is {metadata.default}.")
        return " ".join(sentences).strip()
