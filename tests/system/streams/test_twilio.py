"""Calls through Twilio's webhook and Media Streams. Twilio's SDK signs the requests."""

import pytest

from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone, measure_tone_seconds
from tests.doubles.stream_peers import TwilioPeer
from tests.support.waiting import wait_until
from tests.system.sip.agent_helpers import AgentTenant
from tests.system.streams.clients import TWILIO_AUTH_TOKEN, post_twilio_webhook


@pytest.fixture
def tenant(stream_hub, openai):
    tenant = AgentTenant(stream_hub, openai, sales="+15550100999")
    tenant.apply_config(twilio_accounts=[{"name": "Main", "auth_token": TWILIO_AUTH_TOKEN}])
    return tenant


def test_call_with_dtmf_transfers_with_dial_verb(tenant, openai):
    openai.queue_transcripts("Where is my order?")
    openai.queue_replies(
        ScriptedReply("Its number?", seconds=0.6, hertz=440), ScriptedReply("One moment.", {"to_sales": {}})
    )
    connect_verb = post_twilio_webhook(tenant)
    with TwilioPeer(connect_verb.find("Stream")) as twilio:
        wait_until(lambda: openai.sessions)
        twilio.send_audio(generate_silence(0.2) + generate_tone(300, 0.6))
        wait_until(lambda: measure_tone_seconds(440, twilio.received_audio) >= 0.5)
        for digit in "12#":
            twilio.send_dtmf(digit)
        twilio.wait_for_end()
    assert twilio.unexpected_messages == []
    assert post_twilio_webhook(tenant, connect_verb.get("action")).findtext("Number") == "+15550100999"
    assert measure_tone_seconds(300, bytes(openai.sessions[0].audio)) >= 0.4
    call = tenant.wait_for_agent_call()
    assert (call["caller"], call["transferred_to"]) == ("+15550100123", "+15550100999")
    assert ("caller", "DTMF: 12#") in call["transcript"]


def test_stop_message_completes_call_and_stream_id_is_single_use(tenant, openai):
    connect_verb = post_twilio_webhook(tenant)
    with TwilioPeer(connect_verb.find("Stream")) as twilio:
        wait_until(lambda: openai.sessions and twilio.received_audio)
        twilio.hang_up()
        assert post_twilio_webhook(tenant, connect_verb.get("action")).tag == "Hangup"
    with TwilioPeer(connect_verb.find("Stream")) as second_stream:
        second_stream.wait_for_end()
    assert (
        second_stream.received_audio,
        len(openai.sessions),
        tenant.wait_for_agent_call()["disconnected_by"],
    ) == (
        b"",
        1,
        "caller",
    )
