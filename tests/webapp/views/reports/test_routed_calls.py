"""Calls routed to extensions and queues, in the CDR and the API."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.cdr.events import CallEndedEvent, NoteEvent, SipMessageEvent
from hub.db.tables import CallRow
from hub.services.calls import sip_ladder
from tests.support.api_client import CALLS_API_PATH, get_item_ids
from tests.support.environment import get_stored_file_path
from tests.support.factories import routed_calls, sample_data
from webapp.views.reports import network_quality


@pytest.fixture
def queued_call_id(app):
    return sample_data.create_call(
        "acme",
        routed_calls.QUEUED_CALL_EVENTS,
        service_plan="Gold",
        rating_extension="900",
        diverted_from="555",
    )


@pytest.fixture
def direct_call_id(app):
    return sample_data.create_call(
        "acme",
        routed_calls.DIRECT_CALL_EVENTS,
        "202",
        recorded_seconds=0,
        callee="201",
        direction="internal",
        extension="202",
    )


def test_the_list_says_who_answered_and_is_filtered_by_direction_and_extension(
    tenant_admin_client, queued_call_id, direct_call_id
):
    routed_calls.create_voicemail("acme", "203")
    sample_data.create_call("other", routed_calls.DIRECT_CALL_EVENTS, direction="internal", extension="202")

    def get_rows(query):
        return [
            row[20:] for row in tenant_admin_client.get_page(f"/t/acme/calls?{query}").get_texts("tbody tr")
        ]

    assert get_rows("direction=internal") == ["Internal 202 201 Ann (201) 0:09 Answered Caller"]
    assert get_rows("extension=202") == get_rows("direction=internal")
    assert get_rows("extension=201&direction=inbound") == [
        "Inbound +15550100123 700 Reception → Ann (201) 0:30 Answered Callee"
    ]
    assert get_rows("extension=203") == ["Inbound +15550100123 203 0:08 Missed: voicemail Caller"]
    assert get_rows("extension=20") == []


def test_the_route_has_each_leg_with_its_times(tenant_admin_client, queued_call_id):
    assert tenant_admin_client.get_page(f"/t/acme/calls/{queued_call_id}?tab=route").get_texts(
        ".route li"
    ) == [
        "0:00 Main menu Call flow · for 0:04 Pressed 1 at 0:03",
        "0:04 Reception AI voice agent · for 0:06 Answered",
        "0:10 Support Queue · for 0:08 202 did not answer. at 0:16",
        "0:18 Ann (201) Extension · for 0:12 Answered",
        "0:30 End Answered (queue) · ended by callee",
    ]


def test_agent_log_opens_when_the_agent_is_not_the_first_leg(tenant_admin_client, queued_call_id):
    path = f"/t/acme/calls/{queued_call_id}"
    assert tenant_admin_client.get_page(path).get_texts(".utterance p") == [
        "A person, please.",
        "One moment.",
    ]
    assert {
        "Agent Reception",
        "Transferred to another agent No",
        "Service plan Gold",
        "Call rating extension 900",
        "Diverted from 555",
    } <= set(tenant_admin_client.get_page(f"{path}?tab=info").get_texts(".property-list > div"))
    assert [
        tenant_admin_client.get_page(path + suffix).status for suffix in ("?leg=0", "/legs/0/events")
    ] == [
        404,
        404,
    ]


def test_call_without_an_agent_has_no_agent_tabs(tenant_admin_client, direct_call_id):
    page = tenant_admin_client.get_page(f"/t/acme/calls/{direct_call_id}?tab=transcript")
    assert page.get_text("h1") == "Call Log"
    assert page.get_texts(".call-nav a") == ["Route", "Info"]
    assert not page.select("audio, button.seek")


def test_call_without_legs_shows_the_error(tenant_admin_client):
    ended_event = CallEndedEvent(outcome="failed", outcome_detail="hub_failed", disconnected_by="system")
    call_id = sample_data.create_call(
        "acme", [NoteEvent(text="No port was free.", problem=True), ended_event]
    )
    assert tenant_admin_client.get_page(f"/t/acme/calls/{call_id}").get_texts(".route .text-danger") == [
        "No port was free."
    ]


def test_marks_fit_a_recording_that_ends_before_the_call(tenant_admin_client):
    page = tenant_admin_client.get_page(
        f"/t/acme/calls/{sample_data.create_call('acme', recorded_seconds=10.5)}"
    )
    assert [circle["cx"] for circle in page.select(".mark circle")] == ["95.24%"]
    assert "Recorded until 0:10" in page.get_text(".legend")


def test_network_tab_explains_each_partys_metrics(tenant_admin_client, queued_call_id):
    phone_quality, caller_quality = tenant_admin_client.get_page(
        f"/t/acme/calls/{queued_call_id}?tab=network"
    ).get_texts(".party")
    assert phone_quality.startswith("201 Good The network carried the audio well. Estimated MOS 4.4")
    assert "Jitter 2.0 ms to the hub, 1.0 ms from it Round trip 24 ms Audio PCMU, encrypted" in phone_quality
    assert caller_quality.startswith(
        "+15550100123 Poor Some of what they said was lost on the way. Audio arrived unevenly"
    )
    assert "Round trip Not reported" in caller_quality


def test_party_that_sent_no_packets_is_rated_no_audio():
    assert (
        network_quality.rate_quality(routed_calls.build_quality_event("201", packets=0)).label == "No audio"
    )


def test_sip_ladder_is_chronological_with_each_dialog_on_its_side(tenant_admin_client, queued_call_id):
    page = tenant_admin_client.get_page(f"/t/acme/calls/{queued_call_id}?tab=sip")
    assert list(
        zip(page.get_texts(".arrow"), (row["class"][1:] for row in page.select(".ladder-row")), strict=True)
    ) == [
        ("INVITE", ["caller-side", "rightward"]),
        ("200 OK INVITE", ["caller-side", "leftward"]),
        ("INVITE", ["callee-side", "rightward"]),
        ("200 OK INVITE", ["callee-side", "leftward"]),
        ("BYE", ["callee-side", "leftward"]),
    ]
    assert "From: <b>Ann</b>" in page.get_text(".ladder-row pre")
    text = tenant_admin_client.client.get(page.select(".call-nav [download]")[0]["href"]).text
    assert text.startswith(
        f"--- 2026-06-01T12:00:00.000+00:00 received from {routed_calls.PBX_PEER}\n"
        "INVITE sip:700@hub SIP/2.0\nCall-ID"
    )
    assert "From: <b>Ann</b>" in text


@given(st.lists(st.text() | st.sampled_from(["SIP/2.0", "\r\n", "CSeq:", "i:", " "])))
def test_any_message_text_yields_one_ladder_row(fragments):
    message = SipMessageEvent(time=sample_data.NOON, direction="sent", peer="", text="".join(fragments))
    (ladder_row,) = sip_ladder.iter_ladder_rows([message])
    assert "\n" not in ladder_row.title


def test_removed_sip_trace_is_reported(tenant_admin_client, session, queued_call_id):
    get_stored_file_path(session.get(CallRow, queued_call_id).sip_trace).unlink()
    assert (
        "has been removed"
        in tenant_admin_client.get_page(f"/t/acme/calls/{queued_call_id}?tab=sip").get_text()
    )
    assert tenant_admin_client.get_page(f"/t/acme/calls/{queued_call_id}/sip-trace").status == 404


def test_the_api_gives_the_route_the_quality_and_the_trace(api, queued_call_id):
    call = api.get(f"{CALLS_API_PATH}/{queued_call_id}").json
    assert call["agents"] == ["reception"]
    assert call["service_plan"] == "Gold"
    assert call["voicemail"] is None
    assert call["legs"][2:] == [
        {"kind": "queue", "key": "Support", "name": "Support", "start": 10, "seconds": 8, "answered": False},
        {"kind": "extension", "key": "201", "name": "Ann", "start": 18, "seconds": 12, "answered": True},
    ]
    assert [(report["party"], report["mos"]) for report in call["quality"]] == [
        ("201", 4.4),
        ("+15550100123", 3.1),
    ]
    assert api.get(call["sip_trace"]).text.count("--- ") == 5


def test_extension_calls_are_paginated_in_order(any_database, api):
    times = [sample_data.NOON - timedelta(minutes=minutes) for minutes in range(3)]
    call_ids = [
        sample_data.create_call(
            "acme", routed_calls.DIRECT_CALL_EVENTS, started_at=started_at, recorded_seconds=0
        )
        for started_at in times
    ]
    sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS)
    first_response = api.get(f"{CALLS_API_PATH}?extension=201&limit=2&until=2026-06-01")
    assert get_item_ids(first_response) + get_item_ids(api.get(first_response.json["next"])) == call_ids
