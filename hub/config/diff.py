"""The differences between two versions of a config model, labeled as in its form."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from zlib import crc32

from pydantic.fields import FieldInfo

from hub.config.connection import ConnectionResource
from hub.schema.base import ChoiceLabels, ConfigModel, FieldPath
from hub.schema.model_configs import ModelConfig

# Parses the vendor-specific settings of a model config, or returns None if its vendor cannot.
VendorSettingsParser = Callable[[ModelConfig], ConfigModel | None]


class SettingChange(NamedTuple):
    field_path: FieldPath
    label: str  # Prefixed with the labels of the enclosing groups.
    before: str
    after: str


class _FormattedSetting(NamedTuple):
    label: str
    value: str
    default: str


def diff_configs(
    before: ConfigModel | None,
    after: ConfigModel,
    parse_vendor_settings: VendorSettingsParser = lambda _: None,
) -> list[SettingChange]:
    """List the settings that differ, omitting any that is added or removed with its default value."""
    old_settings = _flatten_settings(before, parse_vendor_settings) if before else {}
    new_settings = _flatten_settings(after, parse_vendor_settings)
    changes = []
    for field_path, setting in (new_settings | old_settings).items():
        old = old_settings.get(field_path)
        new = new_settings.get(field_path)
        old_value = old.value if old else setting.default
        new_value = new.value if new else setting.default
        if old_value != new_value:
            changes.append(
                SettingChange(field_path, setting.label, old_value if old else "", new_value if new else "")
            )
    return changes


def _flatten_settings(
    model: ConfigModel, parse_vendor_settings: VendorSettingsParser
) -> dict[FieldPath, _FormattedSetting]:
    """Format each scalar setting of `model` by path. A list of scalars is one setting with a line each."""
    label_prefixes: dict[FieldPath, str] = {}
    settings: dict[FieldPath, _FormattedSetting] = {}
    fingerprints = dict(_iter_secret_fingerprints(model))
    for field_path, field, raw_value in _walk_with_vendor_settings(model, parse_vendor_settings):
        is_list_element = isinstance(field_path[-1], int)
        setting_path = field_path[:-1] if is_list_element else field_path
        label = f"{label_prefixes.get(setting_path[:-1], '')}{field.title}"
        value = fingerprints.get(field_path, raw_value)
        if isinstance(value, ConfigModel):
            row_number = f" {int(field_path[-1]) + 1}" if is_list_element else ""
            label_prefixes[field_path] = f"{label}{row_number} › "
        elif is_list_element:
            text = _format_value(field, value)
            if setting_path in settings:
                text = f"{settings[setting_path].value}\n{text}"
            settings[setting_path] = _FormattedSetting(label, text, "")
        else:
            has_default = not field.is_required() and field_path not in fingerprints
            default = _format_value(field, field.default) if has_default else ""
            settings[setting_path] = _FormattedSetting(label, _format_value(field, value), default)
    return settings


def _walk_with_vendor_settings(
    model: ConfigModel, parse_vendor_settings: VendorSettingsParser
) -> Iterator[tuple[FieldPath, FieldInfo, Any]]:
    """Walk the fields of `model`, with each model config's `settings` expanded into separate fields."""
    model_configs = {path: value for path, _, value in model.walk_fields() if isinstance(value, ModelConfig)}
    for field_path, field, value in model.walk_fields():
        parent_path = field_path[:-1]
        if field_path[-1] != "settings" or parent_path not in model_configs:
            yield field_path, field, value
        elif vendor_settings := parse_vendor_settings(model_configs[parent_path]):
            yield from vendor_settings.walk_fields(*parent_path)
        else:  # The provider was deleted, or its vendor has changed.
            for name, raw_value in value.items():
                yield (*parent_path, name), FieldInfo(title=name, default=""), str(raw_value)


def _iter_secret_fingerprints(model: ConfigModel) -> Iterator[tuple[FieldPath, str]]:
    """Yield the path of each secret field in `model`, with a checksum that is shown in its place."""
    for resource_path, _, resource in model.walk_fields():
        if isinstance(resource, ConnectionResource):
            for secret_path in resource.get_secret_paths().values():
                field_path = secret_path[:1] if secret_path[0] == "credentials" else secret_path
                checksum = crc32(resource.get_secret_value(secret_path).encode())
                yield (*resource_path, *field_path), f"secret {checksum:08x}"


def _format_value(field: FieldInfo, value: Any) -> str:
    match value:
        case None | dict():
            return ""
        case bool():
            return "On" if value else "Off"
        case float() | int():
            return f"{value:g}"
    for marker in field.metadata:
        if isinstance(marker, ChoiceLabels):
            return marker.by_value.get(value, str(value))
    return str(value)
