"""Cleanup and races when a call is transferred or ends."""

import pytest

from hub.core.crypto import encrypt_secret
from tests.support.fake_provider import ScriptedReply, make_tool_call
from tests.support.routing_harness import PASSWORD

GROUP = {"name": "Desk", "number": "600", "members": ["201"]}


def transfer_attended(routing_harness, first, number, second):
    """Have `first` transfer an external caller to `second`. Return the caller, consultation and target."""
    caller = routing_harness.pbx.dial(first.user[-3:])
    desk = routing_harness.run_until(lambda: first.ringing_call).answer()
    consultation = first.dial(number)
    target_call = second.ringing_call.answer()
    assert desk.transfer(number, replacing=consultation) == 202
    routing_harness.run(0.3)
    return caller, consultation, target_call


@pytest.mark.parametrize("routing_harness", [1, 2], indirect=True)
def test_transferor_is_available_after_an_attended_transfer(routing_harness):
    routing_harness.configure_tenant(ring_groups=[GROUP])
    first, second = routing_harness.register_phones(201, 202, node=len(routing_harness.nodes) - 1)
    transfer_attended(routing_harness, first, "202", second)
    assert routing_harness.pbx.dial("600").state == "ringing"
    assert first.ringing_call


@pytest.mark.parametrize("recorded_party", ["transferor", "target"])
def test_only_the_transfer_target_setting_records_after_an_attended_transfer(routing_harness, recorded_party):
    routing_harness.configure_tenant(
        extensions=[{"number": "204", "password": encrypt_secret(PASSWORD), "record": True}]
    )
    numbers = (204, 202) if recorded_party == "transferor" else (202, 204)
    first, second = routing_harness.register_phones(*numbers)
    caller, consultation, target_call = transfer_attended(routing_harness, first, second.user[-3:], second)
    assert caller.has_two_way_audio(target_call)
    assert target_call.voice_frame not in routing_harness.read_record(caller).read_audio("agent")
    assert (caller.voice_frame in routing_harness.read_record(consultation).read_audio("caller")) == (
        recorded_party == "target"
    )


def test_transfer_to_a_disabled_agent_keeps_the_call_bridged(routing_harness):
    routing_harness.configure_tenant(agent={"enabled": False})
    [phone] = routing_harness.register_phones(201)
    caller = routing_harness.pbx.dial("201")
    desk = phone.ringing_call.answer()
    assert desk.transfer("700") == 480
    assert caller.has_two_way_audio(desk)


def test_agent_can_transfer_externally_after_an_attended_transfer(routing_harness):
    routing_harness.configure_tenant(agent={"transfers": [{"name": "put_through", "number": "5551234"}]})
    [phone] = routing_harness.register_phones(201)
    caller = routing_harness.pbx.dial("201")
    desk, consultation = phone.ringing_call.answer(), phone.dial("700")
    routing_harness.run_until(lambda: routing_harness.decode_words(consultation) == "Welcome.")
    assert desk.transfer("700", replacing=consultation) == 202
    routing_harness.provider.queue_replies(ScriptedReply("Hold on.", [make_tool_call("put_through")]))
    caller.send_dtmf("1#")
    assert caller.has_two_way_audio(
        routing_harness.run_until(lambda: routing_harness.pbx.ringing_call).answer()
    )


def queue_cancel(caller):
    """Send CANCEL without advancing the clock, so that the hub reads it with the next message."""
    caller.phone.send_sip(caller.dialog.build_request("CANCEL", cseq=caller.dialog.cseq, **caller.identity))


@pytest.mark.parametrize("overflow", [{"agent": "reception"}, {"voicemail": "202"}, {"extension": "202"}])
def test_cancel_racing_with_a_rejection_does_not_overflow(routing_harness, overflow, caplog):
    routing_harness.configure_tenant(ring_groups=[GROUP | {"overflow": overflow}])
    first, second = routing_harness.register_phones(201, 202)
    caller = routing_harness.pbx.dial("600")
    first.ringing_call._send_response(486)
    queue_cancel(caller)
    routing_harness.run(0.2)
    record = routing_harness.read_record(caller)
    assert (record.legs, second.calls, caplog.text) == (["ring_group Desk"], {}, "")


@pytest.mark.parametrize("number", ["700", "202"])
def test_bye_racing_with_a_refer_does_not_transfer(routing_harness, number, caplog):
    routing_harness.configure_tenant()
    first, second = routing_harness.register_phones(201, 202)
    caller = routing_harness.pbx.dial("201")
    desk = first.ringing_call.answer()
    first.send_sip(desk.dialog.build_request("REFER", Refer_To=f"<sip:{number}@hub>", **desk.identity))
    record = routing_harness.read_record(caller)
    assert (record.legs, second.calls, caplog.text) == (["extension 201"], {}, "")
