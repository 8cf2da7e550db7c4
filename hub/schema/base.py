"""The base classes, field markers and field types of config models.

Each setting is one pydantic field. Its `title` and `description` are the label and help text in forms and
docs. The markers in its `Annotated` type specify references, units and form controls.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from hub.schema.provider_scopes import ProviderCapability
from hub.text import input_normalization, phone_numbers
from hub.text.languages import LANGUAGES

FieldPath = tuple[str | int, ...]
JsonObject = dict[str, Any]


class ValidationIssue(NamedTuple):
    """An error or warning for the user about the field at `field_path`."""

    field_path: FieldPath
    message: str

    def with_prefix(self, *prefix: str | int) -> ValidationIssue:
        return ValidationIssue((*prefix, *self.field_path), self.message)

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.field_path))}: {self.message}" if self.field_path else self.message


class InvalidInputError(Exception):
    """Input failed validation, and nothing was saved. `issues` lists the reasons."""

    def __init__(self, *issues: ValidationIssue) -> None:
        super().__init__("\n".join(map(str, issues)))
        self.issues = issues


@dataclass(frozen=True)
class ResourceRef:
    """Marks a field that holds the key of another resource of the tenant, of the given `kind`.

    A referenced provider must have at least one of `scopes`.
    """

    kind: str
    scopes: tuple[ProviderCapability, ...] = ()


@dataclass(frozen=True)
class Unit:
    """Marks a numeric field with the unit that forms show beside it."""

    name: str


@dataclass(frozen=True)
class TextArea:
    """Marks a field that is edited in a text area of `rows` lines."""

    rows: int


@dataclass(frozen=True, eq=False)
class ChoiceLabels:
    """Marks a field with the display label of each allowed value."""

    by_value: Mapping[str, str]


class CascadeOnly:
    """Marks a field that applies only to the cascade engine. A realtime vendor controls this itself."""


class ConfigModel(BaseModel):
    """The immutable base of all config models. It rejects unknown fields."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_numerals(cls, value: Any, info: ValidationInfo) -> Any:
        numeric_type = _get_numeric_fields(cls).get(info.field_name) if isinstance(value, str) else None
        if numeric_type:
            return input_normalization.normalize_numeral(value, is_integer=numeric_type is int)
        return value

    @classmethod
    def parse(cls, document: Any) -> Self:
        """Validate the fields of `document`. Raise InvalidInputError with messages for the user."""
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise InvalidInputError(
                *(
                    ValidationIssue(details["loc"], _format_error_message(details))
                    for details in error.errors()
                )
            ) from None

    def to_json_object(self) -> JsonObject:
        return self.model_dump(mode="json")

    def iter_issues(self) -> Iterator[ValidationIssue]:
        """Yield the violations of this model's cross-field rules, which `parse` does not check."""
        return iter(())

    def walk_fields(self, *prefix: str | int) -> Iterator[tuple[FieldPath, FieldInfo, Any]]:
        """Yield the path, field and value of each field and list element, recursing into nested models."""
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            elements = enumerate(value) if isinstance(value, list) else [(None, value)]
            for index, element in elements:
                field_path = (*prefix, name) if index is None else (*prefix, name, index)
                yield field_path, field, element
                if isinstance(element, ConfigModel):
                    yield from element.walk_fields(*field_path)

    def iter_references(self) -> Iterator[tuple[FieldPath, ResourceRef, str]]:
        """Yield the path, marker and key of each non-empty reference to another resource."""
        for field_path, field, value in self.walk_fields():
            yield from (
                (field_path, ref, value) for ref in field.metadata if isinstance(ref, ResourceRef) and value
            )

    @classmethod
    def rename_references(cls, document: JsonObject, resource: Resource, new_key: str) -> JsonObject:
        """Return `document` with its references to `resource` changed to `new_key`.

        `document` may be an invalid draft, so it is not parsed.
        """

        def rename_in_value(field: FieldInfo, value: Any) -> Any:
            if isinstance(value, list):
                return [rename_in_value(field, element) for element in value]
            if isinstance(value, dict) and (nested_class := find_model_class(field.annotation)):
                return nested_class.rename_references(value, resource, new_key)
            is_reference = any(
                isinstance(marker, ResourceRef) and marker.kind == resource.kind for marker in field.metadata
            )
            return new_key if is_reference and value == resource.key else value

        fields = cls.model_fields
        return {
            name: rename_in_value(fields[name], value) if name in fields else value
            for name, value in document.items()
        }


class Resource(ConfigModel):
    """An element of one of a tenant's resource lists, such as an agent or a trunk."""

    kind: ClassVar[str]  # The name of that list in `TenantConfig`. It is stored in the database.
    noun: ClassVar[str]  # The singular name in messages and pages.
    key_field: ClassVar[str] = "name"  # The field that is unique among the tenant's resources of this kind.

    @property
    def key(self) -> str:
        return str(getattr(self, self.key_field))


def find_model_class(annotation: Any) -> type[ConfigModel] | None:
    """Return the first config model class in `annotation`, searching inside lists and unions."""
    if isinstance(annotation, type) and issubclass(annotation, ConfigModel):
        return annotation
    return next(filter(None, map(find_model_class, get_args(annotation))), None)


