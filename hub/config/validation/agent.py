"""The validation errors that prevent an agent from being published."""

import re
from collections.abc import Iterator
from functools import reduce

from hub.config import provider_capabilities
from hub.config.agent.actions import TransferBase
from hub.config.agent.agent import Agent
from hub.config.agent.turn_handling import COMPLETE_MARKER, CUT_OFF_MARKER, THINKING_MARKER
from hub.config.tenant import TenantConfig, TenantProfile
from hub.config.tools.base import RESERVED_TOOL_NAMES
from hub.config.validation import hosted_agent
from hub.providers.base import AiProvider
from hub.schema.base import CascadeOnly, ConfigModel, FieldPath, ValidationIssue
from hub.schema.model_configs import LlmConfig, RealtimeConfig, TtsConfig, iter_with_backups
from hub.text.ai_disclosure import MAX_WORDS_BEFORE_DISCLOSURE, has_ai_disclosure
from hub.text.languages import LANGUAGES

_PLACEHOLDER_PATTERN = re.compile(r"\[([^\W\d_][\w' /&,-]*[^\W_])\](?!\()")


def iter_agent_errors(agent: Agent, tenant: TenantConfig) -> Iterator[ValidationIssue]:
    yield from _validate_opening(agent, tenant)
    yield from hosted_agent.iter_hosted_errors(agent, tenant)
    yield from iter_save_blocking_errors(agent, tenant)
    yield from _validate_placeholders(agent)
    yield from _validate_model_configs(agent, tenant)
    yield from _validate_transfers(agent)
    yield from _validate_tools(agent)
    yield from _validate_tool_phrases(agent)
    yield from (issue.with_prefix("order_status") for issue in agent.order_status.iter_issues())
    yield from (issue.with_prefix("tickets") for issue in agent.tickets.iter_issues())
    yield from _validate_turn_handling(agent)
    yield from _validate_test_cases(agent)


def iter_save_blocking_errors(agent: Agent, tenant: TenantProfile) -> Iterator[ValidationIssue]:
    """Yield the errors that prevent even a draft of `agent` from being saved."""
    yield from validate_ai_disclosure(agent, tenant)
    yield from (issue.with_prefix("order_status") for issue in agent.order_status.iter_unconfirmed_issues())


def validate_ai_disclosure(agent: Agent, tenant: TenantProfile) -> Iterator[ValidationIssue]:
    greeting = agent.greeting if agent.opening == "greeting" else ""
    if tenant.ai_disclosure and greeting and not has_ai_disclosure(greeting):
        disclosure = LANGUAGES[agent.language or tenant.language].disclosure
        yield ValidationIssue(
            ("greeting",),
            "The greeting must say that an AI is speaking, "
            f"in its first {MAX_WORDS_BEFORE_DISCLOSURE} words and before any question. "
            f'"Virtual assistant", "bot" and AI in a name do not say so. Start with "{disclosure}"',
        )


def _validate_opening(agent: Agent, tenant: TenantConfig) -> Iterator[ValidationIssue]:
    muting = agent.ignore_caller
    if (
        agent.opening == "greeting"
        and not agent.greeting
        and not hosted_agent.get_hosting_vendor(agent, tenant)
    ):
        yield ValidationIssue(("greeting",), "Add a greeting.")
    if agent.opening != "greeting" and agent.greeting:
        yield ValidationIssue(
            ("greeting",), "A greeting is spoken only when the opening is a fixed greeting."
        )
    if agent.opening != "own_words" and agent.introduction:
        yield ValidationIssue(("introduction",), "Open with a greeting or an introduction, not both.")
    if agent.opening == "caller" and muting.until_opening_ends:
        yield ValidationIssue(
            ("ignore_caller", "until_opening_ends"),
            "The caller speaks first, so they can't be muted until the agent finishes its opening.",
        )
    if muting.first_sentence and muting.until_opening_ends:
        yield ValidationIssue(
            ("ignore_caller", "first_sentence"),
            "Ignore the caller during the first sentence or until the opening ends, not both.",
        )


def _validate_placeholders(agent: Agent) -> Iterator[ValidationIssue]:
    """Yield an issue for each text with a template placeholder such as [COMPANY NAME] left in it."""
    for field_path, _, value in agent.walk_fields():
        if (
            isinstance(value, str)
            and field_path[0] not in ("checks", "own_tools")
            and field_path[-1] != "options"
        ):
            placeholders = dict.fromkeys(
                match[0] for match in _PLACEHOLDER_PATTERN.finditer(value) if match[1].isupper()
            )
            if placeholders:
                yield ValidationIssue(field_path, f"Fill in {', '.join(placeholders)}.")


def _validate_model_configs(agent: Agent, tenant: TenantConfig) -> Iterator[ValidationIssue]:
    if bool(agent.realtime) == bool(agent.cascade):
        yield ValidationIssue(("realtime",), "Give the agent one engine: realtime or cascade.")
    for primary_path, primary in agent.model_configs_by_path.items():
        earlier_identities = set()
        for field_path, config in iter_with_backups(primary_path, primary):
            if not (vendor := tenant.find_vendor(config)):
                continue
            config = config.with_default_language(agent.language)
            yield from (
                issue.with_prefix(*field_path)
                for issue in provider_capabilities.validate_model_config(vendor, config)
            )
            voice = vendor.resolve_voice(config) if isinstance(config, RealtimeConfig | TtsConfig) else None
            identity = (
                config.provider,
                provider_capabilities.resolve_model(vendor, config),
                voice,
                getattr(config, "language", ""),
            )
            if identity in earlier_identities:
                yield ValidationIssue(
                    (*field_path, "provider"), "Remove backups that repeat a choice above them."
                )
            earlier_identities.add(identity)
    if agent.tickets.provider:
        ticket_llm = LlmConfig(provider=agent.tickets.provider, model=agent.tickets.model)
        if vendor := tenant.find_vendor(ticket_llm):
            yield from (
                issue.with_prefix("tickets")
                for issue in provider_capabilities.validate_required_model(vendor, ticket_llm)
            )
    if agent.realtime:
        for field_path, field, value in agent.walk_fields():
            if CascadeOnly in field.metadata and value != field.default:
                yield ValidationIssue(field_path, f"{field.title} needs the cascade engine.")
        yield from _validate_ignored_settings(
            agent, [tenant.find_vendor(config) for config in (agent.realtime, *agent.realtime.backups)]
        )


