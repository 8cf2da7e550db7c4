"""Attributing an agent's response latency to endpointing, STT, the LLM, TTS or a tool."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hub.cdr.events import CallEndedEvent, NoteEvent, PipelineStage, ToolCallEvent, UtteranceEvent
from hub.db.tables import CallRow, LegRow
from hub.services.call_diagnostics.findings import CallFinding, FindingCause, format_repeat_count
from hub.services.calls.queries import get_agent_joined_event, list_utterances

SLOW_REPLY_SECONDS = 2.5
SLOW_STAGE_SECONDS = 1  # The share of a slow reply at which a provider or tool is reported.
SLOW_TOOL_SECONDS = 2  # Reported even if the agent spoke filler during the wait.
ABANDONED_WAIT_SECONDS = 5
# The activity and hint for each stage, in pipeline order.
STAGE_DESCRIPTIONS: dict[PipelineStage, tuple[str, str]] = {
    "recognition": (
        "to recognise the caller's speech",
        "Try a faster recognition model, or a nearer provider.",
    ),
    "model": ("to begin its answer", "Try a faster model, less reasoning or a shorter prompt."),
    "voice": ("to begin speaking", "Try a faster voice model, or a nearer provider."),
}


class LatencySource(NamedTuple):
    cause: FindingCause
    name: str
    summary: str
    hint: str


class LatencySample(NamedTuple):
    source: LatencySource
    seconds: float
    at: float
    evidence: str


ENDPOINTING_SOURCE = LatencySource(
    "hub",
    "",
    "The agent waited long to be sure that the caller had finished.",
    "If callers mind, shorten the wait in the agent's turn taking.",
)
UNKNOWN_SOURCE = LatencySource(
    "unknown",
    "",
    "A reply was slow, and no one provider or tool was to blame.",
    "The transcript shows where each reply's time went.",
)
NO_REPLY_SOURCE = LatencySource(
    "unknown",
    "",
    "The caller hung up with no reply to their last words.",
    "The Events tab shows what the provider was last asked.",
)


def iter_latency_findings(call: CallRow) -> Iterator[CallFinding]:
    """Yield one finding for each latency source, with its longest wait, longest first."""
    samples = [sample for leg in call.agent_legs for sample in _iter_leg_samples(leg)]
    samples_by_source: dict[LatencySource, list[LatencySample]] = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: -sample.seconds):
        samples_by_source[sample.source].append(sample)
    for (cause, name, summary, hint), source_samples in samples_by_source.items():
        yield CallFinding(
            "slow",
            cause,
            name,
            summary,
            source_samples[0].evidence + format_repeat_count(len(source_samples)),
            hint,
            source_samples[0].at,
        )


def list_timed_replies(leg: LegRow) -> list[UtteranceEvent]:
    return [reply for reply in list_utterances(leg) if reply.delay is not None]


def _iter_leg_samples(leg: LegRow) -> Iterator[LatencySample]:
    slow_replies = [reply for reply in list_timed_replies(leg) if (reply.delay or 0) >= SLOW_REPLY_SECONDS]
    for tool_call in (event for event in leg.entries if isinstance(event, ToolCallEvent)):
        seconds = tool_call.until - tool_call.at
        if seconds >= SLOW_TOOL_SECONDS or any(
            _did_tool_delay_reply(tool_call, reply) for reply in slow_replies
        ):
            hint = "Make its server answer sooner, or give the agent something to say while it runs."
            summary = f"The tool {tool_call.label or tool_call.name} made this call slow."
            yield LatencySample(
                LatencySource("tool", tool_call.name, summary, hint),
                seconds,
                tool_call.at,
                f"It took {seconds:.1f} s.",
            )
    for reply in slow_replies:
        yield from _iter_reply_samples(reply, leg)
    yield from _iter_abandoned_wait(leg)


def _did_tool_delay_reply(tool_call: ToolCallEvent, reply: UtteranceEvent) -> bool:
    return tool_call.until - tool_call.at >= SLOW_STAGE_SECONDS and _is_during_wait(reply, tool_call.at)


def _is_during_wait(reply: UtteranceEvent, offset_seconds: float) -> bool:
    return reply.at - (reply.delay or 0) <= offset_seconds <= reply.at


def _iter_reply_samples(reply: UtteranceEvent, leg: LegRow) -> Iterator[LatencySample]:
    stage_seconds = reply.delay_by_stage
    prefix = f"The caller waited {reply.delay:.1f} s"
    slow_stages = [stage for stage in STAGE_DESCRIPTIONS if stage_seconds.get(stage, 0) >= SLOW_STAGE_SECONDS]
    for stage in slow_stages:
        name = _get_stage_provider(leg, stage, reply)
        activity, hint = STAGE_DESCRIPTIONS[stage]
        provider_label = f"The provider {name}" if name else "A provider"
        source = LatencySource("provider", name, f"{provider_label} made this call slow.", hint)
        yield LatencySample(
            source,
            stage_seconds[stage],
            reply.at,
            f"{prefix}, of which it took {stage_seconds[stage]:.1f} s {activity}.",
        )
    if stage_seconds.get("turn", 0) >= SLOW_REPLY_SECONDS:
        yield LatencySample(
            ENDPOINTING_SOURCE,
            stage_seconds["turn"],
            reply.at,
            f"{prefix}, of which this took {stage_seconds['turn']:.1f} s.",
        )
    elif not slow_stages and not any(
        isinstance(event, ToolCallEvent) and _did_tool_delay_reply(event, reply) for event in leg.entries
    ):
        yield LatencySample(UNKNOWN_SOURCE, 0, reply.at, f"{prefix}.")


def _get_stage_provider(leg: LegRow, stage: PipelineStage, reply: UtteranceEvent) -> str:
    """Return the provider that delayed `stage` of `reply`. Failover time counts against the failed one."""
    agent = get_agent_joined_event(leg)
    names = agent.providers if agent.engine == "cascade" else agent.providers[:1] * len(STAGE_DESCRIPTIONS)
    name = dict(zip(STAGE_DESCRIPTIONS, names, strict=False)).get(stage, "")
    for note in (event for event in leg.entries if isinstance(event, NoteEvent) and event.at <= reply.at):
        if note.lap == stage:
            if _is_during_wait(reply, note.at):
                return note.provider
            name = note.backup or name
        elif note.backup and not note.lap:  # An older note, which does not record the stage that failed over.
            return ""
    return name


def _iter_abandoned_wait(leg: LegRow) -> Iterator[LatencySample]:
    last_utterance = max(list_utterances(leg), key=lambda utterance: utterance.until, default=None)
    ended = next((event for event in leg.entries if isinstance(event, CallEndedEvent)), None)
    if not (
        last_utterance and last_utterance.speaker == "caller" and ended and ended.disconnected_by == "caller"
    ):
        return
    has_logged_cause = any(
        isinstance(event, NoteEvent | ToolCallEvent) and event.at >= last_utterance.until
        for event in leg.entries
    )
    if (seconds := ended.at - last_utterance.until) >= ABANDONED_WAIT_SECONDS and not has_logged_cause:
        yield LatencySample(NO_REPLY_SOURCE, 0, last_utterance.until, f"They waited {seconds:.0f} s.")
