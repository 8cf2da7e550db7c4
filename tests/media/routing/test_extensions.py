"""Calls to extensions: ringing, voicemail, hold and transfers."""

import pytest

from hub.audio import tones
from hub.audio.g711 import SILENCE
from hub.cdr.events import LegAnsweredEvent, SipMessageEvent
from hub.core.crypto import encrypt_secret
from tests.support.routing_harness import PASSWORD

two_nodes = pytest.mark.parametrize("routing_harness", [2], indirect=True)


def test_did_rings_all_phones_of_an_extension_and_records_the_call_in_stereo(
    routing_harness,
):
    did = {"number": "+15550100100", "extension": "201", "service_plan": "Gold", "rating_extension": "202"}
    routing_harness.configure_tenant(desk={"record": True}, dids=[did])
    desk, mobile = routing_harness.register_phones(201, 201)
    caller = routing_harness.pbx.dial("15550100100", Diversion="<sip:204@pbx>;reason=user-busy")
    assert (caller.state, bool(desk.ringing_call)) == ("ringing", True)
    assert "<sip:+15550100123@" in mobile.ringing_call.invite["From"]
    callee = mobile.ringing_call.answer()
    assert caller.has_two_way_audio(callee)
    assert not desk.ringing_call
    callee.hang_up()
    record = routing_harness.read_record(caller)
    assert (record.result, record.ended.disconnected_by) == (("answered", "extension"), "callee")
    assert (record.legs, len(record.get_events(LegAnsweredEvent))) == (["extension 201"], 1)
    started = record.started
    assert (started.service_plan, started.rating_extension, started.diverted_from) == ("Gold", "202", "204")
    assert record.read_audio("caller").count(caller.voice_frame) > 25
    assert record.read_audio("agent").count(callee.voice_frame) > 25
    assert routing_harness.node.is_idle


def test_calls_are_not_recorded_by_default(routing_harness):
    routing_harness.configure_tenant()
    first, second = routing_harness.register_phones(201, 202)
    caller = first.dial("202")
    assert "<sip:201@" in second.ringing_call.invite["From"]
    assert caller.has_two_way_audio(second.ringing_call.answer())
    record = routing_harness.read_record(caller)
    assert (record.read_audio("caller"), record.read_audio("agent")) == (b"", b"")
    assert (record.started.direction, record.started.caller) == ("internal", "201")


def test_cancel_stops_the_ringing(routing_harness):
    routing_harness.configure_tenant()
    [desk] = routing_harness.register_phones(201)
    assert routing_harness.read_record(routing_harness.pbx.dial("201")).result == ("missed", "abandoned")
    assert not desk.ringing_call
    assert routing_harness.node.is_idle


@pytest.mark.parametrize("ending", ["#", "hang up", "too long"])
def test_unanswered_call_goes_to_voicemail(routing_harness, ending):
    sound, greeting = routing_harness.create_sound("Greeting")
    routing_harness.configure_tenant(
        desk={"ring_seconds": 2, "voicemail": {"greeting": "Greeting", "max_seconds": 5}}, sounds=[sound]
    )
    [desk] = routing_harness.register_phones(201)
    caller = routing_harness.pbx.dial("201")
    routing_harness.run(2.1)
    assert not desk.ringing_call
    assert caller.is_receiving(greeting)
    routing_harness.run(4)
    assert tones.generate_beep()[2000:3000] in b"".join(caller.frames)
    if ending == "#":
        caller.send_dtmf("#")
    elif ending == "hang up":
        caller.hang_up()
    else:
        routing_harness.run(3)
    routing_harness.run_until(lambda: caller.state == "terminated", 0.3)
    record = routing_harness.read_record(caller)
    assert (record.result, record.legs) == (("missed", "voicemail"), ["extension 201", "voicemail 201"])
    assert set(record.read_audio("voicemail")) == set(caller.voice_frame)
    assert 2.5 < len(record.read_audio("voicemail")) / 8000 < 5.2
    assert record.read_audio("caller") == b""


def test_with_no_phone_registered_the_built_in_greeting_plays_at_once(routing_harness):
    routing_harness.configure_tenant()
    caller = routing_harness.pbx.dial("201")
    routing_harness.run(1)
    assert tones.load_voicemail_greeting("en")[:4000] in b"".join(caller.frames)
    assert routing_harness.read_record(caller).notes == ["201 cannot be called: No phone is registered."]


