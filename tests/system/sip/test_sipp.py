"""Calls from SIPp."""

import pytest

from tests.doubles.openai import (
    SPEECH_HERTZ,
    ScriptedReply,
    generate_silence,
    generate_tone,
    measure_tone_seconds,
)
from tests.system.sip.agent_helpers import CASCADE_ENGINE, AgentTenant
from tests.system.sip.sipp import SDP_OFFER_TEMPLATE, Sipp, build_receive_step, build_send_step

REQUEST_TEMPLATE = """
{method} {target} SIP/2.0
Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
From: <sip:+15550100123@[local_ip]:[local_port]>;tag=[pid]
To: <sip:[service]@[remote_ip]:[remote_port]>[peer_tag_param]
Call-ID: [call_id]
CSeq: {cseq} {method}
Contact: <sip:sipp@[local_ip]:[local_port]>
Max-Forwards: 70
Content-Length: [len]
{rest}
"""
NOTIFY_TEMPLATE = """Event: refer
Subscription-State: terminated;reason=noresource
Content-Type: message/sipfrag

SIP/2.0 {status}
"""


def build_transaction_steps(method, cseq, rest=""):
    target = "sip:[service]@[remote_ip]:[remote_port]" if method == "INVITE" else "[next_url]"
    text = REQUEST_TEMPLATE.format(method=method, target=target, cseq=cseq, rest=rest)
    if method == "ACK":
        return build_send_step(text)
    progress = '<recv response="100"/><recv response="180"/>' if method == "INVITE" else ""
    return build_send_step(text, 'retrans="500"') + progress + '<recv response="200" rrs="true"/>'


@pytest.fixture
def sipp(hub, tmp_path):
    return Sipp(tmp_path, hub.sip_port)


def test_agent_audio_is_echoed_by_sipp_in_alaw(sipp, hub, openai):
    tenant = AgentTenant(hub, openai, introduction="Hello.", **CASCADE_ENGINE)
    openai.queue_replies(
        ScriptedReply("These fifty characters take one second to read out.", {"end_call": {}})
    )
    sipp.run_scenario(
        tenant.number,
        build_transaction_steps("INVITE", 1, SDP_OFFER_TEMPLATE.format(port="media_port", codec=8)),
        build_transaction_steps("ACK", 1),
        build_receive_step("BYE", "200 OK"),
        options=["-rtp_echo"],
    )
    call = tenant.wait_for_agent_call()
    assert (call["caller"], call["trunk"], call["disconnected_by"]) == ("+15550100123", "pbx", "agent")
    caller_audio, agent_audio = tenant.download_recording(call)
    assert measure_tone_seconds(SPEECH_HERTZ, agent_audio) >= 0.9
    assert measure_tone_seconds(SPEECH_HERTZ, caller_audio) >= 0.5


def test_refer_succeeds_on_second_attempt(sipp, hub, openai, tmp_path):
    tenant = AgentTenant(hub, openai, sales="201")
    openai.queue_transcripts("Sales, please.")
    openai.queue_replies(
        ScriptedReply("One moment.", {"to_sales": {}}), ScriptedReply("I will try again.", {"to_sales": {}})
    )
    (tmp_path / "caller.ulaw").write_bytes(
        generate_silence(0.3) + generate_tone(300, 1) + generate_silence(30)
    )
    sipp.run_scenario(
        tenant.number,
        build_transaction_steps("INVITE", 1, SDP_OFFER_TEMPLATE.format(port="rtpstream_audio_port", codec=0)),
        build_transaction_steps("ACK", 1),
        '<nop><action><exec rtp_stream="caller.ulaw,1,0"/></action></nop>',
        build_receive_step("REFER", "202 Accepted"),
        build_transaction_steps("NOTIFY", 2, NOTIFY_TEMPLATE.format(status="486 Busy Here")),
        build_receive_step("REFER", "202 Accepted"),
        build_transaction_steps("NOTIFY", 3, NOTIFY_TEMPLATE.format(status="200 OK")),
        build_receive_step("BYE", "200 OK"),
    )
    assert measure_tone_seconds(300, bytes(openai.sessions[0].audio)) >= 0.8
    assert "486" in openai.sessions[0].items[0]["output"]
    call = tenant.wait_for_agent_call()
    assert (call["transferred_to"], call["disconnected_by"]) == (tenant.sales_number, "transfer")
    assert call["transcript"] == [
        ("caller", "Sales, please."),
        ("agent", "One moment."),
        ("agent", "I will try again."),
    ]
