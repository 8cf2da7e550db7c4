"""Failover to backup providers, and the fallback action when none remains."""

import pytest

from hub.core.errors import ProviderError
from hub.providers.errors import TtsMismatchError
from tests.support.agent_engines import (
    AUTH_ERROR,
    ENGINE_OPERATIONS,
    ENGINES_WITH_BACKUPS,
    MODEL_WITH_BACKUP,
    cascade_only,
    realtime_only,
)
from tests.support.fake_provider import ScriptedProvider, ScriptedReply, make_search_call, make_tool_call

BUSY_ERROR = ProviderError("The server is busy.", retryable=True)
TRANSFER_FALLBACK = {"action": "transfer", "number": "200"}


def list_operations(script):
    return [method for method, _ in script.operations if method != "open_realtime_session"]


@pytest.mark.parametrize(("engine", "method"), ENGINE_OPERATIONS)
@pytest.mark.parametrize("fault", [AUTH_ERROR, "hang"])
def test_a_backup_takes_over_for_the_rest_of_the_call(
    dial_agent, primary_provider, backup_provider, engine, method, fault
):
    primary_provider.faults[method] = fault
    caller = dial_agent(**{engine: ENGINES_WITH_BACKUPS[engine]})
    caller.say("Hello.")
    caller.wait_until(lambda: method in list_operations(primary_provider))
    caller.wait(3)
    assert caller.received_text == "Noted."
    caller.wait(1)
    caller.say("Again.")
    caller.wait(2)
    assert caller.received_text == "Noted. Noted."
    assert (list_operations(primary_provider).count(method), list_operations(backup_provider)) == (
        1,
        [method] * 2,
    )
    assert caller.notes[0].endswith("The backup spare took over.")
    assert caller.ended_event.outcome == "answered"


@cascade_only
@pytest.mark.parametrize("method", ["transcribe", "generate", "synthesize"])
def test_repeated_barge_in_does_not_postpone_the_fallback(dial_agent, primary_provider, method):
    primary_provider.faults[method] = "hang"
    caller = dial_agent(fallback=TRANSFER_FALLBACK)
    while not caller.transfers and caller.now < 20:
        caller.say("Hello there?")
        caller.wait(4)
    assert caller.transfers


@cascade_only
def test_a_backup_llm_continues_the_partial_reply(dial_agent, primary_provider, backup_provider):
    primary_provider.queue_replies(ScriptedReply("We open at nine. We close", error=BUSY_ERROR))
    backup_provider.queue_replies("at five.")
    caller = dial_agent(introduction="Hours?", cascade=ENGINES_WITH_BACKUPS["cascade"])
    caller.wait(5)
    assert caller.received_text == "We open at nine. We close at five."
    assert backup_provider.requests[0].dialogue[1] == ("assistant", "We open at nine. We close ")


@realtime_only
def test_a_backup_session_gets_a_recap_and_a_late_tool_result(
    dial_agent, primary_provider, backup_provider, knowledge_queries
):
    primary_provider.queue_replies(ScriptedReply("Checking.", [make_search_call(3)]))
    caller = dial_agent(greeting="Good day.", realtime=MODEL_WITH_BACKUP)
    caller.wait(1)
    caller.say("Where is my parcel?")
    caller.wait(2)
    primary_provider.sessions[0].inject_event(BUSY_ERROR)
    caller.wait(4)
    [request] = backup_provider.requests
    assert "agent: Good day.\ncaller: Where is my parcel?\n" in request.instructions
    assert request.messages[-1].text.endswith("found 3")
    assert caller.received_text == "Good day. Checking. Noted."


@realtime_only
def test_a_backup_session_asks_the_caller_to_repeat_untranscribed_speech(
    dial_agent, primary_provider, backup_provider
):
    caller = dial_agent(realtime=MODEL_WITH_BACKUP)
    caller.say("My number is")
    primary_provider.sessions[0].inject_event(BUSY_ERROR)
    caller.wait(2)
    assert "say that again" in backup_provider.requests[0].messages[-1].text


@realtime_only
def test_a_backup_answers_a_call_that_the_first_provider_refuses(
    dial_agent, primary_provider, backup_provider
):
    primary_provider.faults["open_realtime_session"] = AUTH_ERROR
    assert dial_agent(realtime=MODEL_WITH_BACKUP).answered
    assert len(backup_provider.sessions) == 1


@cascade_only
def test_a_reply_without_speakable_text_is_not_a_failure(
    dial_agent, primary_provider, backup_provider, knowledge_queries
):
    primary_provider.queue_replies(ScriptedReply(calls=[make_search_call(0)]), ScriptedReply("…"))
    caller = dial_agent(introduction="Hi.", cascade=ENGINES_WITH_BACKUPS["cascade"])
    caller.wait(10)
    assert (backup_provider.operations, primary_provider.synthesized_texts, caller.notes) == ([], [], [])