@pytest.mark.parametrize(
    ("status", "expected_status", "detail"), [(486, 486, "busy"), (500, 480, "unavailable")]
)
def test_without_voicemail_the_caller_gets_a_rejection_status(
    routing_harness, status, expected_status, detail
):
    routing_harness.configure_tenant(desk={"voicemail": {"enabled": False}})
    [desk] = routing_harness.register_phones(201)
    caller = routing_harness.pbx.dial("201")
    desk.ringing_call.reject(status)
    assert (caller.status, routing_harness.read_record(caller).result) == (
        expected_status,
        ("missed", detail),
    )


def test_a_number_behind_a_trunk_is_dialled_there_and_its_challenge_is_answered(routing_harness):
    mobile = {"number": "204", "trunk": "pbx", "dial": "+15550100777"}
    routing_harness.configure_tenant(
        trunk={"username": "hub", "password": encrypt_secret(PASSWORD)}, extensions=[mobile]
    )
    caller = routing_harness.pbx.dial("204", Max_Forwards=9)
    routing_harness.pbx.ringing_call.reject(
        407, Proxy_Authenticate='Digest realm="pbx", nonce="n", qop="auth"'
    )
    invite = routing_harness.pbx.ringing_call.invite
    assert (invite.start_line.split()[1], invite["Max-Forwards"]) == (
        f"sip:+15550100777@{routing_harness.pbx.address}",
        "8",
    )
    assert 'username="hub"' in invite["Proxy-Authorization"]
    assert caller.has_two_way_audio(routing_harness.pbx.ringing_call.answer())
    trace = "".join(event.text for event in routing_harness.read_record(caller).get_events(SipMessageEvent))
    assert trace.count("BYE sip:") == 2
    assert "Proxy-Authorization: [hidden]" in trace
    assert "response=" not in trace


@pytest.mark.parametrize(
    "headers",
    [
        {"caller": "anonymous", "P_Asserted_Identity": "<sip:+15550100999@pbx>"},
        {"caller": "+15550100999", "Privacy": "id", "P_Asserted_Identity": "<tel:+15550100999>"},
        {"caller": "+15550100999", "Remote_Party_ID": "<sip:+15550100999@pbx>;privacy=full"},
    ],
)
def test_a_private_number_reaches_no_agent_person_or_record(routing_harness, headers):
    routing_harness.configure_tenant(agent={"prompt": "It is %CALLER_ID%."})
    [desk] = routing_harness.register_phones(201)
    extension_call = routing_harness.pbx.dial("201", **headers)
    agent_call = routing_harness.pbx.dial("700", **headers)
    agent_call.send_dtmf("1#")
    assert (
        "It is anonymous."
        in routing_harness.run_until(lambda: routing_harness.provider.requests)[0].instructions
    )
    assert "0999" not in repr(desk.ringing_call.invite)
    assert routing_harness.read_record(extension_call).started.caller == "anonymous"


def test_p_asserted_identity_overrides_from(routing_harness):
    routing_harness.configure_tenant()
    caller = routing_harness.pbx.dial(
        "201", caller="trunk", P_Asserted_Identity='"A, B" <tel:+1-555-0100>, <sip:x@y>'
    )
    assert routing_harness.read_record(caller).started.caller == "+15550100"


def test_only_an_extension_dials_out_and_only_by_an_allowed_prefix(routing_harness):
    routing_harness.configure_tenant()
    [desk] = routing_harness.register_phones(201)
    assert desk.dial("+442079460000").status == 404
    routing_harness.configure_tenant(trunk={"prefixes": ["+44"], "caller_id": "+15550100100"})
    assert [desk.dial(number).status for number in ("+48221234567", "+44*1", "00442079460000")] == [404] * 3
    assert (routing_harness.pbx.dial("+442079460000").status, routing_harness.pbx.ringing_call) == (404, None)
    caller = desk.dial("+442079460000")
    assert "<sip:+15550100100@" in routing_harness.pbx.ringing_call.invite["From"]
    assert caller.has_two_way_audio(routing_harness.pbx.ringing_call.answer())
    record = routing_harness.read_record(caller)
    assert (record.started.direction, record.result) == ("outbound", ("answered", "outside"))


@pytest.fixture
def bridged_call(routing_harness):
    """Return an external caller, the call that extension 201 answered, and the phone of 202."""
    routing_harness.configure_tenant()
    first, second = routing_harness.register_phones(201, 202, node=len(routing_harness.nodes) - 1)
    caller = routing_harness.pbx.dial("201")
    return caller, routing_harness.run_until(lambda: first.ringing_call).answer(), second


