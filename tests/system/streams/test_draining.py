"""Streams during a graceful shutdown."""

from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone, measure_tone_seconds
from tests.doubles.stream_peers import TwilioPeer
from tests.support.ports import allocate_port
from tests.support.waiting import wait_until
from tests.system.sip.agent_helpers import AgentTenant
from tests.system.streams.clients import TWILIO_AUTH_TOKEN, FakeDialplan, post_twilio_webhook


def test_active_streams_continue_and_transfer_during_drain(start_hub, openai):
    hub = start_hub(AIHUB_DRAIN_SECONDS=300, AIHUB_AUDIOSOCKET_BIND=f"127.0.0.1:{allocate_port()}")
    tenant = AgentTenant(hub, openai, sales="201")
    tenant.apply_config(twilio_accounts=[{"name": "Main", "auth_token": TWILIO_AUTH_TOKEN}])
    openai.queue_transcripts("Sales, please.", "Hello?")
    openai.queue_replies(
        ScriptedReply("One moment.", {"to_sales": {}}), ScriptedReply("Still here.", seconds=0.6, hertz=440)
    )
    with (
        FakeDialplan(tenant, tenant.number) as pbx,
        TwilioPeer(post_twilio_webhook(tenant).find("Stream")) as twilio,
    ):
        wait_until(lambda: len(openai.sessions) == 2)
        hub.process.terminate()
        wait_until(lambda: "Draining" in hub.log)
        pbx.send_audio(generate_silence(0.2) + generate_tone(300, 0.6))
        pbx.wait_for_end()
        assert pbx.outcome == "transfer,201"
        twilio.send_audio(generate_silence(0.2) + generate_tone(300, 0.6))
        wait_until(lambda: measure_tone_seconds(440, twilio.received_audio) >= 0.5)
    assert hub.process.wait(60) == 0
    assert "Traceback" not in hub.log
