"""The agent editor's form: which fields apply, and what its shortcut buttons fill in.

A `stage_name` is the dotted name of a model config in the agent, such as `cascade.stt` or
`realtime.backups.0`.
"""

import re
from collections.abc import Iterator
from typing import Any

from flask import abort, request
from pydantic import TypeAdapter, ValidationError

from hub.cdr.events import CallEvent
from hub.config import presets, provider_capabilities
from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.config.stt_capabilities import can_count_words
from hub.config.telephony.destination import TRANSFER_DESTINATION_FIELDS
from hub.config.tools.ecommerce import TAG_LABELS, has_personal_data
from hub.config.validation.agent import validate_ai_disclosure
from hub.config.validation.draft import parse_draft_leniently
from hub.db.tables import ResourceRow
from hub.providers.base import AiProvider
from hub.schema.base import CascadeOnly, ConfigModel, InvalidInputError, JsonObject, ValidationIssue
from hub.schema.model_configs import RealtimeConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from hub.services.agents import drafts, test_runner
from hub.text.languages import LANGUAGES
from webapp.forms import destination_picker
from webapp.forms.field_metadata import iter_field_metadata
from webapp.forms.suggestions import ProviderSuggestions
from webapp.forms.vendor_form import VendorForm

STAGES_BY_ENGINE = {"realtime": ("realtime",), "cascade": ("cascade.stt", "cascade.llm", "cascade.tts")}

_FIELD_METADATA = dict(iter_field_metadata(Agent))
_AMBIENT_SOUNDS = set(_FIELD_METADATA["ambience.call.sound"].options) - {"none"}
_EVENT_LIST_ADAPTER = TypeAdapter(list[CallEvent])
# The list fields whose rows each reference one target, with the kinds of target. The first is the default.
_PICKER_KINDS = {
    "transfers": {
        "number": "A number",
        **{field: destination_picker.DESTINATION_LABELS[field] for field in TRANSFER_DESTINATION_FIELDS},
    },
    "tool_lines": {"http_tool": "HTTP tool", "mcp_server": "MCP server"},
}


def _list_sibling_fields(controlling_name: str) -> list[str]:
    group = controlling_name.rpartition(".")[0]
    return [name for name in _FIELD_METADATA if name.rpartition(".")[0] == group and name != controlling_name]


# A controlling field, some of its values, and the fields that apply only with those values.
_FIELD_DEPENDENCIES: list[tuple[str, set[Any], list[str]]] = [
    ("opening", {"greeting"}, ["greeting"]),
    ("opening", {"own_words"}, ["introduction"]),
    ("opening", {"greeting", "own_words"}, ["opening_wait_seconds", "ignore_caller.until_opening_ends"]),
    ("fallback.action", {"transfer"}, ["fallback.number"]),
    ("fallback.action", {"transfer", "end"}, ["fallback.say_before"]),
    ("turn_taking.end", {"smart"}, ["turn_taking.unfinished_wait_seconds"]),
    ("turn_taking.end", {"pause"}, ["turn_taking.speech_timeout_seconds"]),
    ("interruptions.allowed", {True}, _list_sibling_fields("interruptions.allowed")),
    ("ignore_caller.while_talking", {False}, ["interruptions"]),
    *((name, {True}, _list_sibling_fields(name)) for name in ("incomplete_turns.enabled", "keypad.enabled")),
    *(
        (name, _AMBIENT_SOUNDS, _list_sibling_fields(name))
        for name in ("ambience.call.sound", "ambience.tools.sound")
    ),
]
_MUTUALLY_EXCLUSIVE_FIELDS = {"ignore_caller.first_sentence", "ignore_caller.until_opening_ends"}


def parse_posted_events() -> list[CallEvent]:
    """Parse the call events of the test call that has just ended."""
    try:
        return _EVENT_LIST_ADAPTER.validate_json(request.form.get("_entries", "[]"))
    except ValidationError:
        abort(400, "The test's record cannot be read.")


