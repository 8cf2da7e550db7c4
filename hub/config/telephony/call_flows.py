"""Call flows (IVR): a graph of steps whose exits name the next step. An empty exit hangs up."""

from collections.abc import Hashable, Iterator, Mapping
from datetime import date, datetime, timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import AfterValidator, Field, model_serializer

from hub.config.telephony.destination import DESTINATION_TYPES, Destination
from hub.config.telephony.sound_files import SoundName
from hub.schema.base import (
    SECONDS,
    ChoiceLabels,
    ConfigModel,
    FieldPath,
    JsonObject,
    Name,
    OptionalNumber,
    Resource,
    SingleLineStr,
    ValidationIssue,
    iter_duplicate_indexes,
    override_error_message,
    require_pattern,
)
from hub.text.input_normalization import normalize_digits

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
TimeOfDay = Annotated[
    str,
    AfterValidator(lambda text: normalize_digits(text).replace(".", ":").zfill(5)),
    require_pattern(r"([01][0-9]|2[0-3]):[0-5][0-9]|24:00", "Write a time such as 09:00 or 17:30."),
]
Holiday = Annotated[
    date, override_error_message("Write each date as year, month and day, such as 2027-12-25.")
]


class StepType(NamedTuple):
    label: str
    required_field: str = ""
    optional_fields: tuple[str, ...] = ()
    exit_fields: tuple[str, ...] = ()

    @property
    def field_names(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.required_field, *self.optional_fields, *self.exit_fields)))


def _build_destination_step(
    field: str, optional_fields: tuple[str, ...] = (), exit_fields: tuple[str, ...] = ()
) -> dict[str, StepType]:
    """Return the `STEP_TYPES` entry of a step that routes the call to the destination type `field`."""
    return {field: StepType(DESTINATION_TYPES[field].label, field, optional_fields, exit_fields)}


STEP_TYPES = {
    "hours": StepType("Business hours", "periods", ("holidays",), ("open", "closed")),
    "menu": StepType(
        "IVR menu", "keys", ("sound", "wait_seconds", "attempts", "dial_through"), ("no_choice",)
    ),
    "play": StepType("Play a sound", "sound", (), ("next",)),
    **_build_destination_step("agent", ("record",), ("completed", "failed")),
    **_build_destination_step("queue", exit_fields=("unanswered",)),
    **_build_destination_step("ring_group", exit_fields=("unanswered",)),
    **_build_destination_step("extension", exit_fields=("unanswered",)),
    **_build_destination_step("voicemail"),
    "hang_up": StepType("Hang up"),
}
_IMMEDIATE_EXITS = ("open", "closed", "failed", "unanswered")  # A call can take these with no delay.


class OpeningPeriod(ConfigModel):
    days: list[Weekday] = Field(list(WEEKDAYS[:5]), min_length=1, max_length=7, title="Days")
    opens: TimeOfDay = Field("09:00", title="Opens")
    closes: TimeOfDay = Field(
        "17:00", title="Closes", description="A time before the opening is on the next day."
    )

    @model_serializer
    def _serialize_all_fields(self) -> JsonObject:
        """Keep the default values too, since an export would show the default hours as an empty entry."""
        return {"days": list(self.days), "opens": self.opens, "closes": self.closes}

    def contains(self, local_time: datetime) -> bool:
        """Return whether `local_time` is in this period, which may extend past midnight."""
        time_of_day = f"{local_time:%H:%M}"
        opens_today = WEEKDAYS[local_time.weekday()] in self.days
        if self.opens < self.closes:
            return opens_today and self.opens <= time_of_day < self.closes
        opened_yesterday = WEEKDAYS[(local_time - timedelta(days=1)).weekday()] in self.days
        return (opens_today and time_of_day >= self.opens) or (opened_yesterday and time_of_day < self.closes)


class MenuKey(ConfigModel):
    key: Annotated[str, require_pattern(r"[0-9*#]", "Use one digit, * or #.")] = Field(title="Key")
    next: SingleLineStr = Field("", title="Goes to")


class StepExit(NamedTuple):
    """An outgoing edge of a step. `step` is the name of the next step, or empty to hang up."""

    field_path: FieldPath
    label: str
    step: str


