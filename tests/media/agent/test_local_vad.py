"""Local VAD for a realtime provider that does not report the start of speech."""

import pytest

from tests.support.agent_engines import realtime_only
from tests.support.fake_provider import ScriptedProvider, ScriptedRealtimeSession
from tests.support.provider_patches import patch_capabilities

pytestmark = realtime_only

GREETING = "one two three four five six seven eight nine ten"


@pytest.fixture(autouse=True)
def sent_texts(monkeypatch):
    messages = []
    patch_capabilities(monkeypatch, ScriptedProvider.realtime_class, has_speech_events=False)
    monkeypatch.setattr(ScriptedRealtimeSession, "send_audio", lambda session, ulaw: None)
    monkeypatch.setattr(
        ScriptedRealtimeSession, "send_message", lambda session, message: messages.append(message.text)
    )
    return messages


def test_the_greeting_is_sent_to_the_provider_when_its_playout_ends(dial_agent, sent_texts):
    dial_agent(greeting=GREETING).wait(5)
    assert sent_texts == [GREETING]


@pytest.mark.parametrize("allowed", [True, False])
def test_local_vad_handles_barge_in_during_the_greeting(dial_agent, sent_texts, allowed):
    caller = dial_agent(greeting=GREETING, interruptions={"allowed": allowed})
    caller.wait_for_word("two")
    caller.say("wait a moment")
    caller.wait(4)
    assert ("ten" not in caller.received_text) is allowed
    assert ["ten" not in text for text in sent_texts] == [allowed]


def test_the_silence_timeout_does_not_fire_while_the_caller_speaks(dial_agent):
    caller = dial_agent(limits={"silence_timeout_seconds": 5})
    caller.say(" ".join([GREETING] * 3))
    assert caller.ended_at is None
    caller.wait(6)
    assert caller.ended_at
