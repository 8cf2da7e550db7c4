"""Transcription of calls that an SBC forks to the hub with SIPREC."""

import re
from base64 import b64encode

import pytest
from pylibsrtp import Policy, Session

from hub.cdr.events import LegAnsweredEvent, MediaQualityEvent
from tests.support.fake_sbc import (
    FakeSbc,
    RtpSender,
    build_disassociation,
    build_metadata,
    build_participant,
    build_stream_association,
)
from tests.support.fake_transcription import say_text
from tests.support.passive_calls import (
    CALLER_NUMBER,
    DEFAULT_SIPREC_METADATA,
    DID_NUMBER,
    SUPPORT_QUEUE,
    configure_passive_transcription,
    get_sentences_with_parties,
)
from tests.support.transcribed_calls import finish_call, get_live_call

pytestmark = pytest.mark.usefixtures("stt_service", "receiver")


def say_on_each_stream(sbc):
    for label, sender in sbc.senders.items():
        say_text(sender, f"Stream {label}.")


def test_a_session_is_one_call_with_its_real_parties_and_gets_no_rtp(routing_harness, receiver):
    configure_passive_transcription(routing_harness)
    free_port_count = len(routing_harness.node.port_pool.free_ports)
    sbc = FakeSbc(routing_harness).start_session(DEFAULT_SIPREC_METADATA)
    assert re.findall(r"a=(recvonly|label:\d)", sbc.final_response.body) == [
        "recvonly",
        "label:1",
        "recvonly",
        "label:2",
    ]
    assert sbc.final_response["Contact"].endswith(">;+sip.srs")
    say_on_each_stream(sbc)
    record, parties = finish_call(routing_harness, sbc), f"{CALLER_NUMBER} 201 201"
    assert get_sentences_with_parties(receiver) == [
        ("caller", "Stream 1.", parties),
        ("callee", "Stream 2.", parties),
    ]
    assert (record.started.caller, record.started.callee, record.started.trunk) == (
        CALLER_NUMBER,
        "201",
        "pbx",
    )
    assert (record.legs, record.result) == (["extension 201"], ("answered", "extension"))
    assert [event.party for event in record.get_events(MediaQualityEvent)] == [CALLER_NUMBER, "201"]
    assert [sender.received_packets for sender in sbc.senders.values()] == [[], []]
    assert (record.read_audio("caller"), len(routing_harness.node.port_pool.free_ports)) == (
        b"",
        free_port_count,
    )


def test_a_single_stream_is_transcribed_as_mixed_even_after_a_second_is_added(routing_harness, receiver):
    configure_passive_transcription(routing_harness)
    sbc = FakeSbc(routing_harness, [1]).start_session(
        build_metadata(build_participant(CALLER_NUMBER, 1), build_participant("201", 1))
    )
    say_on_each_stream(sbc)
    sbc.senders[2] = RtpSender(routing_harness.pbx)
    sbc.start_session(DEFAULT_SIPREC_METADATA)
    say_text(sbc.senders[2], "Second.")
    assert receiver.sentences == [("mixed", "Stream 1."), ("mixed", "Second.")]


def test_speakers_follow_the_stream_associations_in_any_xml_layout(routing_harness, receiver):
    configure_passive_transcription(routing_harness)
    xml = f"""
    <rs:recording xmlns:rs="urn:ietf:params:xml:ns:recording:1"><rs:datamode>complete</rs:datamode>
      <rs:participant participant_id="a"><rs:nameID aor="tel:{CALLER_NUMBER}"/>
        <v:x xmlns:v="v">1</v:x></rs:participant>
      <rs:participant participant_id="b"><rs:nameID aor="sip:201@pbx"/><undeclared:y/></rs:participant>
      <rs:stream stream_id="x"><rs:label>10</rs:label></rs:stream>
      <rs:stream stream_id="y"><rs:label> 20 </rs:label></rs:stream>
      <rs:participantstreamassoc participant_id="b">
        <rs:send>y</rs:send><rs:recv>x</rs:recv></rs:participantstreamassoc>
      <rs:participantstreamassoc participant_id="a">
        <rs:recv>y</rs:recv><rs:send>x</rs:send></rs:participantstreamassoc>
    </rs:recording>"""
    say_on_each_stream(FakeSbc(routing_harness, [20, 10]).start_session(xml, kind="application/rs-metadata"))
    assert receiver.sentences == [("callee", "Stream 20."), ("caller", "Stream 10.")]