@pytest.mark.parametrize("routing_harness", [1, 2], indirect=True)
def test_held_party_receives_music_on_hold(routing_harness, bridged_call):
    caller, desk, _ = bridged_call
    for holding_party, held_party in (desk, caller), (caller, desk):
        holding_party.set_hold()
        routing_harness.run(0.5)
        assert b"".join(held_party.frames[-10:]) in tones.generate_hold_music()
        assert held_party.frames[-1] != SILENCE
        holding_party.set_hold(False)
        assert caller.has_two_way_audio(desk)


@pytest.mark.parametrize("routing_harness", [1, 2], indirect=True)
def test_a_blind_transfer_rings_the_next_person_in_the_same_call(routing_harness, bridged_call):
    caller, desk, colleague = bridged_call
    assert desk.transfer("202") == 202
    assert [request.kind for request in desk.requests][-2:] == ["NOTIFY", "BYE"]
    assert b"".join(caller.frames[-5:]) in tones.generate_ringback("")
    assert caller.has_two_way_audio(colleague.ringing_call.answer())
    record = routing_harness.read_record(caller)
    assert (record.legs, record.ended.transferred_to) == (["extension 201", "extension 202"], "202")


@pytest.mark.parametrize("routing_harness", [1, 2], indirect=True)
@pytest.mark.parametrize("answered_first", [True, False])
def test_an_attended_transfer_joins_the_two_calls(routing_harness, bridged_call, answered_first):
    caller, desk, colleague = bridged_call
    desk.set_hold()
    consultation = desk.phone.dial("202")
    colleague_call = colleague.ringing_call
    if answered_first:
        assert consultation.has_two_way_audio(colleague_call.answer())
    else:
        consultation.dialog.to = consultation.responses[-1]["To"]
    assert desk.transfer("202", replacing=consultation) == 202
    assert (desk.state, consultation.state) == ("terminated", "terminated")
    assert caller.has_two_way_audio(colleague_call if answered_first else colleague_call.answer())
    colleague_call.hang_up()
    routing_harness.run_until(
        lambda: caller.state == "terminated" and all(node.is_idle for node in routing_harness.nodes)
    )


def test_caller_can_transfer_the_callee(routing_harness):
    routing_harness.configure_tenant()
    first, second, third = routing_harness.register_phones(201, 202, 203)
    caller = first.dial("202")
    callee = second.ringing_call.answer()
    assert (caller.transfer("203"), caller.state) == (202, "terminated")
    assert "<sip:202@" in third.ringing_call.invite["From"]
    assert callee.has_two_way_audio(third.ringing_call.answer())
    callee.hang_up()
    routing_harness.run_until(lambda: routing_harness.node.is_idle)


def test_a_transfer_that_is_not_allowed_leaves_the_call_as_it_was(routing_harness, bridged_call):
    caller, desk, colleague = bridged_call
    routing_harness.configure_tenant(trunk={"prefixes": ["+44"]})
    assert [caller.transfer("+442079460000"), caller.transfer("202"), desk.transfer("+48221234567")] == [
        603,
        603,
        404,
    ]
    assert (routing_harness.pbx.ringing_call, colleague.ringing_call) == (None, None)
    assert caller.has_two_way_audio(desk)


@two_nodes
@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_a_call_that_enters_one_node_reaches_a_phone_registered_at_another(
    routing_harness, bridged_call, first_to_leave
):
    assert bridged_call[0].has_two_way_audio(bridged_call[1])
    assert not routing_harness.nodes[1].active_calls.routes
    bridged_call[first_to_leave].hang_up()
    routing_harness.run_until(
        lambda: bridged_call[1 - first_to_leave].state == "terminated" and routing_harness.node.is_idle
    )


def test_calls_reach_this_node_s_phones_while_redis_is_down(routing_harness, set_env):
    routing_harness.configure_tenant(ring_groups=[{"name": "All", "number": "600", "members": ["201"]}])
    [desk] = routing_harness.register_phones(201)
    set_env(REDIS_URL="unix:///nowhere")
    caller = routing_harness.pbx.dial("600")
    assert caller.has_two_way_audio(desk.ringing_call.answer())
    assert routing_harness.pbx.dial("600").status == 486
