"""The hub as an extension of Kamailio, and with a trunk to it."""

from tests.support.waiting import wait_until
from tests.system.sip import kamailio
from tests.system.sip.extension_helpers import (
    CALLER_NUMBER,
    EXTENSION_PASSWORD,
    generate_party_tone,
    wait_for_two_way_audio,
)
from tests.system.sip.tenant import get_call_outcome, get_call_route


def test_the_hub_registers_shows_its_state_and_takes_a_call(
    create_extension_tenant, start_baresip, kamailio_port
):
    pbx_account = {"host": f"127.0.0.1:{kamailio_port}", "extension": "201"}
    tenant = create_extension_tenant(
        trunks=[],
        registrations=[
            pbx_account | {"name": "Right", "username": "500", "password": kamailio.KAMAILIO_PASSWORD},
            pbx_account | {"name": "Wrong", "username": "501", "password": "a-bad-guess"},
        ],
    )
    wait_until(lambda: "Registered" in tenant.get_table_row("registrations", "Right"))
    wait_until(lambda: "refused the user or the password" in tenant.get_table_row("registrations", "Wrong"))

    phone = tenant.register_phone("201")
    caller = start_baresip(
        kamailio_port, CALLER_NUMBER, generate_party_tone(CALLER_NUMBER), auth_pass=kamailio.KAMAILIO_PASSWORD
    )

    def get_rejection_reason(number):
        caller.start_call(number)
        return caller.wait_for_call_end()

    assert get_rejection_reason("501") == "404 Not Registered"
    caller.start_call("500")
    phone.answer()
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone})
    phone.hang_up()
    caller.wait_for_call_end()
    call = tenant.wait_for_call_to("500")
    assert (call["caller"], call["trunk"]) == (CALLER_NUMBER, "Right")
    assert get_call_outcome(call) == ("answered", "extension", "callee")

    tenant.apply_config(
        registrations=[
            pbx_account | {"name": "Right", "username": "502", "password": kamailio.KAMAILIO_PASSWORD}
        ]
    )
    wait_until(lambda: "Registered" in tenant.get_table_row("registrations", "Right"))
    # The previous username is unregistered asynchronously.
    wait_until(lambda: get_rejection_reason("500") == "404 Not Registered")


def test_tcp_trunk_authenticates_in_both_directions(create_extension_tenant, start_baresip, kamailio_port):
    create_extension_tenant()  # Another tenant, whose trunk has the same source address.
    trunk = {
        "name": "carrier",
        "host": f"127.0.0.1:{kamailio_port}",
        "transport": "tcp",
        "prefixes": ["+1555"],
    }
    tenant = create_extension_tenant(
        trunks=[trunk | {"username": "tcp-trunk", "password": kamailio.KAMAILIO_PASSWORD}]
    )
    phone = tenant.register_phone("201")

    unauthorized_caller = tenant.start_caller(
        transport="tcp", auth_user="tcp-trunk", auth_pass=EXTENSION_PASSWORD
    )
    caller = tenant.start_caller(transport="tcp", auth_user="tcp-trunk", auth_pass=kamailio.KAMAILIO_PASSWORD)
    unauthorized_caller.start_call(tenant.did)
    assert unauthorized_caller.wait_for_call_end().startswith("403")
    caller.start_call(tenant.did)
    phone.answer()
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone})
    phone.hang_up()
    caller.wait_for_call_end()
    assert tenant.wait_for_call_to(tenant.did)["trunk"] == "carrier"

    external_phone = start_baresip(
        kamailio_port,
        CALLER_NUMBER,
        generate_party_tone(CALLER_NUMBER),
        auth_pass=kamailio.KAMAILIO_PASSWORD,
        regint=600,
    )
    external_phone.expect_event("REGISTER_OK", failure_type="REGISTER_FAIL")
    phone.start_call("+445550100")
    assert phone.wait_for_call_end().startswith("404")
    phone.start_call(CALLER_NUMBER)
    external_phone.answer()
    wait_for_two_way_audio({CALLER_NUMBER: external_phone, "201": phone})
    external_phone.hang_up()
    phone.wait_for_call_end()
    call = tenant.wait_for_call_to(CALLER_NUMBER)
    assert (call["direction"], get_call_route(call)) == ("outbound", [("outside", CALLER_NUMBER, True)])
    trace = tenant.download(f"calls/{call['id']}/sip-trace").decode()
    assert "SIP/2.0 407" in trace
    assert "Via: SIP/2.0/TCP" in trace
    assert "Proxy-Authorization: [hidden]" in trace