def test_invalid_xml_logs_a_warning_and_the_call_is_transcribed(routing_harness, receiver):
    configure_passive_transcription(routing_harness, trunk={"live_transcription": "assist"})
    sbc = FakeSbc(routing_harness).start_session(DEFAULT_SIPREC_METADATA[:-30])
    say_on_each_stream(sbc)
    assert receiver.sentences == [("caller", "Stream 1."), ("callee", "Stream 2.")]
    assert [
        event
        for event in finish_call(routing_harness, sbc).events
        if getattr(event, "problem", 0) and "not XML" in event.text
    ]


@pytest.mark.parametrize(
    ("first", "second", "swap", "headers", "expected"),
    [
        ("201", CALLER_NUMBER, False, {}, ("callee", f"{CALLER_NUMBER} 201 201")),
        (
            "201",
            CALLER_NUMBER,
            False,
            {"From": "<sip:201@pbx>;tag=sbc"},
            ("caller", f"201 201 {CALLER_NUMBER}"),
        ),
        ("111", "222", False, {}, ("caller", "111  222")),
        ("111", "222", True, {}, ("callee", "222  111")),
        (CALLER_NUMBER, "201", True, {}, ("callee", f"{CALLER_NUMBER} 201 201")),
        (CALLER_NUMBER, "201", False, {"Privacy": "id"}, ("caller", "anonymous 201 201")),
        (CALLER_NUMBER, DID_NUMBER, False, {}, ("caller", f"{CALLER_NUMBER} 600 {DID_NUMBER}")),
        (CALLER_NUMBER, "+15550100202", False, {}, ("caller", f"{CALLER_NUMBER} 202 202")),
    ],
)
def test_caller_and_callee_roles_are_resolved(
    routing_harness, receiver, first, second, swap, headers, expected
):
    dids = [{"number": DID_NUMBER, "queue": "Support"}, {"number": "+15550100202", "extension": "202"}]
    configure_passive_transcription(
        routing_harness,
        trunk={"live_transcription": "assist", "swap_speakers": swap},
        queues=[SUPPORT_QUEUE],
        dids=dids,
    )
    say_text(
        FakeSbc(routing_harness)
        .start_session(build_metadata(build_participant(first, 1), build_participant(second, 2)), **headers)
        .senders[1],
        "Hello.",
    )
    assert [(speaker, parties) for speaker, _, parties in get_sentences_with_parties(receiver)] == [expected]


def test_a_number_that_the_metadata_marks_private_is_never_exposed(routing_harness, receiver):
    configure_passive_transcription(routing_harness)
    sbc = FakeSbc(routing_harness).start_session(
        build_metadata(build_participant(CALLER_NUMBER, 1, "anonymous.invalid"), build_participant("201", 2))
    )
    say_on_each_stream(sbc)
    assert (len(receiver.sentences), finish_call(routing_harness, sbc).started.caller) == (2, "anonymous")
    assert CALLER_NUMBER not in str(receiver.messages)


