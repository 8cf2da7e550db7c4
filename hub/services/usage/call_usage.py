"""Deriving a call's usage from its events."""

from collections import defaultdict
from collections.abc import Sequence

from hub.cdr.events import LegAnsweredEvent, UsageEvent
from hub.cdr.usage_counter import UsageCounter, UsageFeature, UsageSource
from hub.db.tables import CallRow
from hub.db.tenant_scope import TenantScope
from hub.services.usage import ledger


def record_call_usage(tenant_scope: TenantScope, call: CallRow, events: Sequence[UsageEvent]) -> None:
    """Record the usage in the ingestion transaction, all in the month in which the call began."""
    counters: defaultdict[UsageFeature, UsageCounter] = defaultdict(UsageCounter)
    if not call.test and (call.outcome == "answered" or _was_answered_by_fallback(call)):
        for feature, seconds in _get_billable_seconds(call, events).items():
            counters[feature].add(UsageSource(), milliseconds=round(seconds * 1000))
    for event in events:
        source = UsageSource(event.provider, event.vendor, event.model)
        counters["tester" if call.test else event.feature].add(source, **event.counts)
    items = [
        (feature, source, counts)
        for feature, usage_counter in counters.items()
        for source, counts in usage_counter.drain()
    ]
    ledger.record_usage(tenant_scope, items, call.id, call.started_at)


def _was_answered_by_fallback(call: CallRow) -> bool:
    """Return whether the agent's fallback reached a person. Such a call is billed, though it "failed"."""
    was_answered = any(isinstance(event, LegAnsweredEvent) for event in call.entries)
    return was_answered and bool(call.transferred_to)


def _get_billable_seconds(call: CallRow, events: Sequence[UsageEvent]) -> dict[UsageFeature, float]:
    live_events = [event for event in events if event.feature == "live_transcription"]
    return {
        "call": call.seconds,
        "agent": sum(leg.seconds for leg in call.agent_legs) if call.outcome == "answered" else 0,
        "live_transcription": max(0, min(live_events[-1].at, call.seconds) - live_events[0].since)
        if live_events
        else 0,
    }