def _validate_ignored_settings(
    agent: Agent, vendors: list[type[AiProvider] | None]
) -> Iterator[ValidationIssue]:
    for name in sorted(provider_capabilities.get_settings_ignored_by_all(vendors)):
        *parent_names, field_name = name.split(".")
        parent: ConfigModel = reduce(getattr, parent_names, agent)
        if vendors[0] and getattr(parent, field_name) != type(parent).model_fields[field_name].default:
            yield ValidationIssue(
                (*parent_names, field_name), f"{vendors[0].info.label} does not use this. Leave it out."
            )


def _validate_transfers(agent: Agent) -> Iterator[ValidationIssue]:
    used_names = set(RESERVED_TOOL_NAMES)
    for field_path, _, transfer in agent.walk_fields():
        if isinstance(transfer, TransferBase):
            if transfer.name in used_names:
                yield ValidationIssue(
                    (*field_path, "name"), "Every transfer needs its own name, and no built-in tool's name."
                )
            used_names.add(transfer.name)
    for index, transfer in enumerate(agent.transfers):
        if transfer.warm and transfer.call_flow:
            yield ValidationIssue(
                ("transfers", index, "warm"), "Only a person can be briefed, not a call flow."
            )
    for index, handoff in enumerate(agent.agent_transfers):
        if handoff.agent == agent.slug:
            yield ValidationIssue(("agent_transfers", index, "agent"), "Choose another agent than this one.")
        if len({field.name for field in handoff.collect}) < len(handoff.collect):
            yield ValidationIssue(
                ("agent_transfers", index, "collect"), "Every collected field needs its own name."
            )
    if agent.fallback.action == "transfer" and not agent.fallback.number:
        yield ValidationIssue(("fallback", "number"), "Enter the number that the fallback transfers to.")


def _validate_tools(agent: Agent) -> Iterator[ValidationIssue]:
    tool_names: list[tuple[FieldPath, str]] = [
        *((("http_tools", index), name) for index, name in enumerate(agent.http_tools)),
        *((("own_tools", index, "name"), tool.name) for index, tool in enumerate(agent.own_tools)),
    ]
    used_names = {transfer.name for transfer in (*agent.transfers, *agent.agent_transfers)}
    for field_path, name in tool_names:
        if name in used_names:
            yield ValidationIssue(field_path, f"The agent has another tool or transfer named {name}.")
        used_names.add(name)
    for index, tool in enumerate(agent.own_tools):
        yield from (issue.with_prefix("own_tools", index) for issue in tool.iter_issues())


def _validate_tool_phrases(agent: Agent) -> Iterator[ValidationIssue]:
    earlier_references = set()
    for index, phrases in enumerate(agent.tool_lines):
        match list(phrases.iter_references()):
            case [(reference_path, ref, key)]:
                field_path = ("tool_lines", index, *reference_path)
                if key not in getattr(agent, ref.kind):
                    yield ValidationIssue(
                        field_path, f"The agent does not have {key}. Give it that, or remove these lines."
                    )
                elif (ref, key) in earlier_references:
                    yield ValidationIssue(field_path, f"The agent has lines for {key} already.")
                earlier_references.add((ref, key))
            case _:
                yield ValidationIssue(("tool_lines", index), "Choose one HTTP tool or MCP server.")


def _validate_turn_handling(agent: Agent) -> Iterator[ValidationIssue]:
    endpointing = agent.turn_taking
    incomplete = agent.incomplete_turns
    if agent.cascade and endpointing.stop_timeout_seconds <= endpointing.max_wait_seconds:
        yield ValidationIssue(
            ("turn_taking", "stop_timeout_seconds"),
            f"Set this timeout above {endpointing.max_wait_seconds:g} seconds, "
            "or it ends each turn too early.",
        )
    if incomplete.enabled and incomplete.long_wait_seconds <= incomplete.short_wait_seconds:
        yield ValidationIssue(
            ("incomplete_turns", "long_wait_seconds"), "Make the long wait longer than the short one."
        )
    markers = {COMPLETE_MARKER, CUT_OFF_MARKER, THINKING_MARKER}
    if incomplete.enabled and not markers <= set(incomplete.instructions):
        yield ValidationIssue(
            ("incomplete_turns", "instructions"),
            f"Keep the markers {COMPLETE_MARKER}, {CUT_OFF_MARKER} and {THINKING_MARKER}.",
        )
    if agent.wake.phrases and agent.limits.idle_timeout_seconds:
        yield ValidationIssue(
            ("limits", "idle_timeout_seconds"),
            "An agent that waits for a wake phrase cannot prompt the caller.",
        )


def _validate_test_cases(agent: Agent) -> Iterator[ValidationIssue]:
    for index, test_case in enumerate(agent.checks):
        if not (test_case.says or test_case.calls or test_case.transfers_to or test_case.ends):
            yield ValidationIssue(("checks", index, "says"), "Say what must happen in this check.")
