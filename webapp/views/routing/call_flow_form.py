"""The form of the call flow (IVR) editor. One step is open, and the others are in hidden fields.

In the form, an exit holds the index of its target step, so that it survives a rename of that step.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import chain, count
from typing import Any

from flask import abort, request

from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.call_flows import STEP_TYPES, CallFlow, FlowStep, OpeningPeriod, StepType
from hub.db.tables import ResourceRow
from hub.schema.base import InvalidInputError, JsonObject, ValidationIssue
from webapp.forms.field_metadata import FieldMetadata, get_field_metadata
from webapp.forms.form import ModelForm
from webapp.ui.jinja import humanize_name
from webapp.views.routing import call_flow_layout

DTMF_DIGITS = "1234567890*#"
OPEN_STEP_FIELD = "_open"
VALIDATED_FIELD = "_checked"  # Posted after a failed save, so that remaining issues stay marked.
MAX_STEPS = get_field_metadata(CallFlow)["steps"].get_constraint("max_length")

_UNSET_STEP_TYPE = StepType("Choose a type")
_GENERATED_NAME_PATTERN = re.compile(
    rf"(New step|{'|'.join(step_type.label for step_type in STEP_TYPES.values())})( \d+)?"
)


class CallFlowForm(ModelForm[CallFlow]):
    def __init__(self, row: ResourceRow | None, config: ConfigSnapshot) -> None:
        saved = deepcopy(row.document["steps"]) if row else []
        _remap_exits(saved, {step["name"]: str(index) for index, step in enumerate(saved)})
        super().__init__(CallFlow, (row.document if row else {}) | {"steps": saved}, config)
        if len(self.steps) > (MAX_STEPS or 0):
            abort(400, f"A flow has at most {MAX_STEPS} steps.")
        self.open_index = request.form.get(OPEN_STEP_FIELD, 0, type=int)
        self.notice = ""
        try:
            self._apply_step_action()
        except LookupError, ValueError, AttributeError, TypeError:
            abort(400, "The flow has no such step.")
        if not self.steps:
            self._add_step()
        self.open_index = min(max(self.open_index, 0), len(self.steps) - 1)
        self.steps[:] = map(_prune_step, self.steps)

    @property
    def steps(self) -> list[JsonObject]:
        steps: list[JsonObject] = self.values["steps"]
        return steps

    @property
    def open_step_type(self) -> StepType:
        """The type of the step that is open in the editor."""
        return _get_step_type(self.steps[self.open_index])

    @property
    def step_options(self) -> dict[str, str]:
        return {str(index): self._get_step_name(index) for index in range(len(self.steps))}

    @property
    def can_add_step(self) -> bool:
        return len(self.steps) != MAX_STEPS

    @property
    def is_validated(self) -> bool:
        return self.is_rejected or VALIDATED_FIELD in request.form

    def parse(self) -> CallFlow:
        if untyped_indexes := [step_index for step_index, step in enumerate(self.steps) if not step["type"]]:
            raise InvalidInputError(
                *(
                    ValidationIssue(("steps", step_index, "type"), "Choose one.")
                    for step_index in untyped_indexes
                )
            )
        steps = deepcopy(self.steps)
        _remap_exits(steps, {str(index): step.get("name", "") for index, step in enumerate(steps)})
        return CallFlow.parse(self.values | {"steps": steps})

    def render(self, template: str, **context: Any) -> tuple[str, int]:
        if self.action and VALIDATED_FIELD in request.form:
            try:
                self.draft_issues = list(self.parse().iter_issues())
            except InvalidInputError as error:
                self.draft_issues = list(error.issues)
        invalid_indexes = {
            step_index
            for issue in self.issues + self.draft_issues
            if (step_index := _get_step_index(issue)) is not None
        }
        if self.issues and invalid_indexes and self.open_index not in invalid_indexes:
            self.open_index = min(invalid_indexes)
        diagram = call_flow_layout.lay_out_diagram(
            [self._build_card(index) for index in range(len(self.steps))]
        )
        return super().render(
            template,
            diagram=diagram,
            invalid_indexes=invalid_indexes,
            keypad={key: key for key in DTMF_DIGITS},
            **context,
        )

    def _build_label_path(self, name: str, metadata: FieldMetadata) -> str:
        """Label a step by its name instead of its index."""
        if match := re.fullmatch(r"steps\.(\d+)", name):
            return self._get_step_name(int(match[1]))
        return super()._build_label_path(name, metadata)

    def _apply_step_action(self) -> None:
        match self.action, self.target.split("."):
            case "open", ["steps", index]:
                self.open_index = int(index)
            case "grow", ["steps", *exit_path] if self.can_add_step:
                self._add_step()
                if exit_path:
                    self.set_value(self.target, str(self.open_index))
            case "start", ["steps", index]:
                first_index = range(len(self.steps))[int(index)]
                self._reorder_steps(
                    [
                        first_index,
                        *(step_index for step_index in range(len(self.steps)) if step_index != first_index),
                    ]
                )
            case "drop", ["steps", index]:
                self._remove_step(range(len(self.steps))[int(index)])
            case "redraw", ["steps", index, "type"]:
                self._apply_step_type(self.steps[int(index)])
            case "add" | "remove" | "up" | "down", ["steps"] | ["steps", _]:
                raise LookupError(f"Row action {self.action!r} on {self.target!r} would not remap the exits")
            case "add", ["steps", _, "keys"]:
                keys = self.get_value(self.target)
                used = [menu_key.get("key") for menu_key in keys]
                keys[-1]["key"] = next((key for key in DTMF_DIGITS if key not in used), "")

    def _add_step(self) -> None:
        self.steps.append({"name": self._generate_unique_name("New step"), "type": ""})
        self.open_index = len(self.steps) - 1

    def _apply_step_type(self, step: JsonObject) -> None:
        step_type = _get_step_type(step)
        if step_type is not _UNSET_STEP_TYPE and _GENERATED_NAME_PATTERN.fullmatch(
            step.get("name") or "New step"
        ):
            step["name"] = ""
            step["name"] = self._generate_unique_name(step_type.label)
        step.setdefault("periods", [OpeningPeriod().to_json_object()])
        step.setdefault("keys", [{"key": DTMF_DIGITS[0]}])

    def _remove_step(self, index: int) -> None:
        remaining_indexes = [step_index for step_index in range(len(self.steps)) if step_index != index]
        broken_exits = [
            f"{self._get_step_name(step_index)} › {label}"
            for step_index in remaining_indexes
            for label, container, name in _iter_exits(self.steps[step_index])
            if container.get(name) == str(index)
        ]
        self.notice = f"{self._get_step_name(index)} is removed."
        if broken_exits:
            self.notice += f" These exits now lead to no step: {', '.join(broken_exits)}."
        self._reorder_steps(remaining_indexes)

    def _reorder_steps(self, order: list[int]) -> None:
        self.steps[:] = [self.steps[step_index] for step_index in order]
        _remap_exits(
            self.steps, {str(old_index): str(new_index) for new_index, old_index in enumerate(order)}
        )
        self.open_index = 0

    def _generate_unique_name(self, base_name: str) -> str:
        used_names = {step.get("name") for step in self.steps}
        candidates = chain([base_name], (f"{base_name} {number}" for number in count(2)))
        return next(name for name in candidates if name not in used_names)

    def _get_step_name(self, index: int) -> str:
        return self.steps[index].get("name") or f"Step {index + 1}"

    def _build_card(self, index: int) -> call_flow_layout.StepCard:
        step = self.steps[index]
        step_options = self.step_options
        step_type = _get_step_type(step)
        subject = step.get(step_type.required_field)
        exits = []
        for label, container, name in _iter_exits(step):
            target = container.get(name, "")
            target_index = int(target) if target in step_options else None
            exits.append(call_flow_layout.CardExit(label, target_index, _get_end_label(step, name)))
        detail = (
            f"{humanize_name(step_type.required_field)}: {subject}"
            if subject and isinstance(subject, str)
            else step_type.label
        )
        return call_flow_layout.StepCard(self._get_step_name(index), step.get("type", ""), detail, exits)

    def format_empty_exit(self, exit_field: str) -> str:
        """Describe what `exit_field` of the open step does if it has no target."""
        return f"None: {_get_end_label(self.steps[self.open_index], exit_field)}"


def _get_end_label(step: JsonObject, exit_field: str) -> str:
    if exit_field != "unanswered":
        return "hang up"
    return "its voicemail" if step["type"] == "extension" else "its overflow"


def _get_step_type(step: JsonObject) -> StepType:
    return STEP_TYPES.get(step.get("type", ""), _UNSET_STEP_TYPE)


def _prune_step(step: JsonObject) -> JsonObject:
    """Return `step` without the fields of other step types."""
    type_values = {name: step[name] for name in _get_step_type(step).field_names if name in step}
    return {"name": step.get("name", ""), "type": step.get("type", "")} | type_values


def _iter_exits(step: JsonObject) -> Iterator[tuple[str, JsonObject, str]]:
    """Yield the label of each exit of `step`, and the dict and key that hold its target."""
    step_type = _get_step_type(step)
    for menu_key in step.get("keys", ()) if "keys" in step_type.field_names else ():
        yield menu_key.get("key") or "?", menu_key, "next"
    for name in step_type.exit_fields:
        yield get_field_metadata(FlowStep)[name].label, step, name


def _remap_exits(steps: list[JsonObject], new_targets: Mapping[str, str]) -> None:
    for step in steps:
        for _, container, name in _iter_exits(step):
            container[name] = new_targets.get(container.get(name, ""), "")


def _get_step_index(issue: ValidationIssue) -> int | None:
    with suppress(IndexError):
        if issue.field_path[0] == "steps":
            return int(issue.field_path[1])
    return None
