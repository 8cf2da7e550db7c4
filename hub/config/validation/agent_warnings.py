"""Warnings about valid agent settings that may not have the effect that the admin expects."""

import re
from collections.abc import Iterator

from hub.config import model_deprecations
from hub.config.agent.agent import Agent
from hub.config.agent.limits import MAX_CALL_MINUTES
from hub.config.model_selection import select_ticket_llm
from hub.config.phrases import Phrase
from hub.config.snapshot import ConfigSnapshot
from hub.config.stt_capabilities import can_count_words, has_final_results_only
from hub.config.telephony.call_flows import CallFlow
from hub.config.tools.base import PROMPT_AGENT_TRANSFER_TOOL, PROMPT_END_CALL_TOOL, PROMPT_TRANSFER_TOOL
from hub.config.validation import hosted_agent
from hub.schema.base import ConfigModel, JsonObject, ValidationIssue, strip_plus_prefix
from hub.schema.model_configs import LlmConfig, SttConfig, iter_with_backups
from hub.text.languages import LANGUAGES, get_base_language


def iter_agent_warnings(agent: Agent, snapshot: ConfigSnapshot) -> Iterator[ValidationIssue]:
    yield from model_deprecations.iter_shutdown_warnings(agent, snapshot)
    yield from _iter_language_warnings(agent, snapshot)
    yield from _iter_capability_warnings(agent, snapshot)
    yield from _iter_ignored_setting_warnings(agent, snapshot)
    yield from hosted_agent.iter_hosted_warnings(agent, snapshot)
    yield from _iter_limit_warnings(agent)
    needs_ticket_llm = len(agent.tickets.variants) > 1 or (agent.tickets.variants and agent.leading_questions)
    if needs_ticket_llm and not select_ticket_llm(agent, snapshot):
        yield ValidationIssue(
            ("tickets", "provider"),
            "No language model can read the call, so each ticket gets the default variant and no answers.",
        )
    if agent.ambience.tools.sound != "none" and not _has_tools(agent, snapshot):
        yield ValidationIssue(
            ("ambience", "tools", "sound"),
            "The sound for running tools never plays: this agent has no tools on calls.",
        )
    can_end_call = agent.end_call.enabled or PROMPT_END_CALL_TOOL in agent.prompt_text
    if agent.end_call.say_before and not can_end_call:
        yield ValidationIssue(
            ("end_call", "say_before"), "The farewell is never said: this agent cannot end the call."
        )
    for index, transfer in enumerate(agent.transfers):
        target = snapshot.number_plan.get(strip_plus_prefix(transfer.number))
        if transfer.warm and isinstance(target, Agent | CallFlow):
            yield ValidationIssue(
                ("transfers", index, "warm"), "Nobody hears the brief: this number is no person's."
            )
    for index, handoff in enumerate(agent.agent_transfers):
        if any(other.slug == handoff.agent and not other.enabled for other in snapshot.agents):
            yield ValidationIssue(
                ("agent_transfers", index, "agent"),
                f"The agent {handoff.agent} does not answer calls, so this transfer is not offered.",
            )


def _iter_language_warnings(agent: Agent, snapshot: ConfigSnapshot) -> Iterator[ValidationIssue]:
    if agent.cascade:
        stt_language = agent.cascade.stt.language or agent.language
        tts_language = agent.cascade.tts.language or agent.language
        if (
            stt_language
            and tts_language
            and get_base_language(stt_language) != get_base_language(tts_language)
        ):
            yield ValidationIssue(
                ("cascade", "tts", "language"), "Speech recognition and the voice use different languages."
            )
    for primary_path, primary in agent.model_configs_by_path.items():
        for field_path, config in iter_with_backups(primary_path, primary):
            vendor = snapshot.find_vendor(config)
            language = getattr(config, "language", "") or agent.language
            if vendor and not vendor.supports_language(language):
                supported = ", ".join(
                    LANGUAGES[code].name for code in LANGUAGES if vendor.supports_language(code)
                )
                yield ValidationIssue(
                    (*field_path, "provider"), f"The provider {config.provider} knows only {supported}."
                )


