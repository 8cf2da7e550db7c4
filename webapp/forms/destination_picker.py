"""The destination picker: one select for the type of destination, and one for its value."""

from string import digits
from typing import Any, NamedTuple

from flask import request

from hub.config.telephony.destination import DESTINATION_TYPES
from hub.schema.base import ValidationIssue
from webapp.forms.form import ModelForm

DESTINATION_LABELS = {field: destination.picker_label for field, destination in DESTINATION_TYPES.items()}


class DestinationPicker(NamedTuple):
    name: str  # The name of the select for the kind.
    kind: str
    field: str  # The field that holds the value, or "" if no kind is selected.
    kinds: dict[str, str]  # Labels by kind.


def build_destination_picker(
    form: ModelForm[Any], prefix: str = "", *, empty_label: str = "Not set"
) -> DestinationPicker:
    """Build a picker, and clear the destination fields of `form` that it does not select.

    `prefix` is the path of those fields, such as `overflow.`. `empty_label` labels the choice of no
    destination.
    """
    picker = build_exclusive_picker(form, prefix, DESTINATION_LABELS, "none")
    if form.is_submitted and picker.field and not form.get_value(picker.field):
        form.issues.append(ValidationIssue(tuple(picker.field.split(".")), "Choose where calls go."))
    return picker._replace(kinds={"none": empty_label} | DESTINATION_LABELS)


def build_exclusive_picker(
    form: ModelForm[Any], prefix: str, kinds: dict[str, str], default_kind: str
) -> DestinationPicker:
    """Build a picker over the fields in `kinds`, and clear all but the selected one."""
    name = f"{prefix}destination"
    current_kind = next((kind for kind in kinds if form.get_value(prefix + kind)), default_kind)
    # After a row is removed, the value that was posted under this index belongs to another row.
    is_row_shifted = form.action == "remove" and prefix.startswith(form.target.rstrip(digits))
    kind = current_kind if is_row_shifted else request.form.get(name, current_kind)
    for other_kind in kinds.keys() - {kind}:
        form.set_value(prefix + other_kind, "")
    return DestinationPicker(name, kind, prefix + kind if kind in kinds else "", kinds)
