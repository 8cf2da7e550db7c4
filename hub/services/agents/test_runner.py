"""Running a saved agent test case as a text call, and checking its expectations."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import orjson
from redis import RedisError

from hub.cdr.events import (
    CALL_EVENT_ADAPTER,
    AgentJoinedEvent,
    CallEndedEvent,
    CallEvent,
    CallStartedEvent,
    NoteEvent,
    ToolCallEvent,
    UtteranceEvent,
)
from hub.cluster import test_calls
from hub.config.agent.test_cases import AgentTestCase
from hub.config.snapshot import ConfigSnapshot
from hub.core.settings import get_settings
from hub.net.websocket_client import WebSocketClient
from hub.schema.base import JsonObject, strip_number_formatting
from hub.text.word_tokenizer import has_phrase

REPLY_TIMEOUT_SECONDS = 60


class AgentTestResult(NamedTuple):
    test_case: AgentTestCase
    failures: list[str]
    events: list[CallEvent]


class AgentTestAbortedError(Exception):
    """The test call could not be completed. The message is shown to the user."""


def run_agent_test(test_case: AgentTestCase, config: ConfigSnapshot, slug: str) -> AgentTestResult:
    """Run `test_case` against the agent `slug` of `config`, on a media node."""
    events: list[CallEvent] = []
    try:
        request = test_calls.TestCallRequest(plan=config, slug=slug, caller=test_case.caller, spoken=False)
        unsent_messages = _play_test_case(test_case, request, events)
    except AgentTestAbortedError as error:
        return AgentTestResult(test_case, [str(error)], events)
    failures = []
    if unsent_messages:
        failures.append(f'The call ended before the caller could say "{unsent_messages[0]}"')
    failures += iter_test_failures(test_case, events)
    return AgentTestResult(test_case, failures, events)


def iter_test_failures(test_case: AgentTestCase, events: Sequence[CallEvent]) -> Iterator[str]:
    """Yield a message for each expectation of `test_case` that `events` do not meet."""
    observed = _ObservedBehavior.from_events(events)
    if observed.failed:
        yield " ".join(event.text for event in events if isinstance(event, NoteEvent) and event.problem)
        return
    replies = [
        event.text for event in events if isinstance(event, UtteranceEvent) and event.speaker == "agent"
    ]
    for phrase in test_case.says:
        if not any(has_phrase(reply, phrase) for reply in replies):
            yield f'The agent did not say "{phrase}".'
    results = {event.name: event.result for event in events if isinstance(event, ToolCallEvent)}
    for name in test_case.calls:
        if name in observed.tools:
            continue
        if name in results:
            yield f"The tool {name} failed: {results[name]}"
        else:
            yield f"The agent did not call {name}."
    expected_destination = test_case.transfers_to
    if expected_destination and not {
        expected_destination,
        strip_number_formatting(expected_destination),
    } & set(observed.destinations):
        actual = f" It transferred to {observed.destinations[-1]}." if observed.destinations else ""
        yield f"The agent did not transfer to {expected_destination}.{actual}"
    if test_case.ends and not observed.hung_up:
        yield "The agent did not end the call."


def build_test_case(events: Sequence[CallEvent]) -> JsonObject:
    """Build a test case that expects what `events` show. `says` is left empty, because wording varies."""
    observed = _ObservedBehavior.from_events(events)
    utterances = sorted(
        (event for event in events if isinstance(event, UtteranceEvent)), key=lambda event: event.at
    )
    messages = [" ".join(event.text.split()) for event in utterances if event.speaker == "caller"]
    return {
        "name": messages[0][:60].strip() if messages else "The opening",
        "caller": next((event.caller for event in events if isinstance(event, CallStartedEvent)), ""),
        "messages": messages,
        "says": [],
        "calls": observed.tools,
        "transfers_to": observed.destinations[-1] if observed.destinations else "",
        "ends": observed.hung_up,
    }


class _ObservedBehavior(NamedTuple):
    tools: list[str]  # Those that succeeded.
    destinations: list[str]  # The agents that took over the call, then any transfer number.
    hung_up: bool
    failed: bool

    @classmethod
    def from_events(cls, events: Sequence[CallEvent]) -> _ObservedBehavior:
        tools = [event.name for event in events if isinstance(event, ToolCallEvent) and not event.failed]
        agents = [event.slug for event in events if isinstance(event, AgentJoinedEvent)]
        ended_event = next((event for event in events if isinstance(event, CallEndedEvent)), None)
        destinations = agents[1:]
        if ended_event and ended_event.transferred_to:
            destinations.append(ended_event.transferred_to)
        return cls(
            list(dict.fromkeys(tools)),
            destinations,
            hung_up=bool(ended_event and ended_event.disconnected_by == "agent"),
            failed=bool(ended_event and ended_event.outcome == "failed"),
        )


def _play_test_case(
    test_case: AgentTestCase, request: test_calls.TestCallRequest, events: list[CallEvent]
) -> list[str]:
    """Run the call, appending to `events`. Return the messages that were unsent when it ended."""
    unsent_messages = list(test_case.messages)
    node = None
    try:
        with closing(node := _connect_to_node(test_calls.create_test_call(request))):
            _run_conversation(node, unsent_messages, events)
    except OSError, RedisError:
        close_reason = node and node.close_frame and node.close_frame.reason
        raise AgentTestAbortedError(close_reason or "No media node answered. Is the hub running?") from None
    return unsent_messages


def _connect_to_node(path: str) -> WebSocketClient:
    """Connect to a media node on this host, or else to the public stream URL.

    The threaded client of `websockets` is not used: it reads and writes a TLS socket concurrently, which
    makes some handshakes fail.
    """
    try:
        return WebSocketClient(f"ws://{get_settings().stream_bind.local_address}{path}", {}, guarded=False)
    except OSError:
        if not get_settings().stream_url:
            raise
    return WebSocketClient(get_settings().stream_url.rstrip("/") + path, {}, guarded=False)


def _run_conversation(node: WebSocketClient, unsent_messages: list[str], events: list[CallEvent]) -> None:
    """Send the next message whenever the agent waits for input, until none is left or the call ends."""
    deadline = time.monotonic() + REPLY_TIMEOUT_SECONDS

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise AgentTestAbortedError(
                f"The agent did not finish its reply in {REPLY_TIMEOUT_SECONDS} seconds."
            )

    for message in map(orjson.loads, node.iter_messages(check_deadline)):
        if message["type"] != test_calls.WAITING_MESSAGE_TYPE:
            events.append(CALL_EVENT_ADAPTER.validate_python(message))
            if isinstance(events[-1], CallEndedEvent):
                return
        elif unsent_messages:
            node.send_text(test_calls.TextInput(text=unsent_messages.pop(0)).model_dump_json().encode())
            deadline = time.monotonic() + REPLY_TIMEOUT_SECONDS
        else:
            return
