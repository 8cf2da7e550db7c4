"""IVR call flows, and transfers by agents."""

from datetime import UTC, datetime

import pytest

from hub.audio import tones
from hub.config.telephony.call_flows import WEEKDAYS
from hub.core.errors import ProviderError
from tests.support.fake_provider import ScriptedReply, make_tool_call

ALWAYS_OPEN = [{"days": list(WEEKDAYS), "opens": "00:00", "closes": "24:00"}]
EXTENSION_STEP = {"name": "person", "type": "extension", "extension": "201"}
AGENT_STEP = {"name": "agent", "type": "agent", "agent": "reception"}
VOICEMAIL_STEP = {"name": "message", "type": "voicemail", "voicemail": "203"}
QUEUE = {"name": "Support", "number": "600", "members": ["201"], "timeout_seconds": 3}


def dial_call_flow(routing_harness, *steps, **settings):
    routing_harness.configure_tenant(
        call_flows=[{"name": "Main", "number": "500", "steps": steps}], **settings
    )
    [routing_harness.desk] = routing_harness.register_phones(201)
    return routing_harness.pbx.dial("500")


def trigger_replies(routing_harness, caller, *replies):
    """Queue the agent's `replies`, wait for its greeting, and start a turn by DTMF."""
    routing_harness.provider.queue_replies(*replies)
    routing_harness.run_until(lambda: "Welcome." in routing_harness.decode_words(caller))
    caller.send_dtmf("1#")


@pytest.mark.parametrize("is_holiday", [False, True])
def test_business_hours_choose_the_exit_before_the_call_is_answered(routing_harness, is_holiday):
    holidays = [str(datetime.now(UTC).date())] if is_holiday else []
    hours = {"name": "hours", "type": "hours", "periods": ALWAYS_OPEN, "holidays": holidays, "open": "person"}
    caller = dial_call_flow(routing_harness, hours, EXTENSION_STEP)
    assert (bool(routing_harness.desk.ringing_call), caller.status) == (
        (False, 603) if is_holiday else (True, None)
    )


@pytest.mark.parametrize(
    ("digits", "expected_leg"),
    [("1", "reception"), ("2", "voicemail 202"), ("201", "extension 201"), ("91", "reception")],
)
def test_menu_accepts_a_digit_or_an_extension_number(routing_harness, digits, expected_leg):
    sound, prompt = routing_harness.create_sound("Menu", 5)
    choices = [{"key": "1", "next": "agent"}, {"key": "2", "next": "message"}]
    menu = {"name": "menu", "type": "menu", "sound": "Menu", "keys": choices, "dial_through": True}
    caller = dial_call_flow(
        routing_harness,
        menu,
        AGENT_STEP,
        {"name": "message", "type": "voicemail", "voicemail": "202"},
        sounds=[sound],
    )
    assert caller.is_receiving(prompt)
    caller.send_dtmf(digits)
    routing_harness.run(2.2)
    assert routing_harness.read_record(caller).legs == ["call_flow Main", expected_leg]


def test_a_menu_repeats_and_then_takes_its_last_exit(routing_harness):
    menu_sound, prompt = routing_harness.create_sound("Menu")
    bye_sound, goodbye = routing_harness.create_sound("Bye")
    menu = {"name": "menu", "type": "menu", "sound": "Menu", "keys": [{"key": "1"}], "no_choice": "bye"}
    bye = {"name": "bye", "type": "play", "sound": "Bye"}
    caller = dial_call_flow(
        routing_harness, menu | {"attempts": 2, "wait_seconds": 1}, bye, sounds=[menu_sound, bye_sound]
    )
    routing_harness.run_until(lambda: caller.state == "terminated", 6)
    assert (caller.frames.count(prompt), caller.frames.count(goodbye)) == (100, 50)
    assert routing_harness.read_record(caller).result == ("answered", "call_flow")


def test_the_unanswered_exit_replaces_the_extension_s_voicemail(routing_harness):
    caller = dial_call_flow(routing_harness, EXTENSION_STEP | {"unanswered": "agent"}, AGENT_STEP)
    routing_harness.desk.ringing_call.reject()
    assert routing_harness.read_record(caller).legs == ["call_flow Main", "extension 201", "reception"]


