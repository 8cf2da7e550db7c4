"""Execution of lookup tools: parallel calls, barge-in, round limits and errors."""

import pytest

from hub.cdr.events import ToolCallEvent
from tests.support.fake_provider import ScriptedReply, make_search_call, make_tool_call


def test_parallel_tools_all_complete_before_one_reply(dial_agent, primary_provider, knowledge_queries):
    primary_provider.queue_replies(
        ScriptedReply(calls=[make_search_call(0.02), make_search_call(1)], tail_seconds=0.1), "Here it is."
    )
    caller = dial_agent()
    caller.say("Look it up.")
    caller.wait(5)
    assert caller.received_text == "Here it is."
    assert [request.tool_results for request in primary_provider.requests] == [[], ["found 0.02", "found 1"]]
    quick, slow = caller.get_events(ToolCallEvent)
    assert (quick.at, slow.until - slow.at) == (slow.at, pytest.approx(1, abs=0.03))


def test_speaking_during_a_tool_neither_repeats_it_nor_loses_its_result(
    dial_agent, primary_provider, knowledge_queries
):
    primary_provider.queue_replies(ScriptedReply(calls=[make_search_call(2)]))
    primary_provider.queue_replies(*["Booked."] * 2)
    caller = dial_agent()
    caller.say("Book it.")
    caller.wait_until(lambda: knowledge_queries)
    caller.wait(0.1)
    caller.say("For Tuesday.")
    caller.wait(6)
    assert knowledge_queries == ["2"]
    assert primary_provider.requests[-1].tool_results == ["found 2"]
    assert ("user", "For Tuesday.") in primary_provider.requests[-1].dialogue
    assert caller.received_text.endswith("Booked.")


def test_a_model_that_only_calls_tools_is_stopped_after_five_rounds(
    dial_agent, primary_provider, knowledge_queries
):
    primary_provider.model = lambda request: ScriptedReply(calls=[make_search_call(0)])
    caller = dial_agent()
    for turn in (1, 2):
        caller.say("Find it.")
        caller.wait(12)
        assert len(knowledge_queries) == 5 * turn
        assert primary_provider.requests[-1].tools == []
        assert caller.received_text.count("Sorry,") == turn


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (make_tool_call("fly"), "There is no tool named fly."),
        (make_tool_call("search_knowledge", '{"query": '), "The arguments must be a JSON object."),
        (make_tool_call("search_knowledge", '{"query": 7}'), "Give the question as query."),
        (make_search_call(60), "The tool took too long."),
    ],
)
def test_a_tool_error_is_returned_to_the_model(dial_agent, primary_provider, knowledge_queries, call, error):
    primary_provider.queue_replies(ScriptedReply(calls=[call]), "Sorry.")
    caller = dial_agent()
    caller.say("Find it.")
    caller.wait(20)
    assert primary_provider.requests[-1].tool_results == [f'{{"error":"{error}"}}']
    assert (caller.received_text, caller.ended_at) == ("Sorry.", None)
    assert [event.refused for event in caller.get_events(ToolCallEvent)] == [
        error != "The tool took too long."
    ]
