"""Calls through AudioSocket and the call-context API."""

import socket
from contextlib import ExitStack
from uuid import uuid4

from media.server.stream_servers import EXTRA_CONNECTION_COUNT
from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone, measure_tone_seconds
from tests.doubles.stream_peers import AudioSocketPeer
from tests.support.ports import allocate_port
from tests.support.waiting import wait_until
from tests.system.sip.agent_helpers import CASCADE_ENGINE, AgentTenant
from tests.system.sip.extension_helpers import CALLER_NUMBER, TONE_HERTZ, ExtensionTenant
from tests.system.streams.clients import FakeDialplan, get_audiosocket_port

# (type, payload length)
AUDIO_MESSAGE = (0x10, 320)
HANGUP_MESSAGE = (0x00, 0)


def test_call_with_hold_dtmf_transfer_and_answered_by_report(stream_hub, openai):
    tenant = AgentTenant(stream_hub, openai, sales="201")
    openai.queue_transcripts("Where is my order?")
    openai.queue_replies(
        ScriptedReply("Its number?", seconds=0.6, hertz=440), ScriptedReply("One moment.", {"to_sales": {}})
    )
    with FakeDialplan(tenant, tenant.number, caller="+1 555 0100", queue="Overflow") as pbx:
        wait_until(lambda: openai.sessions)
        pbx.send_audio(generate_silence(0.2) + generate_tone(300, 0.6))
        wait_until(lambda: measure_tone_seconds(440, pbx.received_audio) >= 0.5)
        for held, note in ("yes", "put on hold"), ("no", "taken off hold"):
            pbx.report_event(held=held)
            wait_until(lambda note=note: note in tenant.read_spooled_events())
        for digit in "12#":
            pbx.send_dtmf(digit)
        pbx.wait_for_end()
        assert (pbx.outcome, pbx.messages[-1]) == ("transfer,201", HANGUP_MESSAGE)
    assert measure_tone_seconds(300, bytes(openai.sessions[0].audio)) >= 0.4
    call = tenant.wait_for_agent_call()
    assert (call["caller"], call["transferred_to"], call["disconnected_by"]) == (
        "+15550100",
        "201",
        "transfer",
    )
    assert ("caller", "DTMF: 12#") in call["transcript"]
    assert stream_hub.get_json(tenant.slug, f"call-contexts/{pbx.id}")["call"] == call["id"]
    pbx.report_event(answered_by="Desk 201")
    page = stream_hub.get_page(f"/t/{tenant.slug}/calls/{call['id']}")
    assert "reports the queue Overflow." in page
    assert "reports that Desk 201 answered." in page


def test_f11_full_frames_are_sent_from_start_while_tts_is_slow(stream_hub, openai):
    tenant = AgentTenant(stream_hub, openai, greeting="Hello there.", **CASCADE_ENGINE)
    original_synthesize = openai.synthesize_reply
    completed_waits = []

    def synthesize_slowly(text):
        completed_waits.append(wait_until(lambda: len(pbx.messages) >= 150))
        return original_synthesize(text)

    openai.synthesize_reply = synthesize_slowly
    with FakeDialplan(tenant, tenant.number, caller="+15550100", private="prohib_passed_screen") as pbx:
        wait_until(lambda: completed_waits and pbx.received_audio.strip(b"\xff"))
        assert pbx.received_audio.startswith(generate_silence(3))
        pbx.report_event(answered_by="Night desk", ended="yes")
        pbx.wait_for_end()
    assert pbx.messages == [AUDIO_MESSAGE] * (len(pbx.messages) - 1) + [HANGUP_MESSAGE]
    call = tenant.wait_for_agent_call()
    assert (pbx.outcome, call["caller"], call["disconnected_by"]) == ("completed", "anonymous", "caller")
    wait_until(lambda: "Night desk answered" in stream_hub.get_page(f"/t/{tenant.slug}/calls/{call['id']}"))


def test_stream_reaches_phone_and_outcome_is_available_at_close(stream_hub, start_baresip):
    tenant = ExtensionTenant(stream_hub, start_baresip)
    phone = tenant.register_phone("201")
    with FakeDialplan(tenant, tenant.did, caller=CALLER_NUMBER) as pbx:
        assert CALLER_NUMBER in phone.answer()
        pbx.send_audio(generate_tone(TONE_HERTZ[CALLER_NUMBER], 1.5))
        wait_until(
            lambda: (
                measure_tone_seconds(TONE_HERTZ[CALLER_NUMBER], phone.received_audio) > 0.4
                and measure_tone_seconds(TONE_HERTZ["201"], pbx.received_audio) > 0.4
            )
        )
        pbx.hang_up()
        assert pbx.outcome == "completed"
    phone.wait_for_call_end()


def test_failures_are_reported_and_listed(stream_hub, openai):
    tenant, port = AgentTenant(stream_hub, openai), get_audiosocket_port(stream_hub)
    with (
        AudioSocketPeer(port) as peer_without_id,
        AudioSocketPeer(port, str(uuid4())) as peer_with_unknown_id,
    ):
        with FakeDialplan(tenant, "999") as pbx:
            pbx.wait_for_end()
            assert (pbx.messages, pbx.outcome) == ([HANGUP_MESSAGE], "failed")
        with AudioSocketPeer(port, pbx.stream) as peer_with_used_id:
            peer_with_used_id.wait_for_end()
        openai.inject_fault("no_credit", times=10)
        with FakeDialplan(tenant, tenant.number) as pbx:
            pbx.wait_for_end()
            assert pbx.outcome == "failed"
        peer_without_id.wait_for_end()
    assert (
        peer_without_id.messages
        == peer_with_unknown_id.messages
        == peer_with_used_id.messages
        == [HANGUP_MESSAGE]
    )
    reasons = "has the number 999", "has been used", "does not know this stream ID", "No stream ID came"
    wait_until(lambda: all(reason in stream_hub.get_page("/system/refused-calls") for reason in reasons))


def test_connections_are_limited_and_a_node_that_stops_fails_its_calls(start_hub, openai):
    hub = start_hub(AIHUB_AUDIOSOCKET_BIND=f"127.0.0.1:{allocate_port()}", AIHUB_CALLS_PER_NODE=1)
    tenant, address = AgentTenant(hub, openai), ("127.0.0.1", get_audiosocket_port(hub))
    with FakeDialplan(tenant, tenant.number) as pbx:
        wait_until(lambda: pbx.messages)
        with FakeDialplan(tenant, tenant.number) as second:
            second.wait_for_end()
            assert "is full" in hub.get_json(tenant.slug, f"call-contexts/{second.id}/outcome")["reason"]
        with ExitStack() as connections:
            for _ in range(EXTRA_CONNECTION_COUNT + 1):
                last_connection = connections.enter_context(socket.create_connection(address, timeout=20))
            assert last_connection.recv(3) == b""
        hub.find_child("-m media").terminate()
        pbx.wait_for_end()
        assert pbx.outcome == "failed"