@pytest.mark.parametrize("record", [True, False])
def test_an_agent_that_ends_the_conversation_takes_the_completed_exit(routing_harness, record):
    caller = dial_call_flow(
        routing_harness, AGENT_STEP | {"completed": "person", "record": record}, EXTENSION_STEP
    )
    trigger_replies(routing_harness, caller, ScriptedReply("Bye.", [make_tool_call("end_call")]))
    assert caller.has_two_way_audio(
        routing_harness.run_until(lambda: routing_harness.desk.ringing_call).answer()
    )
    spooled_call = routing_harness.read_record(caller)
    assert (spooled_call.result, bool(spooled_call.read_audio("caller"))) == (
        ("answered", "voice_agent"),
        record,
    )
    assert len(spooled_call.read_audio("caller")) / 8000 < spooled_call.ended.at - 0.5


def test_an_agent_that_is_not_recorded_transfers_to_one_that_is_not_either(routing_harness):
    agent = {"transfers": [{"name": "again", "number": "700"}]}
    caller = dial_call_flow(routing_harness, AGENT_STEP | {"record": False}, agent=agent)
    trigger_replies(routing_harness, caller, ScriptedReply("Hold on.", [make_tool_call("again")]))
    routing_harness.run_until(lambda: routing_harness.decode_words(caller).endswith("on. Welcome."))
    assert routing_harness.read_record(caller).read_audio("caller") == b""


@pytest.mark.parametrize("failure_cause", ["switched off", "provider"])
@pytest.mark.parametrize("failed_exit", ["person", ""])
def test_unavailable_agent_takes_the_failed_exit(routing_harness, failure_cause, failed_exit):
    routing_harness.provider.faults["synthesize"] = ProviderError("Down.")
    agent = {"enabled": failure_cause != "switched off"}
    caller = dial_call_flow(
        routing_harness,
        AGENT_STEP | {"failed": failed_exit, "completed": "person"},
        EXTENSION_STEP,
        agent=agent,
    )
    routing_harness.run(1)
    if failed_exit:
        assert caller.has_two_way_audio(routing_harness.desk.ringing_call.answer())
    assert caller.state == ("confirmed" if failed_exit else "terminated")
    assert routing_harness.read_record(caller).ended.outcome == ("answered" if failed_exit else "failed")


def test_an_agent_s_own_fallback_comes_before_the_failed_exit(routing_harness):
    routing_harness.provider.faults["synthesize"] = ProviderError("Down.")
    caller = dial_call_flow(
        routing_harness,
        AGENT_STEP | {"failed": "person"},
        EXTENSION_STEP,
        agent={"fallback": {"action": "end"}},
    )
    routing_harness.run_until(lambda: caller.state == "terminated")
    assert routing_harness.desk.calls == {}


def start_transfer(routing_harness, number, arguments="{}", warm=False, **settings):
    agent = {"transfers": [{"name": "put_through", "number": number, "warm": warm}]}
    caller = dial_call_flow(
        routing_harness, AGENT_STEP | {"completed": "message"}, VOICEMAIL_STEP, agent=agent, **settings
    )
    trigger_replies(
        routing_harness,
        caller,
        ScriptedReply("Hold on.", [make_tool_call("put_through", arguments)]),
        "Sorry.",
    )
    return caller


@pytest.mark.parametrize(
    ("number", "expected_legs"),
    [
        ("201", ["extension 201"]),
        ("600", ["queue Support", "extension 201"]),
        ("5551234", ["outside 5551234"]),
    ],
)
def test_a_transfer_is_bridged_and_leaves_the_flow(routing_harness, number, expected_legs):
    caller = start_transfer(routing_harness, number, queues=[QUEUE])
    callee = routing_harness.run_until(
        lambda: routing_harness.desk.ringing_call or routing_harness.pbx.ringing_call
    )
    routing_harness.run(0.5)
    assert b"".join(caller.frames[-10:]) in (
        tones.generate_hold_music() if number == "600" else tones.generate_ringback("")
    )
    assert caller.has_two_way_audio(callee.answer())
    callee.hang_up()
    assert caller.state == "terminated"
    record = routing_harness.read_record(caller)
    assert record.legs == ["call_flow Main", "reception", *expected_legs]
    assert (record.result, record.ended.transferred_to) == (("answered", "voice_agent"), number)
    assert (callee.voice_frame in record.read_audio("agent")) == (number == "5551234")