class FlowStep(Destination):
    name: Name = Field(title="Name")
    type: Annotated[
        Literal["hours", "menu", "play", "agent", "queue", "ring_group", "extension", "voicemail", "hang_up"],
        ChoiceLabels({name: step_type.label for name, step_type in STEP_TYPES.items()}),
    ] = Field(title="Type")
    periods: list[OpeningPeriod] = Field(
        [], max_length=50, title="Open hours", description="In the tenant's time zone."
    )
    holidays: list[Holiday] = Field([], max_length=500, title="Holidays", description="Such as 2027-12-25.")
    sound: SoundName = Field("", title="Sound file")
    keys: list[MenuKey] = Field([], max_length=12, title="Keys")
    wait_seconds: Annotated[int, SECONDS] = Field(5, ge=1, le=60, title="Wait for a key")
    attempts: int = Field(3, ge=1, le=10, title="Attempts", description="How often the menu is played.")
    dial_through: bool = Field(False, title="Callers may dial an extension")
    record: bool = Field(True, title="Record conversation")
    open: SingleLineStr = Field("", title="Open")
    closed: SingleLineStr = Field("", title="Closed")
    no_choice: SingleLineStr = Field("", title="No choice")
    next: SingleLineStr = Field("", title="Then")
    completed: SingleLineStr = Field("", title="Completed")
    failed: SingleLineStr = Field(
        "", title="Failed", description="The agent is switched off, or fails and has no fallback of its own."
    )
    unanswered: SingleLineStr = Field(
        "", title="Unanswered", description="Leave empty for the destination's own voicemail or overflow."
    )

    @property
    def exits(self) -> list[StepExit]:
        key_exits = [
            StepExit(("keys", index, "next"), menu_key.key, menu_key.next)
            for index, menu_key in enumerate(self.keys)
        ]
        field_exits = [
            StepExit((name,), str(FlowStep.model_fields[name].title), getattr(self, name))
            for name in STEP_TYPES[self.type].exit_fields
        ]
        return key_exits + field_exits

    @property
    def immediate_next_steps(self) -> list[str]:
        return [
            step_exit.step
            for step_exit in self.exits
            if step_exit.step and step_exit.field_path[0] in _IMMEDIATE_EXITS
        ]

    def is_open(self, local_time: datetime) -> bool:
        return local_time.date() not in self.holidays and any(
            period.contains(local_time) for period in self.periods
        )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        step_type = STEP_TYPES[self.type]
        if step_type.required_field and not getattr(self, step_type.required_field):
            yield ValidationIssue((step_type.required_field,), "This is required.")
        for name, field in FlowStep.model_fields.items():
            if name not in ("name", "type", *step_type.field_names) and getattr(self, name) != field.default:
                yield ValidationIssue((name,), f'A step of the type "{step_type.label}" has no such setting.')
        for index in iter_duplicate_indexes(menu_key.key for menu_key in self.keys):
            yield ValidationIssue(("keys", index, "key"), "This key is listed twice.")


class CallFlow(Resource):
    kind = "call_flows"
    noun = "call flow"

    name: Name = Field(title="Name")
    number: OptionalNumber = Field("", title="Number", description="For extensions and agents to dial.")
    steps: list[FlowStep] = Field(
        min_length=1, max_length=200, title="Steps", description="Calls start at the first."
    )

    def find_step(self, name: str) -> FlowStep | None:
        return next((step for step in self.steps if step.name == name), None)

    @property
    def immediate_loop(self) -> list[str]:
        """The names of steps that form a cycle with no delay, or an empty list if there is none."""
        return find_cycle({step.name: step.immediate_next_steps for step in self.steps})

    def iter_issues(self) -> Iterator[ValidationIssue]:
        step_names = [step.name for step in self.steps]
        for index in iter_duplicate_indexes(step_names):
            yield ValidationIssue(("steps", index, "name"), "Another step has this name.")
        for index, step in enumerate(self.steps):
            yield from (issue.with_prefix("steps", index) for issue in step.iter_issues())
            for step_exit in step.exits:
                if step_exit.step and step_exit.step not in step_names:
                    yield ValidationIssue(
                        ("steps", index, *step_exit.field_path), f"There is no step named {step_exit.step}."
                    )
        if loop := self.immediate_loop:
            yield ValidationIssue(("steps", step_names.index(loop[0]), "name"), format_loop_message(loop))


def find_cycle[Node: Hashable](successors: Mapping[Node, list[Node]]) -> list[Node]:
    """Return the nodes of one cycle in the graph `successors`, in edge order, or an empty list."""
    try:
        TopologicalSorter(successors).prepare()
    except CycleError as error:
        # graphlib lists the cycle against the edges' direction, with its first node repeated at the end.
        return list(error.args[1][:0:-1])
    return []


def format_loop_message(loop: list[str]) -> str:
    path = " → ".join(loop + loop[:1])
    return f"A call could go round {path} with no wait. Put a sound or a menu in the loop."