@cache
def _get_numeric_fields(model_class: type[ConfigModel]) -> dict[str | None, type]:
    return {
        name: numeric_type
        for name, field in model_class.model_fields.items()
        if (numeric_type := _get_numeric_type(field.annotation))
    }


def _get_numeric_type(annotation: Any) -> type | None:
    if get_origin(annotation) in (Annotated, Union):
        return _get_numeric_type(get_args(annotation)[0])
    return annotation if annotation in (int, float) else None


def _format_error_message(error: ErrorDetails) -> str:
    """Reword a pydantic error as a message for the user."""
    match error["type"]:
        case "missing" | "string_too_short":
            return "This is required."
        case "too_short":
            return "This is required." if isinstance(error["input"], str) else "Give at least one."
        case "too_long" | "string_too_long":
            unit_name = "characters" if isinstance(error["input"], str) else "entries"
            return f"This should have at most {error['ctx']['max_length']:,} {unit_name}."
        case "int_parsing" | "int_from_float":
            return "Write a whole number."
        case "float_parsing":
            return "Write a number, such as 2 or 0.5."
        case "extra_forbidden":
            return "There is no such setting."
        case "model_type" | "dict_type":
            return "This should hold settings, written as name: value."
        case "value_error":
            return str(error["ctx"]["error"])
    return re.sub(r"^(Input|String|List)", "This", error["msg"]) + "."


def require_pattern(pattern: str, error_message: str) -> AfterValidator:
    """Build a validator that requires a full match of `pattern`.

    If only invisible characters prevent the match, they are removed, since the user could not find them.
    """

    def validate_pattern(text: str) -> str:
        if re.fullmatch(pattern, text):
            return text
        visible_text = input_normalization.strip_invisible(text)
        if visible_text and re.fullmatch(pattern, visible_text):
            return visible_text
        raise ValueError(error_message)

    return AfterValidator(validate_pattern)


def iter_duplicate_indexes(values: Iterable[Hashable]) -> Iterator[int]:
    """Yield the index of each of `values` that equals an earlier one."""
    first_indexes: dict[Hashable, int] = {}
    return (index for index, value in enumerate(values) if first_indexes.setdefault(value, index) != index)


def override_error_message(error_message: str) -> WrapValidator:
    """Build a validator that replaces any validation error of the field with `error_message`."""

    def validate_value(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(error_message) from None

    return WrapValidator(validate_value)


def require_choice(labels: Mapping[str, str]) -> AfterValidator:
    """Build a validator that requires one of the keys of `labels`."""
    return require_pattern("|".join(labels), f"Choose one of: {', '.join(filter(None, labels))}.")


def strip_number_formatting(text: str) -> str:
    """Remove spaces, parentheses, dots, slashes and dashes from the phone number in `text`."""
    return re.sub(r"[\s()./-]", "", phone_numbers.normalize_dialed_number(text))


def strip_plus_prefix(number: str) -> str:
    """Remove a leading `+` from `number` for comparison, since only some PBXs send it."""
    return number.removeprefix("+")


def _normalize_newlines(text: Any) -> Any:
    return text.replace("\r\n", "\n") if isinstance(text, str) else text


_NUMBER_PATTERN = r"\+?[0-9*#]{1,20}"
_NUMBER_MESSAGE = "Use digits, such as 700 or +15550100100."

MultilineStr = Annotated[
    str, BeforeValidator(_normalize_newlines), require_pattern(r"[^\0]*", "Remove the null character.")
]
SingleLineStr = Annotated[
    str, Field(max_length=200), require_pattern(r"[^\0-\x1f]*", "Keep this on one line.")
]
Name = Annotated[SingleLineStr, Field(min_length=1, max_length=100)]
Slug = Annotated[
    str,
    Field(min_length=1, max_length=60),
    require_pattern(
        r"[a-z0-9][a-z0-9_-]*", "Use the small letters a to z, digits and dashes, such as front-desk."
    ),
]
Number = Annotated[
    str, AfterValidator(strip_number_formatting), require_pattern(_NUMBER_PATTERN, _NUMBER_MESSAGE)
]
OptionalNumber = Annotated[
    str, AfterValidator(strip_number_formatting), require_pattern(f"({_NUMBER_PATTERN})?", _NUMBER_MESSAGE)
]
_EMAIL_PATTERN = r"[\w#$&'*+/=^~-]+(\.[\w#$&'*+/=^~-]+)*@[\w-]+(\.[\w-]+)*"
Email = Annotated[
    SingleLineStr, require_pattern(f"({_EMAIL_PATTERN})?", "Write one address, such as desk@example.com.")
]
SECONDS = Unit("seconds")

_LANGUAGE_LABELS = {code: language.name for code, language in LANGUAGES.items()}
_OPTIONAL_LANGUAGE_LABELS = {"": "The caller's language"} | _LANGUAGE_LABELS
LanguageCode = Annotated[str, ChoiceLabels(_LANGUAGE_LABELS), require_choice(_LANGUAGE_LABELS)]
OptionalLanguageCode = Annotated[
    str, ChoiceLabels(_OPTIONAL_LANGUAGE_LABELS), require_choice(_OPTIONAL_LANGUAGE_LABELS)
]


class NamedResource(Resource):
    """A resource that needs only a name. In YAML, a plain string is shorthand for it."""

    name: Name = Field(title="Name")

    @model_validator(mode="before")
    @classmethod
    def _expand_name_shorthand(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value
