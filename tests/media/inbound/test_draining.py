"""The behaviour of a draining node."""

import pytest

from tests.support.fake_pbx import PbxDialog


def test_probes_and_new_calls_get_503_but_phones_still_register(routing_harness):
    routing_harness.configure_tenant()

    def send_options():
        return routing_harness.pbx.send_request(PbxDialog(("127.0.0.1", 9)).build_request("OPTIONS")).kind

    assert send_options() == 200
    routing_harness.nodes[0].start_draining()
    [desk] = routing_harness.register_phones(201)
    assert [send_options(), routing_harness.pbx.dial("201").status, desk.dial("700").status] == [503] * 3


@pytest.mark.parametrize("attended", [False, True])
def test_a_call_can_still_be_transferred(routing_harness, attended):
    routing_harness.configure_tenant()
    desk, colleague = routing_harness.register_phones(201, 202)
    caller = routing_harness.pbx.dial("201")
    desk_call = desk.ringing_call.answer()
    routing_harness.nodes[0].start_draining()
    consultation = desk.dial("202") if attended else None
    colleague_call = attended and colleague.ringing_call.answer()
    assert desk_call.transfer("202", replacing=consultation) == 202
    assert caller.has_two_way_audio(colleague_call or colleague.ringing_call.answer())


@pytest.mark.parametrize("routing_harness", [2], indirect=True)
def test_node_tracks_the_calls_that_it_relays(routing_harness):
    routing_harness.configure_tenant()
    [desk] = routing_harness.register_phones(201, node=1)
    relayed_calls = routing_harness.nodes[1].user_agent.relayed_calls
    caller = routing_harness.pbx.dial("201")
    assert len(relayed_calls) == 1
    desk.ringing_call.answer().set_hold()
    assert len(relayed_calls) == 1
    caller.hang_up()
    routing_harness.run_until(lambda: not relayed_calls)

    routing_harness.pbx.dial("201")
    desk.ringing_call.reject()
    routing_harness.run_until(lambda: not relayed_calls)
