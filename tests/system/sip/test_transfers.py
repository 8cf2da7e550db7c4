"""Hold and transfer by a call's parties. baresip 1.0 has no attended transfer, so SIPp performs it."""

import pytest

from hub.audio import g711
from tests.doubles.openai import measure_tone_seconds
from tests.support.waiting import wait_until
from tests.system.sip.extension_helpers import (
    CALLER_NUMBER,
    EXTENSION_PASSWORD,
    TONE_HERTZ,
    build_extension,
    wait_for_two_way_audio,
)
from tests.system.sip.sipp import SDP_OFFER_TEMPLATE, Sipp, build_receive_step, build_send_step
from tests.system.sip.tenant import get_call_outcome, get_call_route

REQUEST_HEAD_TEMPLATE = """
{method} {target} SIP/2.0
Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
CSeq: {cseq} {method}
Contact: <sip:desk@[local_ip]:[local_port]>
Max-Forwards: 70
"""
FROM_HEADER = "From: <sip:[service]@[local_ip]>;tag=desk"
AUTHORIZATION_HEADER = f"[authentication password={EXTENSION_PASSWORD}]"
SDP_BODY = SDP_OFFER_TEMPLATE.format(port="media_port", codec=0)
OK_RESPONSE = f"""
SIP/2.0 200 OK
[last_Via:]
[last_Record-Route:]
[last_From:]
[last_To:];tag=desk
[last_Call-ID:]
[last_CSeq:]
Contact: <sip:desk@[local_ip]:[local_port]>
Content-Length: [len]
{SDP_BODY}"""


def build_request_step(method, target, cseq, *lines, body=""):
    text = REQUEST_HEAD_TEMPLATE.format(method=method, target=target, cseq=cseq) + "\n".join(
        [*lines, "Content-Length: [len]", body]
    )
    return build_send_step(text, "" if method == "ACK" else 'retrans="500"')


def build_capture_step(message, **patterns):
    """Build a step that receives `message` and assigns each regex of `patterns` to a SIPp variable."""
    actions = (
        f'<ereg regexp="{pattern}" check_it="true" assign_to="_,{name}"/>'
        for name, pattern in patterns.items()
    )
    return f"<recv {message}><action>{''.join(actions)}</action></recv>"


def build_register_steps():
    lines = FROM_HEADER, "To: <sip:[service]@[local_ip]>", "Call-ID: [call_id]"
    return (
        build_request_step("REGISTER", "sip:[remote_ip]", 1, *lines),
        '<recv response="401" auth="true"/>',
        build_request_step("REGISTER", "sip:[remote_ip]", 2, *lines, AUTHORIZATION_HEADER),
        '<recv response="200"/>',
    )


def build_attended_transfer_steps(number):
    """Build steps that answer a call, make a consultation call to `number`, and REFER with Replaces."""
    target_uri = f"sip:{number}@[remote_ip]:[remote_port]"
    consultation_headers = FROM_HEADER, "Call-ID: second///[call_id]"
    replaces = "second%2F%2F%2F[call_id]%3Bto-tag%3D[$tag]%3Bfrom-tag%3Ddesk"
    return (
        build_capture_step(
            'request="INVITE" rrs="true"', hub="From: ([^[:cntrl:]]*)", desk="To: ([^[:cntrl:]]*)"
        ),
        build_send_step(OK_RESPONSE),
        '<recv request="ACK"/>',
        build_request_step(
            "INVITE", target_uri, 1, *consultation_headers, f"To: <{target_uri}>", body=SDP_BODY
        ),
        '<recv response="401" auth="true"/>',
        build_request_step(
            "INVITE",
            target_uri,
            2,
            *consultation_headers,
            f"To: <{target_uri}>",
            AUTHORIZATION_HEADER,
            body=SDP_BODY,
        ),
        '<recv response="100"/><recv response="180"/>',
        build_capture_step('response="200"', tag="To: [^;]*;tag=([0-9a-z]*)"),
        build_request_step("ACK", target_uri, 2, *consultation_headers, "[last_To:]"),
        build_request_step(
            "REFER",
            "[next_url]",
            3,
            "From: [$desk];tag=desk\nTo: [$hub]\nCall-ID: [call_id]",
            f"Refer-To: <{target_uri}?Replaces={replaces}>",
            "[routes]",
        ),
        build_receive_step("BYE", "200 OK"),
        '<recv response="202"/>',
        build_receive_step("NOTIFY", "200 OK"),
        build_receive_step("BYE", "200 OK"),
    )


