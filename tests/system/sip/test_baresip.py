"""Calls from baresip to an agent."""

from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone, measure_tone_seconds
from tests.support.waiting import wait_until
from tests.system.sip.agent_helpers import AgentTenant


def test_call_with_speech_hold_dtmf_and_agent_hangup(start_baresip, hub, openai):
    tenant = AgentTenant(hub, openai)
    openai.queue_transcripts("Where is my order?")
    openai.queue_replies(
        ScriptedReply("Its number?", seconds=1, hertz=440), ScriptedReply("Bye.", {"end_call": {}})
    )
    baresip = start_baresip(
        hub.sip_port, audio=generate_silence(0.3) + generate_tone(300, 1), audio_codecs="PCMA"
    )
    baresip.dial(tenant.number)
    wait_until(lambda: measure_tone_seconds(440, baresip.received_audio) >= 0.8)
    baresip.send_command("hold")
    wait_until(lambda: "put on hold" in tenant.read_spooled_events())
    baresip.send_command("resume")
    wait_until(lambda: "taken off hold" in tenant.read_spooled_events())
    baresip.send_command("sndcode", "112#")
    baresip.wait_for_call_end()
    assert measure_tone_seconds(300, bytes(openai.sessions[0].audio)) >= 0.8
    call = tenant.wait_for_agent_call()
    assert (call["outcome"], call["disconnected_by"]) == ("answered", "agent")
    assert [text for _, text in call["transcript"]] == [
        "Where is my order?",
        "Its number?",
        "DTMF: 112#",
        "Bye.",
    ]


def test_baresip_follows_refer_to_number_outside_tenant(start_baresip, hub, openai):
    other_tenant = AgentTenant(hub, openai)
    tenant = AgentTenant(hub, openai, sales=other_tenant.number)
    openai.queue_replies(ScriptedReply("One moment.", {"to_sales": {}}))
    baresip = start_baresip(hub.sip_port, audio=generate_silence(0.3) + generate_tone(300, 0.5))
    baresip.dial(tenant.number)
    call = tenant.wait_for_agent_call()
    assert (call["transferred_to"], call["disconnected_by"]) == (other_tenant.number, "transfer")
    wait_until(
        lambda: len(openai.sessions) == 2 and measure_tone_seconds(300, bytes(openai.sessions[1].audio))
    )
    baresip.send_command("hangup")
    assert other_tenant.wait_for_agent_call()["disconnected_by"] == "caller"
