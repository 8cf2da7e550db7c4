"""A call that enters one media node, for a phone that is registered at another."""

import pytest

from tests.support.waiting import wait_until
from tests.system.sip.extension_helpers import CALLER_NUMBER, wait_for_two_way_audio
from tests.system.sip.tenant import get_call_outcome


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_bye_from_either_party_and_cancel_cross_nodes(create_extension_tenant, transport):
    tenant = create_extension_tenant()
    phone, caller = tenant.register_phone("201", node=1, transport=transport), tenant.start_caller()
    for disconnecting_party, other_party in (caller, phone), (phone, caller):
        caller.start_call(tenant.did)
        phone.answer()
        caller.expect_event("CALL_ESTABLISHED")
        wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone})
        disconnecting_party.hang_up()
        other_party.wait_for_call_end()

    caller.start_call(tenant.did)
    phone.expect_event("CALL_INCOMING")
    caller.hang_up()
    phone.wait_for_call_end()

    wait_until(lambda: len(tenant.hub.list_calls(tenant.slug)) == 3)
    assert list(map(get_call_outcome, tenant.hub.list_calls(tenant.slug))) == [
        ("missed", "abandoned", "caller"),
        ("answered", "extension", "callee"),
        ("answered", "extension", "caller"),
    ]
