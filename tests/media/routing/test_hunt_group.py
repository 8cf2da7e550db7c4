"""Queues and ring groups."""

import pytest

from hub.audio import tones

GROUP = {"name": "Support", "number": "600", "members": ["201", "202", "203"], "ring_seconds": 2}
one_and_two_nodes = pytest.mark.parametrize("routing_harness", [1, 2], indirect=True)


def list_ringing_numbers(desks):
    return [desk.user[-3:] for desk in desks if desk.ringing_call]


def complete_group_call(routing_harness, desks):
    """Call the group, answer and hang up. Return the number of the member that rang."""
    caller = routing_harness.pbx.dial("600")
    [ringing_desk] = routing_harness.run_until(lambda: [desk for desk in desks if desk.ringing_call])
    ringing_desk.ringing_call.answer()
    caller.hang_up()
    return ringing_desk.user[-3:]


def test_ring_group_rings_all_idle_members_and_answers_when_one_does(routing_harness):
    routing_harness.configure_tenant(ring_groups=[GROUP | {"record": True}])
    desks = routing_harness.register_phones(201, 202, 203)
    desks[0].dial("700")
    caller = routing_harness.pbx.dial("600")
    assert (list_ringing_numbers(desks), caller.state) == (["202", "203"], "ringing")
    assert caller.has_two_way_audio(desks[2].ringing_call.answer())
    assert list_ringing_numbers(desks) == []
    record = routing_harness.read_record(caller)
    assert (record.result, record.legs) == (
        ("answered", "ring_group"),
        ["ring_group Support", "extension 203"],
    )
    assert caller.voice_frame in record.read_audio("caller")


def test_a_ring_group_in_order_tries_each_once_and_overflows(routing_harness):
    sound, greeting = routing_harness.create_sound("Hello")
    group = GROUP | {"strategy": "in_order", "greeting": "Hello", "overflow": {"agent": "reception"}}
    routing_harness.configure_tenant(ring_groups=[group], sounds=[sound])
    desks = routing_harness.register_phones(201, 203)
    caller = routing_harness.pbx.dial("600")
    assert (caller.is_receiving(greeting), list_ringing_numbers(desks)) == (True, [])
    routing_harness.run(1)
    assert list_ringing_numbers(desks) == ["201"]
    routing_harness.run(2)
    assert list_ringing_numbers(desks) == ["203"]
    routing_harness.run_until(lambda: routing_harness.decode_words(caller) == "Welcome.")
    record = routing_harness.read_record(caller)
    assert record.notes[:2] == ["201 did not answer.", "203 did not answer."]
    assert record.result == ("answered", "voice_agent")


@pytest.mark.parametrize("kind", ["queues", "ring_groups"])
def test_round_robin_advances_with_each_call(routing_harness, kind):
    routing_harness.configure_tenant(**{kind: [GROUP | {"strategy": "round_robin"}]})
    desks = routing_harness.register_phones(201, 202, 203)
    assert [complete_group_call(routing_harness, desks) for _ in range(4)] == ["201", "202", "203", "201"]


def test_idle_time_strategy_counts_every_call_of_a_member(routing_harness):
    routing_harness.configure_tenant(queues=[GROUP | {"strategy": "longest_idle"}])
    desks = routing_harness.register_phones(201, 202, 203)
    for desk in desks[1], desks[2], desks[0]:
        desk.dial("700").hang_up()
    assert [complete_group_call(routing_harness, desks) for _ in range(4)] == ["202", "203", "201", "202"]


@one_and_two_nodes
def test_a_queue_plays_music_and_serves_its_callers_in_order(routing_harness):
    sound, music = routing_harness.create_sound("Music")
    routing_harness.configure_tenant(queues=[GROUP | {"music": "Music", "ring_seconds": 20}], sounds=[sound])
    [desk] = routing_harness.register_phones(201)
    pbxs = [routing_harness.create_phone(node=index % len(routing_harness.nodes)) for index in range(3)]
    callers = [pbx.dial("600", caller=f"55{index}") for index, pbx in enumerate(pbxs)]
    for index, caller in enumerate(callers):
        assert all(waiting_caller.is_receiving(music) for waiting_caller in callers[index:])
        answered = routing_harness.run_until(lambda: desk.ringing_call).answer()
        routing_harness.run(1)
        assert (caller.has_two_way_audio(answered), desk.ringing_call) == (True, None)
        assert routing_harness.read_record(caller).result == ("answered", "queue")


def test_two_callers_ring_two_members_at_once(routing_harness):
    routing_harness.configure_tenant(queues=[GROUP | {"strategy": "in_order"}])
    desks = routing_harness.register_phones(201, 202, 203)
    routing_harness.pbx.dial("600")
    routing_harness.pbx.dial("600")
    routing_harness.run(0.6)
    assert list_ringing_numbers(desks) == ["201", "202"]


def test_a_queue_tries_again_until_its_timeout_and_then_overflows(routing_harness):
    routing_harness.configure_tenant(
        queues=[GROUP | {"timeout_seconds": 8, "overflow": {"voicemail": "202"}}]
    )
    [desk] = routing_harness.register_phones(201)
    caller = routing_harness.pbx.dial("600")
    routing_harness.run(7.5)
    assert len(desk.calls) == 2
    assert b"".join(caller.frames[-20:]) in tones.generate_hold_music()
    routing_harness.run(1)
    assert routing_harness.read_record(caller).legs == ["queue Support", "voicemail 202"]


def test_a_full_queue_and_an_empty_one_overflow_at_once(routing_harness):
    routing_harness.configure_tenant(queues=[GROUP | {"max_callers": 1}])
    assert routing_harness.read_record(routing_harness.pbx.dial("600")).result == ("missed", "unavailable")
    routing_harness.register_phones(201)
    first, second = routing_harness.pbx.dial("600"), routing_harness.pbx.dial("600")
    assert (first.state, second.status, routing_harness.read_record(second).result) == (
        "confirmed",
        486,
        ("missed", "queue_full"),
    )
    assert routing_harness.read_record(first).result == ("missed", "abandoned")
    assert routing_harness.pbx.dial("600").state == "confirmed"


def test_a_queue_may_wait_for_a_member_to_register(routing_harness):
    routing_harness.configure_tenant(queues=[GROUP | {"skip_when_empty": False}])
    caller = routing_harness.pbx.dial("600")
    routing_harness.run(2)
    [desk] = routing_harness.register_phones(203)
    assert caller.has_two_way_audio(routing_harness.run_until(lambda: desk.ringing_call).answer())
