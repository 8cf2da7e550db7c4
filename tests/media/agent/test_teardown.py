"""Cleanup at the end of a call, and memory use during a long one."""

import gc
import tracemalloc

import pytest

from hub.audio.g711 import SAMPLE_RATE
from hub.cdr.events import AUDIO_FILES
from hub.core.errors import ProviderError
from media.agent.audio.speech_handle import SpeechHandle
from tests.support.agent_engines import cascade_only, realtime_only
from tests.support.fake_provider import ScriptedReply, make_search_call, make_tool_call
from tests.support.greenlets import get_live_greenlets

LONG_TEXT = "AI " + "word " * 30
PHASES = {
    "greeting": ({"greeting": LONG_TEXT}, None),
    "model": ({"introduction": "Hi"}, ScriptedReply("Late.", delay_seconds=4)),
    "tool": ({"introduction": "Hi"}, ScriptedReply(calls=[make_search_call(10)])),
    "farewell": ({"introduction": "Hi"}, ScriptedReply(LONG_TEXT, [make_tool_call("end_call")])),
    "transfer": ({"introduction": "Hi"}, ScriptedReply(calls=[make_tool_call("sales")])),
}


@pytest.mark.parametrize("phase", PHASES)
def test_a_hangup_in_any_phase_leaks_no_greenlets(dial_agent, primary_provider, knowledge_queries, phase):
    before = get_live_greenlets()
    settings, reply = PHASES[phase]
    primary_provider.queue_replies(reply)
    caller = dial_agent(transfers=[{"name": "sales", "number": "201"}], **settings)
    caller.transfer_seconds = 20
    caller.wait(2)
    caller.disconnect()
    assert get_live_greenlets() <= before
    caller.wait(30)
    assert (caller.ended_event.disconnected_by, caller.ended_event.transferred_to) == ("caller", None)


@realtime_only
def test_a_call_that_no_provider_can_take_is_not_answered(dial_agent, primary_provider):
    primary_provider.faults["open_realtime_session"] = ProviderError("The key was refused.")
    caller = dial_agent()
    assert (caller.answered, caller.ended_at) == (False, 0)
    assert (caller.ended_event.outcome, caller.ended_event.outcome_detail) == ("failed", "provider_failed")
    assert caller.notes == ["The key was refused."]


@realtime_only
def test_a_caller_may_cancel_while_the_session_is_connecting(dial_agent, primary_provider):
    primary_provider.faults["open_realtime_session"] = "hang"
    assert dial_agent().ended_event.outcome == "cancelled"


def test_a_stalled_provider_ends_the_call_and_is_named(dial_agent, primary_provider):
    primary_provider.faults["generate"] = "hang"
    caller = dial_agent()
    caller.say("Hello?")
    caller.wait(11)
    assert caller.ended_at
    assert caller.ended_event.outcome == "failed"
    assert caller.notes[0].startswith("main sent nothing for")


def test_a_long_conversation_releases_finished_speech_handles(dial_agent, primary_provider):
    caller = dial_agent()

    def count_handles_after(turns):
        for _ in range(turns):
            caller.say("Hello?")
            caller.wait(2)
        gc.collect()
        return sum(isinstance(instance, SpeechHandle) for instance in gc.get_objects())

    assert count_handles_after(3) >= count_handles_after(10)
    assert primary_provider.requests[-1].dialogue == [("user", "Hello?"), ("assistant", "Noted.")] * 12 + [
        ("user", "Hello?")
    ]


@cascade_only
def test_an_hour_is_recorded_in_constant_memory_and_then_the_call_ends(dial_agent):
    caller = dial_agent()
    caller.wait(3000)
    tracemalloc.start()
    caller.wait(590)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated_bytes < 100_000  # These ten minutes of audio are 9 MB.
    caller.wait(20)
    assert caller.ended_at == pytest.approx(3600, abs=0.1)
    for name in AUDIO_FILES:
        assert (caller.directory / name).stat().st_size / SAMPLE_RATE == pytest.approx(3600, abs=0.1)
