"""A SIP leg's audio and DTMF during hold, re-INVITEs and RTP inactivity."""

import pytest

from hub.audio.g711 import ALAW_TO_ULAW, SILENCE, ULAW_TO_ALAW
from tests.support.fake_pbx import build_dtmf_event, build_sdp, list_kinds
from tests.support.sip_harness import AGENT_FRAME, CALLER_FRAME, SipHarness


def assert_audio_both_ways(sip_harness, phone):
    sip_harness.run(0.2, phone)
    sip_harness.party.received_frames.clear()
    sip_harness.run(1, phone)
    assert [packet[12:] for packet in phone.received_packets] == [AGENT_FRAME] * 50
    assert sip_harness.party.received_frames == [CALLER_FRAME] * 50


def test_a_call_has_audio_both_ways_until_the_caller_hangs_up(sip_harness):
    sip_harness.connect_call()
    assert (sip_harness.party.leg.caller, sip_harness.party.leg.callee) == ("+15550100123", "700")
    assert_audio_both_ways(sip_harness, sip_harness.phone)
    sip_harness.send_sip(sip_harness.dialog.build_request("BYE"))
    sip_harness.run(1)
    assert (sip_harness.party.hangup_cause, sip_harness.phone.received_packets) == (("caller", ""), [])


@pytest.mark.parametrize(
    ("hold_sdp", "expected_direction", "sends_music"),
    [
        ({"attributes": "a=sendonly"}, "a=recvonly", True),
        ({"attributes": "a=inactive"}, "a=inactive", False),
        ({"host": "0.0.0.0"}, "a=recvonly", True),
    ],
)
def test_a_minute_on_hold_is_silent_and_the_call_resumes(
    sip_harness, hold_sdp, expected_direction, sends_music
):
    ok = sip_harness.connect_call()
    hold_response = sip_harness.send_reinvite(build_sdp(sip_harness.phone.port, **hold_sdp))
    assert (hold_response.body.split()[-1], hold_response.sdp_version) == (
        expected_direction,
        ok.sdp_version + 1,
    )
    senders = [sip_harness.phone] if sends_music else []
    sip_harness.run(65, *senders)
    assert (
        set(sip_harness.party.received_frames),
        sip_harness.phone.received_packets,
        sip_harness.requests,
    ) == (
        {SILENCE},
        [],
        [],
    )
    resume_response = sip_harness.send_reinvite(build_sdp(sip_harness.phone.port))
    assert (resume_response.body.split()[-1], resume_response.sdp_version) == (
        "a=sendrecv",
        ok.sdp_version + 2,
    )
    assert sip_harness.party.hold_changes == [True, False]
    assert_audio_both_ways(sip_harness, sip_harness.phone)


def test_audio_moves_to_a_new_port_and_codec_though_the_old_sender_goes_on(sip_harness):
    sip_harness.connect_call()
    old_phone = sip_harness.phone
    new_phone = sip_harness.create_phone()
    sip_harness.run(1, old_phone)
    sip_harness.send_reinvite(build_sdp(new_phone.port, formats="8 101"))
    sip_harness.run(1, old_phone)
    assert old_phone.received_packets == []
    assert [(packet[1], packet[12:]) for packet in new_phone.received_packets] == [
        (8, AGENT_FRAME.translate(ULAW_TO_ALAW))
    ] * 50
    sip_harness.run(1, new_phone, payload=b"\x31" * 160, payload_type=8)
    assert sip_harness.party.received_frames[-40:] == [(b"\x31" * 160).translate(ALAW_TO_ULAW)] * 40
    assert len(sip_harness.parties) == 1


def test_a_re_invite_with_no_usable_codec_is_refused_and_the_call_goes_on(sip_harness):
    sip_harness.connect_call()
    assert sip_harness.send_reinvite(build_sdp(sip_harness.create_phone().port, formats="18")).kind == 488
    assert_audio_both_ways(sip_harness, sip_harness.phone)


