"""Phrases and fillers around tool calls, and background audio."""

import pytest

from tests.support.agent_engines import cascade_only
from tests.support.fake_provider import ScriptedReply, make_search_call, make_tool_call

FILLERS = {"lines": ["Looking.", "Almost."], "first_after_seconds": 1, "every_seconds": 2, "at_most": 3}


def run_search_call(dial_agent, primary_provider, seconds, **settings):
    primary_provider.queue_replies(ScriptedReply(calls=[make_search_call(seconds)]))
    caller = dial_agent(introduction="Find it.", **settings)
    caller.wait(seconds + 4)
    return caller


def test_phrases_play_before_during_and_after_a_tool(dial_agent, primary_provider, knowledge_queries):
    caller = run_search_call(
        dial_agent,
        primary_provider,
        9,
        knowledge={"say_before": "Wait.", "say_while": FILLERS, "say_after": "Done."},
    )
    assert caller.received_text == "Wait. Looking. Almost. Looking. Done. Noted."
    assert [word_time for word_time, _ in caller.words[:5]] == pytest.approx(
        [0.2, 1.2, 3.2, 5.2, 9.2], abs=0.12
    )
    assert primary_provider.requests[-1].dialogue[-1] == ("tool", "found 9")


def test_a_quick_tool_needs_no_fillers(dial_agent, primary_provider, knowledge_queries):
    assert (
        run_search_call(dial_agent, primary_provider, 0.5, knowledge={"say_while": FILLERS}).received_text
        == "Noted."
    )


def test_a_tool_that_is_called_twice_at_once_is_announced_once(
    dial_agent, primary_provider, knowledge_queries
):
    primary_provider.queue_replies(ScriptedReply(calls=[make_search_call(1), make_search_call(2)]))
    caller = dial_agent(introduction="Find both.", knowledge={"say_before": "Wait."})
    caller.wait(4)
    assert caller.received_text == "Wait. Noted."


def test_the_model_rewords_a_phrase_while_the_tool_runs(dial_agent, primary_provider, knowledge_queries):
    primary_provider.queue_replies(ScriptedReply(calls=[make_search_call(3)]), "Just a tick.", "Found.")
    caller = dial_agent(
        introduction="Find it.", knowledge={"say_before": {"text": "Ask for patience.", "phrased": True}}
    )
    caller.wait(6)
    assert (caller.received_text, caller.get_word_time("Just")) == (
        "Just a tick. Found.",
        pytest.approx(0.5, abs=0.15),
    )
    assert "Ask for patience." in primary_provider.requests[1].messages[-1].text
    assert (
        primary_provider.requests[1].tools,
        "Ask for patience." in primary_provider.synthesized_texts,
    ) == ([], False)


def test_the_model_rewords_the_farewell(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("end_call")]), "Cheerio then.")
    caller = dial_agent(
        introduction="Bye.", end_call={"say_before": {"text": "Say goodbye.", "phrased": True}}
    )
    caller.wait(4)
    assert (caller.received_text, caller.ended_event.disconnected_by) == ("Cheerio then.", "agent")


def test_fillers_play_while_a_transfer_rings(dial_agent, primary_provider):
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("sales")]))
    caller = dial_agent(
        introduction="Sales.", transfers=[{"name": "sales", "number": "201", "say_while": FILLERS}]
    )
    caller.transfer_seconds = 4
    caller.wait(8)
    assert (caller.received_text, caller.ended_event.transferred_to) == ("Looking. Almost.", "201")


def test_tools_use_their_configured_descriptions(dial_agent, primary_provider):
    transfers = [{"name": "sales", "number": "201", "when": "BUYING"}]
    dial_agent(
        introduction="Hi.", knowledge={"when": "FACTS"}, end_call={"when": "DONE"}, transfers=transfers
    ).wait(1)
    dial_agent(introduction="Hi.", knowledge={"enabled": False}, end_call={"enabled": False}).wait(1)
    descriptions = [
        {tool.name: tool.description for tool in request.tools} for request in primary_provider.requests
    ]
    assert descriptions == [{"search_knowledge": "FACTS", "sales": "BUYING", "end_call": "DONE"}, {}]


@cascade_only
def test_markdown_and_emoji_are_not_read_aloud(dial_agent, primary_provider):
    primary_provider.queue_replies(
        "## Hours 🕘\n- **Monday:** nine to five. 😀\n---\nSee [our site](https://acme.test)."
    )
    dial_agent(introduction="Hi.").wait(5)
    assert primary_provider.synthesized_texts == ["Hours", "Monday: nine to five.", "See our site."]


def test_the_four_sounds_differ_and_follow_their_volume(dial_agent):
    distinct_audio = set()
    for sound in ("office", "call_center", "typing", "music"):
        soft, loud = (
            dial_agent(ambience={"call": {"sound": sound, "volume": volume}}) for volume in (20, 80)
        )
        soft.wait(2)
        loud.wait(2)
        assert loud.get_rms_level(0, 2) == pytest.approx(4 * soft.get_rms_level(0, 2), rel=0.1)
        assert soft.get_rms_level(0, 2) > 50
        distinct_audio.add(bytes(loud.audio))
    assert len(distinct_audio) == 4


@pytest.mark.parametrize("loop", [True, False])
def test_a_sound_loops_or_plays_once(dial_agent, loop):
    caller = dial_agent(ambience={"call": {"sound": "music", "loop": loop}})
    caller.wait(20)
    assert caller.get_rms_level(0, 12) > 0
    assert (caller.get_rms_level(12, 20) > 0) == loop


def test_the_voice_is_mixed_over_the_sound(dial_agent):
    voice, sound, both = (
        dial_agent(**settings)
        for settings in (
            {"greeting": "word " * 10},
            {"ambience": {"call": {"sound": "music", "volume": 60}}},
            {"ambience": {"call": {"sound": "music", "volume": 60}}, "greeting": "word " * 10},
        )
    )
    sound.wait(3)
    voice.wait(3)
    both.wait(3)
    assert both.get_rms_level(0, 3) ** 2 == pytest.approx(
        voice.get_rms_level(0, 3) ** 2 + sound.get_rms_level(0, 3) ** 2, rel=0.1
    )


def test_the_tool_sound_plays_only_while_a_tool_runs(dial_agent, primary_provider, knowledge_queries):
    caller = run_search_call(dial_agent, primary_provider, 2, ambience={"tools": {"sound": "music"}})
    assert caller.get_rms_level(0, 0.18) == caller.get_rms_level(3.5, 6) == 0
    assert caller.get_rms_level(0.3, 2.1) > 100