@pytest.mark.parametrize(("engine", "method"), ENGINE_OPERATIONS)
@pytest.mark.parametrize(
    ("faults", "outcome"), [([BUSY_ERROR], "answered"), ([BUSY_ERROR, BUSY_ERROR], "failed")]
)
def test_the_last_provider_is_retried_once(dial_agent, primary_provider, method, faults, outcome):
    primary_provider.faults[method] = list(faults)
    caller = dial_agent()
    caller.say("Hello.")
    caller.wait(4)
    expected_text = "Noted." if outcome == "answered" else ""
    assert (caller.ended_event.outcome, caller.received_text) == (outcome, expected_text)


@pytest.mark.parametrize(("engine", "method"), ENGINE_OPERATIONS)
@pytest.mark.parametrize("fault", [AUTH_ERROR, "hang"])
def test_by_default_a_failure_never_gives_five_seconds_of_dead_air(
    dial_agent, primary_provider, method, fault
):
    primary_provider.faults[method] = fault
    caller = dial_agent()
    caller.say("I would like to")
    stopped_at = caller.now
    caller.wait(10)
    assert caller.ended_at - stopped_at < 7
    assert caller.get_max_silence_seconds(since=stopped_at) < 5
    assert (caller.ended_event.outcome, caller.ended_event.outcome_detail) == ("failed", "provider_failed")


@pytest.mark.parametrize("timeout", [2, 9])
def test_the_fallback_transfers_after_its_timeout_without_working_tts(dial_agent, primary_provider, timeout):
    primary_provider.faults = {"synthesize": "hang"}
    fallback = TRANSFER_FALLBACK | {"timeout_seconds": timeout, "say_before": "Sorry."}
    caller = dial_agent(greeting="Good day.", fallback=fallback)
    caller.wait(15)
    assert caller.transfers == [(pytest.approx(timeout + 0.2, abs=0.05), "200")]
    assert (caller.ended_event.outcome, caller.ended_event.transferred_to) == ("failed", "200")


@pytest.mark.parametrize(
    ("fallback", "disconnected_by"), [(TRANSFER_FALLBACK, "transfer"), ({"action": "end"}, "system")]
)
def test_the_fallback_plays_its_prefetched_phrase(dial_agent, primary_provider, fallback, disconnected_by):
    caller = dial_agent(fallback=fallback | {"say_before": "Sorry, I am in trouble."})
    caller.wait(1)
    primary_provider.faults = dict.fromkeys(("generate", "synthesize"), AUTH_ERROR)
    caller.say("Hello.")
    caller.wait(4)
    assert (caller.received_text, caller.ended_event.disconnected_by) == (
        "Sorry, I am in trouble.",
        disconnected_by,
    )


@realtime_only
def test_the_fallback_answers_a_call_in_order_to_transfer_it(dial_agent, primary_provider):
    primary_provider.faults["open_realtime_session"] = AUTH_ERROR
    caller = dial_agent(fallback=TRANSFER_FALLBACK)
    caller.wait(1)
    assert caller.ended_event.transferred_to == "200"


def test_a_failed_fallback_transfer_ends_the_call(dial_agent, primary_provider):
    primary_provider.faults["generate"] = AUTH_ERROR
    caller = dial_agent(introduction="Hi.", fallback=TRANSFER_FALLBACK)
    caller.transfer_error = "200 answered 486 Busy Here."
    caller.wait(2)
    assert (len(caller.transfers), bool(caller.ended_at)) == (1, True)
    assert caller.notes[-1] == "The transfer failed: 200 answered 486 Busy Here."


def test_a_transfer_proceeds_if_its_announcement_fails(dial_agent, primary_provider):
    primary_provider.faults["synthesize"] = AUTH_ERROR
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("sales")]))
    transfers = [{"name": "sales", "number": "201", "say_before": "One moment."}]
    caller = dial_agent(introduction="Sales.", transfers=transfers, fallback=TRANSFER_FALLBACK)
    caller.wait(2)
    assert (caller.ended_event.outcome, caller.ended_event.transferred_to) == ("answered", "201")


def test_mismatched_tts_audio_is_flagged_and_not_cached(dial_agent, primary_provider, monkeypatch):
    def synthesize_wrong_text(self, tts_config, text):
        yield primary_provider.speech.synthesize("Other words.")
        raise TtsMismatchError("It said other words.")

    with monkeypatch.context() as patch:
        patch.setattr(ScriptedProvider, "synthesize", synthesize_wrong_text)
        first = dial_agent(greeting="Good day.")
        first.wait(2)
    second = dial_agent(greeting="Good day.")
    second.wait(2)
    assert (first.notes, first.ended_event.outcome, second.received_text) == (
        ["It said other words."],
        "answered",
        "Good day.",
    )