def test_a_late_offer_is_answered_in_the_ack_and_audio_waits_for_that(sip_harness):
    ok = sip_harness.answer_invite("")
    assert "RTP/AVP 0 8 101\r\n" in ok.body
    assert "a=rtpmap:101 telephone-event/8000" in ok.body
    sip_harness.run(0.2, sip_harness.phone)
    assert (sip_harness.phone.received_packets, sip_harness.party.received_frames) == ([], [])
    sip_harness.send_sip(sip_harness.dialog.build_ack(ok, build_sdp(sip_harness.phone.port, formats="0 101")))
    assert_audio_both_ways(sip_harness, sip_harness.phone)


def test_a_re_invite_without_an_offer_can_resume_and_move_a_held_call(sip_harness):
    sip_harness.connect_call()
    sip_harness.send_reinvite(build_sdp(sip_harness.phone.port, attributes="a=inactive"))
    new_phone = sip_harness.create_phone()
    offer = sip_harness.send_reinvite("", answer=build_sdp(new_phone.port)).body
    assert "a=sendrecv" in offer
    assert "telephone-event" in offer
    assert_audio_both_ways(sip_harness, new_phone)


def test_rtp_latches_to_the_source_and_ignores_stray_packets(sip_harness):
    sip_harness.connect_call()
    nat_phone = sip_harness.create_phone()
    stray_phone = sip_harness.create_phone()
    assert_audio_both_ways(sip_harness, nat_phone)
    sip_harness.run(2, nat_phone, stray_phone)
    assert (
        len(nat_phone.received_packets),
        stray_phone.received_packets,
        sip_harness.phone.received_packets,
    ) == (100, [], [])


def test_the_advertised_address_is_in_every_answer():
    with SipHarness(advertised_host="192.0.2.9") as sip_harness:
        for ok in (
            sip_harness.connect_call(),
            sip_harness.send_reinvite(build_sdp(sip_harness.phone.port, attributes="a=sendonly")),
        ):
            assert ok["Contact"] == f"<sip:700@192.0.2.9:{sip_harness.address.port}>"
            assert "c=IN IP4 192.0.2.9\r\n" in ok.body


def test_silence_suppression_keeps_the_call_and_both_frame_rates(sip_harness):
    sip_harness.connect_call()
    sip_harness.run(1, sip_harness.phone)
    sip_harness.phone.send_rtp(sip_harness.hub_port, b"\x40", payload_type=13)
    sip_harness.party.received_frames.clear()
    sip_harness.run(35)
    assert len(sip_harness.phone.received_packets) == 35 * 50
    assert abs(len(sip_harness.party.received_frames) - 35 * 50) <= 1
    assert set(sip_harness.party.received_frames[4:]) == {SILENCE}
    assert (sip_harness.party.hangup_cause, sip_harness.requests) == (None, [])


@pytest.mark.parametrize(("probe_status", "seconds"), [(481, 30), (None, 62), (200, 300)])
def test_media_timeout_is_shorter_if_the_options_probe_fails(sip_harness, probe_status, seconds):
    sip_harness.connect_call()
    sip_harness.probe_status = probe_status
    sip_harness.run(seconds - 1)
    assert sip_harness.party.hangup_cause is None
    sip_harness.run(2)
    assert sip_harness.party.hangup_cause[0] == "system"
    assert "BYE" in list_kinds(sip_harness.requests)


def test_dtmf_with_no_marker_long_duration_or_repeated_end_counts_once(sip_harness):
    sip_harness.connect_call()
    for index, (digit, packet_count) in enumerate([("1", 85), ("1", 5), ("2", 5), ("#", 5)]):
        events = [build_dtmf_event(digit, 160 * count) for count in range(1, packet_count)]
        for event in events + [build_dtmf_event(digit, 160 * packet_count, end=True)] * 3:
            sip_harness.run(
                0.02, sip_harness.phone, payload=event, timestamp=index * 20_000, payload_type=101
            )
    assert sip_harness.party.digits == "112#"
    assert set(sip_harness.party.received_frames) == {SILENCE}


def test_dtmf_in_info_reaches_the_party(sip_harness):
    sip_harness.connect_call()
    for digit in "112#":
        sip_harness.send_sip(sip_harness.dialog.build_dtmf_info(digit))
    assert sip_harness.party.digits == "112#"