@pytest.mark.parametrize(
    ("to", "expected_legs", "expected_number"),
    [
        ({"extension": "201"}, ["extension 201"], "201"),
        ({"queue": "Support"}, ["queue Support", "extension 201"], "600"),
        # The ring group has no number, and its name is the queue's number.
        ({"ring_group": "600"}, ["ring_group 600", "extension 201"], "600"),
    ],
)
def test_a_transfer_reaches_the_destination_that_it_names(
    routing_harness, to, expected_legs, expected_number
):
    groups = {"queues": [QUEUE], "ring_groups": [{"name": "600", "members": ["201"]}]}
    caller = dial_call_flow(
        routing_harness, AGENT_STEP, agent={"transfers": [{"name": "put_through"} | to]}, **groups
    )
    trigger_replies(routing_harness, caller, ScriptedReply("Hold on.", [make_tool_call("put_through")]))
    callee = routing_harness.run_until(lambda: routing_harness.desk.ringing_call)
    assert caller.has_two_way_audio(callee.answer())
    callee.hang_up()
    record = routing_harness.read_record(caller)
    assert (record.legs[2:], record.ended.transferred_to) == (expected_legs, expected_number)


def test_a_trunk_with_no_host_is_dialled_where_the_call_came_from(routing_harness):
    caller = start_transfer(routing_harness, "5551234", trunk={"host": ""})
    assert caller.has_two_way_audio(
        routing_harness.run_until(lambda: routing_harness.pbx.ringing_call).answer()
    )


@pytest.mark.parametrize(
    ("number", "status", "expected_result"),
    [
        ("201", 486, "201 is busy."),
        ("201", None, "201 did not answer."),
        ("600", None, "answered in 3 seconds"),
    ],
)
def test_unanswered_transfer_returns_the_caller_to_the_agent(
    routing_harness, number, status, expected_result
):
    caller = start_transfer(routing_harness, number, queues=[QUEUE], desk={"ring_seconds": 2})
    callee = routing_harness.run_until(lambda: routing_harness.desk.ringing_call)
    if status:
        callee.reject(status)
    routing_harness.run_until(lambda: routing_harness.decode_words(caller).endswith("Sorry."))
    assert expected_result in routing_harness.provider.requests[-1].tool_results[0]
    record = routing_harness.read_record(caller)
    assert (record.legs, record.ended.transferred_to, callee.state) == (
        ["call_flow Main", "reception"],
        None,
        "terminated",
    )


def test_a_queue_s_overflow_takes_an_agent_s_transfer(routing_harness):
    caller = start_transfer(routing_harness, "600", queues=[QUEUE | {"overflow": {"voicemail": "202"}}])
    routing_harness.run(6)
    assert routing_harness.read_record(caller).legs[2:] == ["queue Support", "voicemail 202"]


@pytest.mark.parametrize(
    ("arguments", "brief"), [('{"brief": "A late parcel."}', "A late parcel."), ("{}", "Reception. DTMF: 1#")]
)
def test_warm_transfer_plays_the_whisper_only_to_the_callee(routing_harness, arguments, brief):
    caller = start_transfer(routing_harness, "201", arguments, warm=True)
    callee = routing_harness.run_until(lambda: routing_harness.desk.ringing_call).answer()
    routing_harness.run_until(lambda: caller.voice_frame in callee.frames)
    assert (routing_harness.decode_words(callee), routing_harness.decode_words(caller)) == (
        brief,
        "Welcome. Hold on.",
    )
    assert caller.has_two_way_audio(callee)


def test_hangup_during_the_whisper_returns_the_caller_to_the_agent(routing_harness):
    caller = start_transfer(routing_harness, "201", warm=True)
    routing_harness.run_until(lambda: routing_harness.desk.ringing_call).answer().hang_up()
    routing_harness.run_until(lambda: routing_harness.decode_words(caller).endswith("Sorry."))


@pytest.mark.parametrize(("number", "expects_refer"), [("5551234", True), ("204", True), ("201", False)])
def test_a_trunk_that_takes_refer_gets_it_for_its_own_numbers(routing_harness, number, expects_refer):
    caller = start_transfer(
        routing_harness, number, trunk={"transfer": "refer"}, extensions=[{"number": "204", "trunk": "pbx"}]
    )
    routing_harness.run_until(lambda: caller.requests or routing_harness.desk.ringing_call)
    expected_targets = [f"<sip:{number}@pbx.example>"] if expects_refer else []
    assert [request["Refer-To"] for request in caller.requests] == expected_targets
