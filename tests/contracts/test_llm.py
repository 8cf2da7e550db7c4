"""The contract of LLMs."""

import json

import pytest

from hub.providers.events import ChatMessage, ReplyDone, TokenUsage
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_cases
from tests.contracts.error_contract import (
    ErrorContract,
    assert_cancel_closes_connection,
    assert_trace_is_loggable,
)
from tests.doubles.openai import ScriptedReply
from tests.support.provider_helpers import LOOK_UP_TOOL, also_real, join_text_deltas

CASES = list_cases(ProviderCapability.TEXT)
MESSAGES = [ChatMessage("system", "Be brief, and use no tool."), ChatMessage("user", "Say hello.")]


@pytest.fixture
def start_request(provider, config):
    return lambda: provider.llm.stream_chat(config, MESSAGES, [LOOK_UP_TOOL])


class TestErrorContract(ErrorContract):
    pass


@also_real
def test_normal_reply_has_text_and_a_done_event(start_request):
    *events, done = start_request()
    assert join_text_deltas(events).strip()
    assert done == ReplyDone()


def test_normal_reply_has_text_usage_and_tool_calls(start_request, server):
    server.queue_replies(
        ScriptedReply("One moment, please.", tools={"look_up": {"query": "hours"}, "end_call": {}})
    )
    *events, usage, done = start_request()
    assert join_text_deltas(events) == "One moment, please."
    assert usage == TokenUsage(20, 10)
    calls = [(call.name, json.loads(call.arguments)) for call in done.tool_calls]
    assert calls == [("look_up", {"query": "hours"}), ("end_call", {})]


@also_real
def test_interruption_does_not_affect_the_next_request(start_request):
    reply = start_request()
    next(reply)
    reply.close()
    assert join_text_deltas(start_request()).strip()


def test_interruption_closes_the_connection(server, start_request):
    assert_cancel_closes_connection(server, start_request)


def test_trace_has_both_directions_and_no_deltas_or_key(start_request, server, trace_entries):
    server.queue_replies(ScriptedReply(f"The key is {server.key}."))
    list(start_request())
    assert_trace_is_loggable(trace_entries, server.key)