def _iter_capability_warnings(agent: Agent, snapshot: ConfigSnapshot) -> Iterator[ValidationIssue]:
    if agent.interruptions.min_words and not can_count_words(agent, snapshot):
        yield ValidationIssue(
            ("interruptions", "min_words"),
            "The minimum words to interrupt is ignored: "
            "a speech recognition provider only transcribes after the caller stops.",
        )
    elif agent.interruptions.min_words and has_final_results_only(agent, snapshot):
        yield ValidationIssue(
            ("interruptions", "min_words"),
            "With redaction, or without interim results, words come only as a sentence ends. "
            "So the caller interrupts later.",
        )
    if not agent.cascade:
        return
    vendor = snapshot.find_vendor(agent.cascade.llm)
    if not vendor or vendor.llm_class.is_instruction_model(agent.cascade.llm.model):
        return
    if any(dict(agent.persona).values()) or agent.leading_questions or agent.incomplete_turns.enabled:
        yield ValidationIssue(
            ("cascade", "llm", "provider"),
            "This model retrieves and does not reason, so it follows no persona, asks no leading questions "
            "and filters no turns.",
        )
    for field_path, _, phrase in agent.walk_fields():
        if isinstance(phrase, Phrase) and phrase and phrase.phrased:
            yield ValidationIssue(
                (*field_path, "phrased"), "This model cannot phrase a line, so it says your words."
            )


def _iter_ignored_setting_warnings(agent: Agent, snapshot: ConfigSnapshot) -> Iterator[ValidationIssue]:
    for field_path, _, config in agent.walk_fields():
        if isinstance(config, LlmConfig) and (vendor := snapshot.find_vendor(config)):
            if "temperature" in _get_non_default_values(config) and not vendor.llm_class.accepts_temperature(
                config
            ):
                yield ValidationIssue(
                    (*field_path, "temperature"), "The temperature is ignored: this model takes none."
                )
        elif isinstance(config, SttConfig) and (vendor := snapshot.find_vendor(config)):
            vendor_settings = snapshot.parse_vendor_settings(config)
            for name in _get_non_default_values(vendor_settings) if vendor_settings else ():
                if name in vendor.stt_class.capabilities.live_only_settings:
                    yield ValidationIssue(
                        (*field_path, "settings", name), "Only live transcription has a use for this."
                    )


def _get_non_default_values(model: ConfigModel) -> JsonObject:
    return model.model_dump(exclude_defaults=True)


def _iter_limit_warnings(agent: Agent) -> Iterator[ValidationIssue]:
    limits = agent.limits
    if (limits.max_minutes or 0) > MAX_CALL_MINUTES:
        yield ValidationIssue(("limits", "max_minutes"), f"Calls always end at {MAX_CALL_MINUTES} minutes.")
    if (
        limits.silence_timeout_seconds
        and (limits.idle_timeout_seconds or 0) >= limits.silence_timeout_seconds
    ):
        yield ValidationIssue(
            ("limits", "idle_timeout_seconds"),
            "An idle caller is never prompted: the silence timeout is sooner.",
        )


def _has_tools(agent: Agent, snapshot: ConfigSnapshot) -> bool:
    return bool(
        agent.transfers
        or agent.agent_transfers
        or agent.end_call.enabled
        or agent.mcp_servers
        or agent.http_tools
        or agent.own_tools
        or agent.order_status.store
        or (agent.knowledge.enabled and snapshot.has_articles)
        or re.search(
            f"{PROMPT_END_CALL_TOOL}|{PROMPT_TRANSFER_TOOL}|{PROMPT_AGENT_TRANSFER_TOOL}", agent.prompt_text
        )
    )