def is_music(ulaw):
    return (
        len(ulaw) > 1600 and g711.get_peak(ulaw) > 500 and not measure_tone_seconds(TONE_HERTZ["201"], ulaw)
    )


@pytest.mark.parametrize("is_remote_and_encrypted", [False, True])
def test_extension_receives_dtmf_holds_and_blind_transfers(create_extension_tenant, is_remote_and_encrypted):
    tenant = create_extension_tenant(
        extensions=[
            build_extension("201", srtp=is_remote_and_encrypted),
            build_extension("202"),
            build_extension("203"),
        ]
    )
    transferor = (
        tenant.register_phone("201", 1, "tls", mediaenc="srtp-mand")
        if is_remote_and_encrypted
        else tenant.register_phone("201")
    )
    target_phone, caller = tenant.register_phone("202"), tenant.start_caller()
    caller.start_call(tenant.did)
    transferor.answer()
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": transferor})
    caller.send_command("sndcode", "7")
    assert transferor.expect_event("CALL_DTMF_START")["param"] == "7"

    transferor.send_command("hold")
    wait_until(lambda: "put the call on hold" in tenant.read_spooled_events())
    audio_offset = len(caller.received_audio)
    wait_until(lambda: is_music(caller.received_audio[audio_offset:][-2400:]))
    transferor.send_command("resume")
    wait_until(lambda: "took the call off hold" in tenant.read_spooled_events())
    caller.wait_for_tone(TONE_HERTZ["201"], 0.3)

    transferor.send_command("transfer", "202")
    transferor.wait_for_call_end()
    assert target_phone.answer().startswith(f"sip:{CALLER_NUMBER}@")
    wait_for_two_way_audio({CALLER_NUMBER: caller, "202": target_phone})
    caller.send_command("transfer", "203")  # Only the tenant's extensions may transfer.
    assert "603" in caller.wait_for_event("TRANSFER_FAILED")["param"]
    target_phone.wait_for_call_end()  # baresip hangs up when a transfer fails.

    call = tenant.wait_for_call_to(tenant.did)
    assert get_call_route(call) == [("extension", "201", True), ("extension", "202", True)]
    assert (call["transferred_to"], *get_call_outcome(call)) == ("202", "answered", "extension", "caller")


@pytest.mark.parametrize("node", [0, 1])
def test_attended_transfer_bridges_caller_and_target(create_extension_tenant, tmp_path, node):
    tenant = create_extension_tenant()
    transferor, user = Sipp(tmp_path, tenant.hub.sip_port + node), f"{tenant.slug}-201"
    transferor.run_scenario(user, *build_register_steps(), options=["-au", user])
    target_phone, caller = tenant.register_phone("202"), tenant.start_caller()
    with transferor.start_scenario(user, *build_attended_transfer_steps("202"), options=["-au", user]):
        caller.dial(tenant.did)
        assert target_phone.answer().startswith("sip:201@")
    wait_for_two_way_audio({CALLER_NUMBER: caller, "202": target_phone})
    target_phone.hang_up()
    caller.wait_for_call_end()

    call = tenant.wait_for_call_to(tenant.did)
    assert get_call_route(call) == [("extension", "201", True), ("extension", "202", True)]
    assert (call["transferred_to"], call["disconnected_by"]) == ("202", "callee")
