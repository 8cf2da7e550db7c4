"""The state of an HTML form for a config model: its values, validation issues and rendered fields."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

from flask import abort, render_template, request

from hub.config.telephony.extensions import Extension
from hub.config.tenant import TenantConfig
from hub.config.validation.tenant import get_unsuitable_reason
from hub.schema.base import ConfigModel, InvalidInputError, JsonObject, Resource, ResourceRef, ValidationIssue
from webapp.core.validation_errors import is_resource_issue, relativize_issue
from webapp.forms import form_data
from webapp.forms.field import FormField
from webapp.forms.field_metadata import FieldMetadata, FieldShape

ACTION_FIELD = "_action"  # Posted by controls that re-render the form without saving it.
TAB_FIELD = "_tab"  # The label of the tab that was open.


class FormTab(NamedTuple):
    label: str
    html: str
    fields: list[FormField]

    @property
    def error_count(self) -> int:
        return sum(bool(field.errors) for field in self.fields)


class ModelForm[ModelT: ConfigModel]:
    """A form for `model`. It shows the `saved` values on GET, and the user's input on POST.

    `tenant` supplies the options of fields that reference resources. Fields are addressed by dotted names,
    such as `transfers.0.name`.
    """

    def __init__(
        self, model: type[ModelT], saved: JsonObject | None = None, tenant: TenantConfig | None = None
    ) -> None:
        self.model = model
        self.tenant = tenant
        self.values = form_data.parse_form_data(model, request.form, saved or {}, self.get_metadata)
        self.issues: list[ValidationIssue] = []
        self.is_rejected = False
        # The errors and warnings of a draft. Neither prevents saving it.
        self.draft_issues: list[ValidationIssue] = []
        self.warnings: list[ValidationIssue] = []
        self.hidden: set[str] = set()
        # These decide which other fields are visible, so changing one re-renders the form.
        self.controlling_fields: set[str] = set()
        self.rendered_fields: list[FormField] = []
        self.tabs: list[FormTab] = []
        self.new_row = ""
        self.action, _, self.target = request.form.get(ACTION_FIELD, "").partition(":")
        if self.action in ("add", "remove", "up", "down"):
            self._apply_row_action()

    @property
    def is_submitted(self) -> bool:
        """Whether the request saves the form, and does not just re-render it."""
        return request.method == "POST" and not self.action

    def get_metadata(self, model: type[ConfigModel], name: str, sibling_values: JsonObject) -> FieldMetadata:
        """Return the metadata of the field `name`. A subclass may vary it by `sibling_values`."""
        return form_data.get_declared_metadata(model, name, sibling_values)

    def parse(self) -> ModelT:
        return self.model.parse(self.values)

    @contextmanager
    def catch_validation_errors(self) -> Iterator[None]:
        """Suppress an `InvalidInputError`, and store its issues for rendering."""
        try:
            yield
        except InvalidInputError as error:
            self.issues = [self._relativize_issue(issue) for issue in error.issues]

    def render(self, template: str, **context: Any) -> tuple[str, int]:
        """Render `template`, with status 422 if the submission had issues."""
        self.is_rejected = bool(self.issues)
        draft_issues = self.draft_issues
        if self.new_row:  # It was just added and is empty, which is not yet worth reporting.
            draft_issues = [issue for issue in draft_issues if not str(issue).startswith(f"{self.new_row}.")]
        self.issues += [issue for issue in draft_issues if issue not in self.issues]
        status = 422 if self.is_rejected else 200
        return render_template(template, form=self, **context), status

    def get_value(self, name: str) -> Any:
        return self._resolve_field(name)[1]

    def set_value(self, name: str, value: Any) -> None:
        """Set the field `name`, creating its parent groups if they are absent."""
        parent_name, _, leaf_name = name.rpartition(".")
        if parent_name:
            parent: Any = copy(self.get_value(parent_name) or {})
            parent[int(leaf_name) if isinstance(parent, list) else leaf_name] = value
            self.set_value(parent_name, parent)
        else:
            self.values[name] = value

    def hide_field(self, name: str) -> None:
        """Omit a field that does not apply, and reset it to its default."""
        self.hidden.add(name)
        self.set_value(name, self._resolve_field(name)[0].default)

    def get_options(self, name: str) -> dict[Any, str]:
        """Return the labels of the values that the field `name` offers."""
        metadata, _ = self._resolve_field(name)
        reference = metadata.get_marker(ResourceRef)
        if not (reference and self.tenant):
            return metadata.options
        leaf_name = name.rpartition(".")[2]
        return {
            resource.key: resource.label if isinstance(resource, Extension) else resource.name
            for resource in getattr(self.tenant, reference.kind)
            if not get_unsuitable_reason(resource, reference, leaf_name)
        }

    def get_optional_options(self, name: str, label: str = "None") -> dict[Any, str]:
        """Return the options of the field `name`, after an empty one that shows `label`."""
        return {"": label} | self.get_options(name)

    def build_field(self, name: str, options: dict[Any, str] | None = None, **overrides: Any) -> FormField:
        """Build the field `name` for rendering, and move its issues from the form to it.

        `overrides` replace attributes of its metadata, such as `label` and `help`.
        """
        metadata, value = self._resolve_field(name)
        metadata = replace(metadata, **overrides)
        if options is None:
            options = self.get_options(name)
        if metadata.get_marker(ResourceRef):
            # A deleted resource stays selected, or saving would silently drop the reference.
            selected_keys = value if isinstance(value, list) else [value]
            options = options | {key: key for key in selected_keys if key and key not in options}
        return self._register_field(
            FormField(name, metadata, value, options, self._build_label_path(name, metadata))
        )

    def build_extra_field(
        self,
        name: str,
        value: str,
        options: dict[str, str],
        label: str,
        help: str = "",
        *,
        required: bool = True,
    ) -> FormField:
        """Build a field that is on the page but not in the model."""
        metadata = FieldMetadata(label, help, required=required, shape=FieldShape.CHOICE)
        return self._register_field(FormField(name, metadata, value, options, label))

    @property
    def fields_with_errors(self) -> list[FormField]:
        return [field for field in self.rendered_fields if field.errors]

    @property
    def fields_with_warnings(self) -> list[FormField]:
        return [field for field in self.rendered_fields if field.warnings]

    def add_tab(self, label: str, caller: Callable[[], str]) -> str:
        """Render a tab through Jinja's `caller` and store it, since `active_tab` depends on all tabs."""
        first_index = len(self.rendered_fields)
        self.tabs.append(FormTab(label, caller(), self.rendered_fields[first_index:]))
        return ""

    @property
    def active_tab(self) -> FormTab:
        tabs_with_errors = [tab for tab in self.tabs if tab.error_count and self.is_rejected]
        target_tabs = [tab for tab in self.tabs if any(field.contains(self.target) for field in tab.fields)]
        posted_tabs = [tab for tab in self.tabs if tab.label == request.values.get(TAB_FIELD)]
        return (tabs_with_errors or target_tabs or posted_tabs or self.tabs)[0]

    def was_row_removed(self, rows: FormField) -> bool:
        return self.action == "remove" and self.target.rpartition(".")[0] == rows.name

    def _register_field(self, field: FormField) -> FormField:
        """Record `field` as rendered, and assign its issues and warnings to it.

        A group or list takes only those at its own path, and leaves the rest to its children.
        """
        is_container = field.metadata.shape in (FieldShape.GROUP, FieldShape.ROWS)
        for unassigned_issues, messages in ((self.issues, field.errors), (self.warnings, field.warnings)):
            for issue in list(unassigned_issues):
                issue_path = ".".join(map(str, issue.field_path))
                if issue_path == field.name or (not is_container and field.contains(issue_path)):
                    messages.append(issue.message)
                    unassigned_issues.remove(issue)
        field.focused = bool(self.rendered_fields) and self.rendered_fields[-1].name == self.new_row
        self.rendered_fields.append(field)
        return field

    def format_issue(self, issue: ValidationIssue) -> str:
        """Return the message of `issue`, prefixed with the label path of its field."""
        name = ".".join(map(str, issue.field_path))
        while name:
            with suppress(LookupError, ValueError, AttributeError):
                return f"{self._build_label_path(name, self._resolve_field(name)[0])}: {issue.message}"
            name = name.rpartition(".")[0]
        return issue.message

    def _build_label_path(self, name: str, metadata: FieldMetadata) -> str:
        parent_name, _, leaf_name = name.rpartition(".")
        parent = self._resolve_field(parent_name)[0] if parent_name else None
        if parent and parent.shape is FieldShape.ROWS:
            return f"{self._build_label_path(parent_name, parent)} {int(leaf_name) + 1}"
        if (
            parent
            and parent.shape is FieldShape.GROUP
            and not parent.nullable
            and parent.label != metadata.label
        ):
            return f"{self._build_label_path(parent_name, parent)} › {metadata.label}"
        return metadata.label

    def _resolve_field(self, name: str) -> tuple[FieldMetadata, Any]:
        """Return the metadata and the current value of the field with the dotted `name`."""
        metadata: FieldMetadata = FieldMetadata("", shape=FieldShape.GROUP, value_type=self.model)
        value: Any = self.values
        for part in name.split("."):
            if metadata.shape is FieldShape.ROWS:
                metadata = replace(metadata, shape=FieldShape.GROUP)
                value = value[int(part)]
            elif metadata.shape is FieldShape.MAPPING:
                metadata = FieldMetadata(part)
                value = value.get(part)
            else:
                metadata = self.get_metadata(metadata.value_type, part, value or {})
                value = (value or {}).get(part, metadata.default)
        return metadata, value

    def _apply_row_action(self) -> None:
        """Apply `add:transfers`, or `remove`, `up` or `down` with a row such as `transfers.2`."""
        name, _, index = self.target.rpartition(".") if self.action != "add" else (self.target, "", "")
        try:
            metadata, rows = self._resolve_field(name)
            shapes = (FieldShape.ROWS, FieldShape.LIST) if index else (FieldShape.ROWS,)
            if metadata.shape not in shapes or name not in request.form:
                raise LookupError(name)
            if not index:
                self.new_row = f"{name}.{len(rows)}"
                rows.append({})
            elif self.action == "remove":
                del rows[int(index)]
            else:
                offset = 1 if self.action == "down" else -1
                row = rows.pop(int(index))
                rows.insert(max(0, int(index) + offset), row)
        except LookupError, ValueError, AttributeError:
            abort(400, "The form has no such list.")

    def _relativize_issue(self, issue: ValidationIssue) -> ValidationIssue:
        if not is_resource_issue(issue):
            return issue
        submitted = self.parse()
        if isinstance(submitted, Resource):
            return relativize_issue(submitted.kind, submitted.key, issue)
        return relativize_issue("", "", issue)
