"""Extracts labels, shapes and constraints for forms from the fields of config models."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cache
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from hub.schema.base import ChoiceLabels, ConfigModel


class FieldShape(StrEnum):
    TEXT = auto()
    NUMBER = auto()
    SWITCH = auto()
    CHOICE = auto()
    LIST = auto()  # A list of scalars.
    MAPPING = auto()  # A dict of strings.
    GROUP = auto()  # A nested config model.
    ROWS = auto()  # A list of config models.


@dataclass(frozen=True)
class FieldMetadata:
    label: str
    help: str = ""
    default: Any = None
    required: bool = False
    shape: FieldShape = FieldShape.TEXT
    value_type: Any = str  # For a list, the type of its items.
    nullable: bool = False
    markers: tuple[Any, ...] = ()

    def get_marker[MarkerT](self, marker_type: type[MarkerT]) -> MarkerT | None:
        return next((marker for marker in self.markers if isinstance(marker, marker_type)), None)

    def get_constraint(self, name: Literal["ge", "le", "max_length"]) -> float | None:
        return next((getattr(marker, name) for marker in self.markers if hasattr(marker, name)), None)

    @property
    def options(self) -> dict[Any, str]:
        """The labels of the allowed values, or an empty dict if the field is not a choice."""
        if labels := self.get_marker(ChoiceLabels):
            return dict(labels.by_value)
        if get_origin(self.value_type) is Literal:
            return {value: _format_label(value) for value in get_args(self.value_type)}
        if _is_subclass(self.value_type, Enum):
            return {
                member.value: getattr(member, "label", _format_label(member.value))
                for member in self.value_type
            }
        return {}


@cache
def get_field_metadata(model: type[ConfigModel]) -> dict[str, FieldMetadata]:
    return {name: _build_metadata(name, field) for name, field in model.model_fields.items()}


def iter_field_metadata(model: type[ConfigModel], prefix: str = "") -> Iterator[tuple[str, FieldMetadata]]:
    """Yield the dotted name and metadata of each field of `model`, including those in groups."""
    for name, metadata in get_field_metadata(model).items():
        yield prefix + name, metadata
        if metadata.shape is FieldShape.GROUP:
            yield from iter_field_metadata(metadata.value_type, f"{prefix}{name}.")


def _build_metadata(name: str, field: FieldInfo) -> FieldMetadata:
    value_type, markers, nullable = _unwrap_annotation(field.annotation)
    shape = _get_shape(value_type)
    if get_origin(value_type) is list:
        value_type, *_ = _unwrap_annotation(get_args(value_type)[0])
        shape = FieldShape.ROWS if _is_subclass(value_type, ConfigModel) else FieldShape.LIST
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    return FieldMetadata(
        label=field.title or _format_label(name),
        help=field.description or "",
        default=_to_json_value(default),
        required=field.is_required(),
        shape=shape,
        value_type=value_type,
        nullable=nullable,
        markers=(*field.metadata, *markers),
    )


def _unwrap_annotation(annotation: Any) -> tuple[Any, list[Any], bool]:
    """Return the type inside `Annotated` and `| None`, its markers, and whether it is nullable."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        inner, markers, nullable = _unwrap_annotation(arguments[0])
        for extra in arguments[1:]:
            markers += extra.metadata if isinstance(extra, FieldInfo) else [extra]
        return inner, markers, nullable
    if origin is Union:
        inner, markers, _ = _unwrap_annotation(
            next(argument for argument in arguments if argument is not NoneType)
        )
        return inner, markers, NoneType in arguments
    return annotation, [], False


def _get_shape(value_type: Any) -> FieldShape:
    if get_origin(value_type) is dict:
        return FieldShape.MAPPING
    if get_origin(value_type) is Literal or _is_subclass(value_type, Enum):
        return FieldShape.CHOICE
    if _is_subclass(value_type, ConfigModel):
        return FieldShape.GROUP
    if value_type is bool:
        return FieldShape.SWITCH
    return FieldShape.NUMBER if value_type in (int, float) else FieldShape.TEXT


def _to_json_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_json_value(item) for item in value]
    if isinstance(value, ConfigModel):
        return value.to_json_object()
    return value.value if isinstance(value, Enum) else value


def _is_subclass(value_type: Any, base: type) -> bool:
    return isinstance(value_type, type) and issubclass(value_type, base)


def _format_label(value: object) -> str:
    return str(value).replace("_", " ").capitalize()
