"""Converts flat form data, with names such as `transfers.0.name`, to input for `ConfigModel.parse`."""

from collections.abc import Callable
from itertools import count, takewhile
from typing import Any

from werkzeug.datastructures import MultiDict

from hub.schema.base import ConfigModel, JsonObject
from webapp.forms.field_metadata import FieldMetadata, FieldShape, get_field_metadata

type FormData = MultiDict[str, str]
# Takes a model, the name of one of its fields, and the values that were parsed before that field.
type MetadataGetter = Callable[[type[ConfigModel], str, JsonObject], FieldMetadata]


def get_declared_metadata(model: type[ConfigModel], name: str, sibling_values: JsonObject) -> FieldMetadata:
    return get_field_metadata(model)[name]


def parse_form_data(
    model: type[ConfigModel],
    form_data: FormData,
    saved: JsonObject,
    get_metadata: MetadataGetter = get_declared_metadata,
) -> JsonObject:
    """Return `saved` updated with `form_data`.

    A field that was not posted keeps its saved value. Names that `model` lacks are ignored.
    """
    document = dict(saved)
    data_by_prefix = _group_by_prefix(form_data)
    for name in get_field_metadata(model):
        if name in data_by_prefix:
            document[name] = _parse_value(
                get_metadata(model, name, document), data_by_prefix[name], saved.get(name), get_metadata
            )
    return document


def _group_by_prefix(form_data: FormData) -> dict[str, FormData]:
    """Group by the first part of each name. `a.b=1` is `{"a": {"b": 1}}`, and `a=1` is `{"a": {"": 1}}`."""
    data_by_prefix: dict[str, FormData] = {}
    for name, value in form_data.items(multi=True):
        prefix, _, rest = name.partition(".")
        data_by_prefix.setdefault(prefix, MultiDict()).add(rest, value)
    return data_by_prefix


def _parse_value(
    metadata: FieldMetadata, form_data: FormData, saved: Any, get_metadata: MetadataGetter
) -> Any:
    texts = form_data.getlist("") or [""]
    match metadata.shape:
        case FieldShape.GROUP:
            return parse_form_data(
                metadata.value_type, form_data, saved or metadata.default or {}, get_metadata
            )
        case FieldShape.ROWS:
            rows = _group_by_prefix(form_data)
            return [
                parse_form_data(metadata.value_type, rows[index], {}, get_metadata)
                for index in takewhile(rows.__contains__, map(str, count()))
            ]
        case FieldShape.MAPPING:
            return {name: text for name, text in form_data.items() if name}
        case FieldShape.LIST:  # A checkbox for each value, or one textarea with a line for each.
            lines = [line.strip() for text in texts for line in text.splitlines()]
            return [_parse_scalar(metadata, line) for line in lines if line]
        case FieldShape.SWITCH:  # A hidden "off" comes first, since an unchecked box posts nothing.
            return texts[-1] == "on"
    if texts[-1].strip():
        return _parse_scalar(metadata, texts[-1])
    if metadata.nullable:
        return None
    return metadata.default if metadata.shape is FieldShape.NUMBER and not metadata.required else ""


def _parse_scalar(metadata: FieldMetadata, text: str) -> Any:
    return next((option for option in metadata.options if str(option) == text), text)