class AgentForm(VendorForm[Agent]):
    def __init__(self, row: ResourceRow | None, config: ConfigSnapshot) -> None:
        saved = drafts.get_editable_document(row) if row else presets.build_new_agent(config)
        super().__init__(Agent, saved, config)
        # Ignore posted tools. They are edited on their own page, which encrypts their secrets.
        self.values["own_tools"] = saved.get("own_tools", [])
        self.config = config
        self.published_slug = row.key if row else ""
        if self.is_submitted and not self.values["slug"]:
            self.values["slug"] = "-".join(re.findall(r"[a-z0-9]+", self.values["name"].lower()))[:60]
        self.language = self.get_value("language") if self.get_value("language") in LANGUAGES else ""
        self.quick_setups = presets.list_quick_setups(config, self.language or config.language)
        self._apply_shortcut(request.form.get("_value", ""))
        self.engine = self._resolve_engine()
        self._resolve_providers()
        self.pickers = {
            row: destination_picker.build_exclusive_picker(self, f"{row}.", kinds, next(iter(kinds)))
            for name, kinds in _PICKER_KINDS.items()
            for row in self._list_row_names(name)
        }
        self.preserved_values: JsonObject = {}  # Hidden fields, which are re-posted until the form is saved.
        if self.engine == "realtime":
            vendors = map(self.get_stage_vendor, self._iter_stages())
            self._hide_ignored_fields(provider_capabilities.get_settings_ignored_by_all(vendors))
        self._hide_inapplicable_fields()

    def get_stage_vendor(self, stage_name: str) -> type[AiProvider] | None:
        return self.find_vendor(self.get_value(f"{stage_name}.provider"))

    def get_settings_model(self, model: type[ConfigModel], sibling_values: JsonObject) -> type[ConfigModel]:
        vendor = self.find_vendor(sibling_values.get("provider"))
        return provider_capabilities.get_settings_class(vendor, model) if vendor else ConfigModel

    def get_stage_suggestions(self, stage_name: str) -> ProviderSuggestions | None:
        vendor = self.get_stage_vendor(stage_name)
        capability = self._resolve_field(stage_name)[0].value_type.capability
        if (
            capability is ProviderCapability.STT
            and vendor
            and vendor.stt_class.capabilities.supports_streaming
        ):
            capability = ProviderCapability.REALTIME_STT
        return self.get_suggestions(
            f"{stage_name}.provider", capability, self._get_stage_language(stage_name)
        )

    def get_default_model(self, stage_name: str) -> str:
        vendor = self.get_stage_vendor(stage_name)
        if not vendor:
            return ""
        config_class = self._resolve_field(stage_name)[0].value_type
        stage_config = config_class(provider="any").with_default_language(
            self._get_stage_language(stage_name)
        )
        return provider_capabilities.resolve_model(vendor, stage_config)

    @property
    def turn_taking_note(self) -> str:
        vendor = self.get_stage_vendor("realtime") if self.engine == "realtime" else None
        if not vendor or vendor.realtime_class.capabilities.has_semantic_turn_detection:
            return ""
        return f"{vendor.info.label} goes only by pauses. With smart detection, it chooses their length."

    @property
    def transfer_numbers(self) -> dict[str, str]:
        """A description of each number that a transfer can choose."""
        return {
            resource.number: f"{resource.name} ({resource.noun})".strip()
            for resource in self.config.number_plan.values()
            if (resource.kind, resource.key) != (Agent.kind, self.published_slug)
        }

    def parse_voice_config(self, stage_name: str, voice: str) -> RealtimeConfig | TtsConfig:
        """Parse one stage that has a voice, even if the rest of the form is invalid."""
        if stage_name not in self._iter_stages() or not stage_name.startswith(("realtime", "cascade.tts")):
            abort(422, "The form has no such voice.")
        values = {name: value for name, value in self.get_value(stage_name).items() if name != "backups"}
        if values["provider"] not in self.get_options(f"{stage_name}.provider"):
            raise InvalidInputError(ValidationIssue((*stage_name.split("."), "provider"), "Choose one."))
        if voice:
            values["voice"] = voice
        config_class = RealtimeConfig if self.engine == "realtime" else TtsConfig
        try:
            return config_class.parse(values).with_default_language(self.language)
        except InvalidInputError as error:
            raise InvalidInputError(error.issues[0].with_prefix(*stage_name.split("."))) from None

    @property
    def suggested_greeting(self) -> str:
        """The greeting with an AI disclosure in front, or "" if it needs none."""
        agent, _ = parse_draft_leniently(self.values)
        disclosure = LANGUAGES[self.language or self.config.language].disclosure
        return f"{disclosure} {agent.greeting}" if any(validate_ai_disclosure(agent, self.config)) else ""

    def _apply_shortcut(self, choice: str) -> None:
        try:
            match self.action, self.target:
                case "fill", "persona":
                    self.set_value("persona", presets.build_persona(self.config, choice))
                case "fill", "engine":
                    self._apply_quick_setup(self.quick_setups[int(choice)])
                case "fill", "greeting":
                    self.set_value("greeting", self.suggested_greeting or self.get_value("greeting"))
                case "fill", name if (
                    name.endswith(".voice")
                    and (suggestions := self.get_stage_suggestions(name.removesuffix(".voice")))
                    and choice in suggestions.voices
                ):
                    self.set_value(name, choice)
                case "fill", name if choice in TAG_LABELS and name.endswith(".message"):
                    self.set_value(name, f"{self.get_value(name)} {{{{{choice}}}}}".strip())
                case "fill", "checks":
                    test_case = test_runner.build_test_case(parse_posted_events())
                    self.set_value("checks", [*self.get_value("checks"), test_case])
                case "redraw", "language":
                    self._translate_greeting()
                case "redraw", "tickets.provider":
                    self.set_value("tickets.model", "")
                case "redraw", name if name in _MUTUALLY_EXCLUSIVE_FIELDS:
                    self.set_value((_MUTUALLY_EXCLUSIVE_FIELDS - {name}).pop(), False)
        except LookupError, ValueError, AttributeError:
            abort(400, "The form has no such choice.")

    def _apply_quick_setup(self, setup: presets.QuickSetup) -> None:
        self.values |= setup.engines
        if setup.language:
            self.values["language"] = self.language = setup.language
            self._translate_greeting()
            self.quick_setups = presets.list_quick_setups(self.config, self.language)

    def _translate_greeting(self) -> None:
        """Switch a default greeting to the selected language. A custom greeting is left alone."""
        if self.get_value("greeting") in (language.greeting for language in LANGUAGES.values()):
            self.set_value("greeting", LANGUAGES[self.language or self.config.language].greeting)

    def _get_stage_language(self, stage_name: str) -> str:
        return str(self.get_value(stage_name).get("language") or self.language)

    def _resolve_engine(self) -> str:
        """Select the engine, fill it from a quick setup if it is empty, and clear the other engine."""
        is_quick_setup = (self.action, self.target) == ("fill", "engine")
        engine = "" if is_quick_setup else request.form.get("engine", "")
        if engine not in STAGES_BY_ENGINE:
            engine = "realtime" if self.get_value("realtime") else "cascade"
        language = self.language or self.config.language
        candidates = (
            setup.engines[engine] for setup in self.quick_setups if setup.supports_language(language)
        )
        default: JsonObject = next(filter(None, candidates), {})
        self.values |= dict.fromkeys(STAGES_BY_ENGINE) | {engine: self.get_value(engine) or default}
        return engine

    def _resolve_providers(self) -> None:
        for stage_name in self._iter_stages():
            name = f"{stage_name}.provider"
            if self.get_value(name) is None:
                self.set_value(name, next(iter(self.get_options(name)), ""))
            if self.target == name:  # The provider changed, so reset the model, voice and options.
                values = self.get_value(stage_name)
                self.set_value(
                    stage_name, {key: values[key] for key in values if key in ("provider", "backups")}
                )
            if stage_name.startswith("cascade.stt") and (vendor := self.get_stage_vendor(stage_name)):
                for setting_name in vendor.stt_class.capabilities.live_only_settings:
                    self.hide_field(f"{stage_name}.settings.{setting_name}")
            if "settings" in self.get_value(stage_name):
                self.prune_settings(f"{stage_name}.settings")

    def _iter_stages(self) -> Iterator[str]:
        for stage_name in STAGES_BY_ENGINE[self.engine]:
            yield stage_name
            yield from self._list_row_names(f"{stage_name}.backups")

    def _list_row_names(self, name: str) -> list[str]:
        return [f"{name}.{index}" for index in range(len(self.get_value(name)))]

    def _hide_inapplicable_fields(self) -> None:
        self.controlling_fields |= {
            "language",
            "order_status.store",
            *_MUTUALLY_EXCLUSIVE_FIELDS,
            *(controlling_name for controlling_name, _, _ in _FIELD_DEPENDENCIES),
        }
        inapplicable = [
            name
            for controlling_name, values, names in _FIELD_DEPENDENCIES
            if self.get_value(controlling_name) not in values
            for name in names
        ]
        if self.engine == "realtime":
            inapplicable += [
                name for name, metadata in _FIELD_METADATA.items() if CascadeOnly in metadata.markers
            ]
        elif not (
            self.get_value("interruptions.min_words")
            or can_count_words(parse_draft_leniently(self.values)[0], self.config)
        ):
            inapplicable.append("interruptions.min_words")
        for stage_name in self._iter_stages():
            if vendor := self.get_stage_vendor(stage_name):
                config_class = self._resolve_field(stage_name)[0].value_type
                unused_names = provider_capabilities.get_unused_fields(vendor, config_class)
                inapplicable += [f"{stage_name}.{name}" for name in unused_names]
        inapplicable += [f"{row}.warm" for row, picker in self.pickers.items() if picker.kind == "call_flow"]
        messages = enumerate(self.get_value("order_status.messages"))
        inapplicable += [
            f"order_status.messages.{index}.confirmed"
            for index, message in messages
            if not has_personal_data(message.get("message", ""))
        ]
        for name in inapplicable:
            self.hide_field(name)

    def _hide_ignored_fields(self, names: set[str]) -> None:
        for name in sorted(names):
            # Trying out another vendor must not discard the prompt.
            if not self.is_submitted and name != "own_tools":
                self.preserved_values[name] = self.get_value(name)
            self.hide_field(name)
