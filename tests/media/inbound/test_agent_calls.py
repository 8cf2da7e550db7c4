"""Integration of SIP and RTP with a real agent session, on a virtual clock."""

import psutil
import pytest

from hub.audio.g711 import FRAME_SECONDS, SILENCE, ULAW_TO_ALAW
from hub.providers import events
from tests.support.agent_call_harness import AgentCallHarness
from tests.support.agent_engines import realtime_only
from tests.support.fake_pbx import build_dtmf_event, build_sdp, list_kinds
from tests.support.fake_provider import ScriptedReply, make_tool_call
from tests.support.greenlets import get_live_greenlets
from tests.support.sip_harness import RTP_PORTS


@pytest.fixture
def pbx(primary_provider, engine, redis, tmp_path):
    with AgentCallHarness(primary_provider, engine, tmp_path / "spool") as harness:
        yield harness


def test_hold_music_neither_starts_a_turn_nor_triggers_the_silence_timeout(pbx):
    pbx.configure_agent(limits={"silence_timeout_seconds": 10})
    pbx.connect_call()
    pbx.send_reinvite(build_sdp(pbx.phone.port, attributes="a=sendonly"))
    pbx.send_speech("music " * 200)
    assert (pbx.requests, pbx.provider.requests) == ([], [])
    pbx.send_reinvite(build_sdp(pbx.phone.port))
    pbx.send_speech("I am back.")
    pbx.run(3)
    assert (pbx.provider.requests[0].dialogue, pbx.received_text) == ([("user", "I am back.")], "Noted.")


def test_reinvite_to_a_new_port_keeps_the_agent_session(pbx):
    pbx.configure_agent(greeting="AI here.", keypad={"enabled": True})
    pbx.connect_call()
    pbx.run(2)
    assert pbx.received_text == "AI here."
    new_phone = pbx.create_phone()
    session_count = len(pbx.provider.sessions)
    pbx.send_reinvite(build_sdp(new_phone.port, formats="8 101"))
    pbx.run(3)
    assert {packet[12:] for packet in new_phone.received_packets} == {SILENCE.translate(ULAW_TO_ALAW)}
    pbx.send_sip(pbx.dialog.build_dtmf_info("#"))
    pbx.run(3)
    assert pbx.provider.requests[0].dialogue[0] == ("assistant", "AI here.")
    assert any(packet[12:] != SILENCE.translate(ULAW_TO_ALAW) for packet in new_phone.received_packets)
    assert len(pbx.provider.sessions) == session_count


def test_complete_greeting_follows_the_ack_of_a_late_offer(pbx):
    pbx.configure_agent(greeting="AI one two three.")
    ok = pbx.answer_invite("")
    pbx.run(3)
    pbx.send_sip(pbx.dialog.build_ack(ok, build_sdp(pbx.phone.port)))
    pbx.run(3)
    assert pbx.received_text == "AI one two three."


def test_a_turn_ends_though_the_peer_sends_no_silence(pbx):
    pbx.configure_agent()
    pbx.connect_call()
    pbx.send_speech("When do you open?")
    pbx.phone.send_rtp(pbx.hub_port, b"\x40", payload_type=13)
    pbx.run(1.5)
    assert pbx.received_text == "Noted."
    pbx.run(35)
    assert (len(pbx.phone.received_packets), len(pbx.provider.requests), pbx.requests) == (35 * 50, 1, [])


@pytest.mark.parametrize("by_info", [False, True])
def test_dtmf_digits_become_exactly_one_user_message(pbx, by_info):
    pbx.configure_agent(keypad={"enabled": True})
    pbx.connect_call()
    for index, (digit, packet_count) in enumerate([("1", 85), ("1", 5), ("2", 5), ("#", 5)]):
        if by_info:
            pbx.send_sip(pbx.dialog.build_dtmf_info(digit))
            continue
        dtmf_packets = [build_dtmf_event(digit, 160 * count) for count in range(1, packet_count)]
        for event in dtmf_packets + [build_dtmf_event(digit, 160 * packet_count, end=True)] * 3:
            pbx.run(FRAME_SECONDS, pbx.phone, payload=event, timestamp=index * 20_000, payload_type=101)
    pbx.run(5)
    assert [request.dialogue for request in pbx.provider.requests] == [[("user", "DTMF: 112#")]]


@pytest.mark.parametrize("word_count", [3, 30])
@pytest.mark.parametrize(("name", "method", "seconds"), [("end_call", "BYE", 1), ("sales", "REFER", 0.5)])
def test_bye_or_refer_follows_the_last_packet_of_the_reply(pbx, word_count, name, method, seconds):
    pbx.configure_agent(introduction="Hello.", transfers=[{"name": "sales", "number": "201"}])
    pbx.provider.queue_replies(ScriptedReply(" ".join(["word"] * word_count), [make_tool_call(name)]))
    pbx.connect_call()
    assert pbx.measure_silence_before(method) < seconds
    assert (len(pbx.words), list_kinds(pbx.requests)) == (word_count, [method])


@realtime_only
def test_in_flight_audio_is_dropped_on_barge_in(pbx, monkeypatch):
    pbx.configure_agent(introduction="Hello.")
    pbx.provider.queue_replies(ScriptedReply("One two three four five six.", tail_seconds=10), "Sure.")
    pbx.connect_call()
    pbx.run(0.4)
    [session] = pbx.provider.sessions
    cancel = session.cancel_reply

    def cancel_after_more_audio():
        session.inject_event(events.TextDelta(" Late."))
        session.inject_event(events.AudioDelta(pbx.provider.speech.synthesize("Late.")))
        monkeypatch.setattr(session, "cancel_reply", cancel)
        cancel()

    monkeypatch.setattr(session, "cancel_reply", cancel_after_more_audio)
    pbx.send_speech("Wait, stop.")
    pbx.run(5)
    assert pbx.received_text == "One Sure."


def test_calls_with_a_dead_peer_leak_no_resources(pbx):
    pbx.configure_agent(greeting="AI here.")
    pbx.connect_call()
    pbx.send_sip(pbx.dialog.build_request("BYE"))
    pbx.run(1)
    greenlets = get_live_greenlets()
    descriptors = psutil.Process().num_fds()
    pbx.probe_status = None
    for _ in range(10):
        pbx.answer_invite(build_sdp(pbx.phone.port))  # No ACK follows.
        pbx.connect_call()
    pbx.run(70)
    assert (pbx.active_calls.routes, sorted(pbx.port_pool.free_ports)) == ({}, list(RTP_PORTS))
    assert get_live_greenlets() <= greenlets
    assert psutil.Process().num_fds() <= descriptors
    assert [event.disconnected_by for event in pbx.read_ended_events()].count("system") == 20
