"""TLS and SRTP."""

import re

import pytest

from tests.system.sip.extension_helpers import CALLER_NUMBER, build_extension, wait_for_two_way_audio

SRTP_KEY_PATTERN = re.compile(r"inline:[A-Za-z0-9+/]{40}")


@pytest.mark.parametrize("node", [0, 1])
def test_a_phone_on_tls_takes_and_makes_calls_with_srtp(create_extension_tenant, node):
    tenant = create_extension_tenant(extensions=[build_extension("201", srtp=True), build_extension("202")])
    secure_phone = tenant.register_phone("201", node, "tls", mediaenc="srtp-mand")
    caller, second_phone = tenant.start_caller(), tenant.register_phone("202")

    caller.start_call(tenant.did)
    secure_phone.answer()
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": secure_phone})
    secure_phone.hang_up()
    caller.wait_for_call_end()

    secure_phone.start_call("202")
    second_phone.answer()
    wait_for_two_way_audio({"201": secure_phone, "202": second_phone})
    second_phone.hang_up()
    secure_phone.wait_for_call_end()

    for number, peer in (tenant.did, CALLER_NUMBER), ("202", "202"):
        call = tenant.wait_for_call_to(number)
        assert {stats["party"]: stats["encrypted"] for stats in call["quality"]} == {"201": True, peer: False}
        trace = tenant.download(f"calls/{call['id']}/sip-trace").decode()
        assert "RTP/SAVP" in trace
        assert not SRTP_KEY_PATTERN.search(trace)


def test_an_extension_that_requires_srtp_makes_no_call_without_it(create_extension_tenant):
    tenant = create_extension_tenant(extensions=[build_extension("201", srtp=True), build_extension("202")])
    phone = tenant.register_phone("201", transport="tls")
    phone.start_call("202")
    assert phone.wait_for_call_end().startswith("488")