def test_a_queue_an_answer_two_kinds_of_hold_and_a_transfer(routing_harness, receiver):
    configure_passive_transcription(
        routing_harness,
        queues=[SUPPORT_QUEUE | {"record": True}],
        desk={"live_transcription": "assist", "record": True},
    )
    sbc = FakeSbc(routing_harness).start_session(
        build_metadata(build_participant(CALLER_NUMBER, 1), build_participant("600", 2))
    )
    caller, callee = sbc.senders.values()
    say_text(callee, "Music.")
    assert receiver.sockets == []
    sbc.update_metadata(build_disassociation("600"), build_participant("201", 2))
    say_text(callee, "Hello.")
    sbc.send_request("INVITE", sbc.build_offer(inactive=[2]))
    say_text(caller, "Secret.")
    assert get_live_call(routing_harness).held
    sbc.send_request("INVITE", sbc.build_offer())
    assert not get_live_call(routing_harness).held
    sbc.update_metadata(build_stream_association("201", None))
    say_text(caller, "Hidden.")
    sbc.update_metadata(build_participant(CALLER_NUMBER, 1), build_participant("203", 2), mode="complete")
    say_text(caller, "Again.")
    record = finish_call(routing_harness, sbc)
    assert get_sentences_with_parties(receiver) == [
        ("callee", "Hello.", f"{CALLER_NUMBER} 600 201"),
        ("caller", "Again.", f"{CALLER_NUMBER} 203 203"),
    ]
    assert record.legs == ["queue Support", "extension 201", "extension 203"]
    assert (len(record.get_events(LegAnsweredEvent)), record.ended.transferred_to) == (2, "203")
    left, right = record.read_audio("caller"), record.read_audio("agent")
    assert list(map(routing_harness.provider.speech.transcribe, (left, right))) == ["Again.", "Hello."]
    assert len(left) / 8000 == pytest.approx(record.ended.at, abs=0.1) == len(right) / 8000


def test_srtp_has_a_key_for_each_stream_and_a_trunk_may_require_it(routing_harness, receiver):
    configure_passive_transcription(routing_harness, trunk={"srtp": True})
    assert FakeSbc(routing_harness).start_session(DEFAULT_SIPREC_METADATA).final_response.kind == 488
    sbc = FakeSbc(routing_harness)
    sdp = sbc.build_offer().replace("AVP", "SAVP")
    for label, sender in sbc.senders.items():
        key = bytes([label]) * 30
        sender.protect_packet = Session(Policy(key=key, ssrc_type=Policy.SSRC_ANY_OUTBOUND)).protect
        crypto = f"a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:{b64encode(key).decode()}"
        sdp = sdp.replace(f"a=label:{label}", f"a=label:{label}\r\n{crypto}")
    say_on_each_stream(sbc.start_session(DEFAULT_SIPREC_METADATA, sdp))
    assert len(set(re.findall("inline:(.*)", sbc.final_response.body))) == 2
    assert receiver.sentences == [("caller", "Stream 1."), ("callee", "Stream 2.")]


@pytest.mark.parametrize(
    ("caller", "desk", "reason"),
    [
        (CALLER_NUMBER, {}, "neither transcribed nor recorded"),
        ("202", {"live_transcription": "assist"}, "Internal"),
    ],
)
def test_a_session_that_is_neither_recorded_nor_transcribed_is_rejected_with_a_reason(
    routing_harness, caller, desk, reason
):
    configure_passive_transcription(routing_harness, desk=desk, transcribe_internal_calls=False)
    free_port_count = len(routing_harness.node.port_pool.free_ports)
    assert (
        FakeSbc(routing_harness)
        .start_session(build_metadata(build_participant(caller, 1), build_participant("201", 2)))
        .final_response.kind
        == 403
    )
    [rejection] = routing_harness.node.rejection_log.drain_rejections()
    assert (
        reason in rejection.reason,
        rejection.tenant,
        len(routing_harness.node.port_pool.free_ports),
    ) == (True, "acme", free_port_count)


def test_tenants_at_one_address_are_identified_by_the_callee_and_never_the_caller(routing_harness):
    for tenant, did in ("acme", DID_NUMBER), ("other", "+15550100700"):
        configure_passive_transcription(
            routing_harness, tenant=tenant, dids=[{"number": did, "extension": "201"}]
        )
    parties = build_metadata(build_participant(DID_NUMBER, 1), build_participant("+15550100700", 2))
    # Ambiguous: either participant may be the caller.
    assert FakeSbc(routing_harness).start_session(parties).final_response.kind == 404
    sbc = FakeSbc(routing_harness).start_session(parties, From=f"<sip:{DID_NUMBER}@192.0.2.1>;tag=sbc")
    assert finish_call(routing_harness, sbc).started.tenant == "other"
    assert (
        FakeSbc(routing_harness)
        .start_session(build_metadata(build_participant(DID_NUMBER, 1), build_participant("999", 2)))
        .final_response.kind
        == 404
    )
