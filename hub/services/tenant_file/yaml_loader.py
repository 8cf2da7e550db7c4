"""A YAML loader that yields strings, lists and mappings, and records the line of each value.

It infers no types, so `0700`, `no` and `1:30` reach the config models as they were written.
"""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

from hub.schema.base import FieldPath, InvalidInputError, ValidationIssue

MAX_BYTES = 20_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 20

_TOO_LARGE_MESSAGE = f"A tenant file holds at most {MAX_BYTES // 10**6} MB and {MAX_VALUES:,} values."
_TOO_DEEP_MESSAGE = f"This is nested more than {MAX_DEPTH} deep."
_NULL_SCALARS = ("", "~", "null", "Null", "NULL")
_MERGE_KEY = "<<"
_JSON_VALUE = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_VARIABLE = re.compile(r"(?P<escape>\$\$\{)|\$\{(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)\})?")


def escape_variables(text: str) -> str:
    """Escape `text`, so that loading it does not expand any part as an environment variable."""
    return text.replace("${", "$${")


class YamlSource:
    """A loaded YAML file. Fatal errors raise `InvalidInputError`, and others are collected in `issues`."""

    def __init__(
        self, path: Path, is_optional: Callable[[FieldPath], bool], is_untyped: Callable[[FieldPath], bool]
    ) -> None:
        """Load the file at `path`.

        Where `is_optional` is true, a variable that is the entire value may be unset. Where `is_untyped`
        is true, no config model defines the types, so unquoted numbers and booleans are parsed as JSON.
        """
        self.path = path
        self._is_optional = is_optional
        self._is_untyped = is_untyped
        self.issues: list[ValidationIssue] = []
        self._lines: dict[FieldPath, int] = {}
        self._value_count = self._character_count = 0
        root = self._compose_root()
        self.document: Any = root and self._convert_node(root, ())

    def get_line_number(self, field_path: FieldPath) -> int | None:
        """Return the line of `field_path`, or of its nearest ancestor that is in the file."""
        while field_path and field_path not in self._lines:
            field_path = field_path[:-1]
        return self._lines.get(field_path)

    def create_issue(self, line: int | None, message: str) -> ValidationIssue:
        return ValidationIssue((), f"{self.path}:{line}: {message}" if line else f"{self.path}: {message}")

    def _compose_root(self) -> yaml.Node | None:
        with self.path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InvalidInputError(self.create_issue(None, _TOO_LARGE_MESSAGE))
        try:
            self._validate_events(content)
            root: yaml.Node | None = yaml.compose(content, yaml.CBaseLoader)
        except ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            message = f"This is not plain text ({error.reason}). Save the file as UTF-8."
            raise InvalidInputError(self.create_issue(line, message)) from None
        except yaml.MarkedYAMLError as error:
            raise InvalidInputError(self._create_syntax_issue(error)) from None
        return root

    def _validate_events(self, content: bytes) -> None:
        """Reject input that would exhaust the composer's stack or memory, and tags, which it would ignore."""
        depth = document_count = 0
        for event_index, event in enumerate(yaml.parse(content, yaml.CBaseLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif isinstance(event, yaml.DocumentStartEvent):
                document_count += 1
            self._check_limits(event_index // 2, depth, event.start_mark)
            if document_count > 1:
                raise self._create_error(
                    event.start_mark, "A file holds one tenant. Remove this --- line, or split it."
                )
            if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
                raise self._create_error(event.start_mark, "Put text that starts with ! in quotes.")

    def _check_limits(self, value_count: int, depth: int, mark: Any) -> None:
        if value_count > MAX_VALUES or self._character_count > MAX_BYTES:
            raise self._create_error(mark, _TOO_LARGE_MESSAGE)
        if depth > MAX_DEPTH:
            raise self._create_error(mark, _TOO_DEEP_MESSAGE)

    def _create_error(self, mark: Any, message: str) -> InvalidInputError:
        return InvalidInputError(self.create_issue(mark.line + 1, message))

    def _create_syntax_issue(self, error: yaml.MarkedYAMLError) -> ValidationIssue:
        context = f"{error.context} from line {error.context_mark.line + 1}, " if error.context_mark else ""
        return self.create_issue(
            error.problem_mark.line + 1 if error.problem_mark else None,
            f"This is not valid YAML: {context}{error.problem}. "
            "Use plain spaces, not tabs or no-break ones, and put text with any of : # % * { [ in quotes.",
        )

    def _convert_node(self, node: yaml.Node, field_path: FieldPath, depth: int = 0) -> Any:
        """Convert `node`, to None if it is empty. An alias counts towards the limits at each use."""
        self._value_count += 1
        self._check_limits(self._value_count, depth, node.start_mark)
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, field_path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return self._convert_sequence(node, field_path, depth + 1)
        if isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULL_SCALARS:
            return None
        if isinstance(node, yaml.ScalarNode) and not node.style and self._is_json(node.value, field_path):
            return json.loads(node.value)
        text = self._expand_variables(node.value, field_path)
        self._character_count += max(len(text), len(node.value))
        return None if node.value and not text else text

    def _is_json(self, text: str, field_path: FieldPath) -> bool:
        return self._is_untyped(field_path) and bool(_JSON_VALUE.fullmatch(text))

    def _convert_sequence(self, node: yaml.SequenceNode, field_path: FieldPath, depth: int) -> list[Any]:
        items: list[Any] = []
        for child in node.value:
            child_path = (*field_path, len(items))
            self._lines[child_path] = child.start_mark.line + 1
            if (value := self._convert_node(child, child_path, depth)) is not None:
                items.append(value)
        return items

    def _convert_mapping(self, node: yaml.MappingNode, field_path: FieldPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        explicit: dict[str, Any] = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._create_error(key.start_mark, "Put text that starts with { or [ in quotes.")
            if key.value == _MERGE_KEY:
                merged = self._convert_merge(child, field_path, depth) | merged
                continue
            child_path = (*field_path, key.value)
            if key.value in explicit:
                self.issues.append(
                    ValidationIssue(child_path, f"This is already set on line {self._lines[child_path]}.")
                )
            self._lines[child_path] = key.start_mark.line + 1
            explicit[key.value] = self._convert_node(child, child_path, depth)
        return {name: value for name, value in (merged | explicit).items() if value is not None}

    def _convert_merge(self, node: yaml.Node, field_path: FieldPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for part in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(part, yaml.MappingNode):
                raise self._create_error(
                    part.start_mark, "After <<, name a group of settings, such as *usual."
                )
            merged = self._convert_node(part, field_path, depth) | merged
        return merged

    def _expand_variables(self, text: str, field_path: FieldPath) -> str:
        def expand_match(match: re.Match[str]) -> str:
            name = match["name"]
            if match["escape"]:
                return "${"
            if not name:
                self.issues.append(
                    ValidationIssue(field_path, "Write a variable as ${NAME}, and a literal ${ as $${.")
                )
            elif name in os.environ:
                return os.environ[name]
            elif not (match[0] == text and self._is_optional(field_path)):
                self.issues.append(
                    ValidationIssue(field_path, f"The environment variable {name} is not set.")
                )
            return ""

        return _VARIABLE.sub(expand_match, text)
