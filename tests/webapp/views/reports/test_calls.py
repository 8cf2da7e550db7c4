"""Reports → CDR, and the call log."""

import json

import pytest

from hub.db.tables import CallRow
from tests.support.environment import get_stored_file_path
from tests.support.factories import sample_data
from tests.support.ports import allocate_port


@pytest.fixture
def call_path(app):
    return f"/t/acme/calls/{sample_data.create_call('acme')}"


def test_the_list_shows_the_tenants_calls_and_can_be_searched(tenant_admin_client, call_path):
    sample_data.create_call("other")
    sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS, caller="<b>anonymous")
    assert (
        len(tenant_admin_client.get_page("/t/acme/calls?number=&outcome=&since=&until=").select("tbody tr"))
        == 2
    )
    assert tenant_admin_client.get_page("/t/acme/calls?number=555 010").get_texts("tbody tr") == [
        "2026-06-01 13:00:00 Inbound +15550100123 700 Reception → Sales 0:20 Transferred to 201 Transfer"
    ]
    assert "<b>anonymous 700 0:00 Provider failed" in tenant_admin_client.get_page(
        "/t/acme/calls?outcome=failed"
    ).get_text("tbody")
    assert "No calls match" in tenant_admin_client.get_page("/t/acme/calls?number=%25").get_text()


def test_storage_outage_returns_503_for_the_recording_but_the_call_opens(
    tenant_admin_client, api, call_path, set_env, monkeypatch
):
    set_env(AIHUB_STORAGE_URL=f"http://hub:secret@127.0.0.1:{allocate_port()}/bucket")
    monkeypatch.setattr("hub.storage.s3._CLIENT_CONFIG.retries", {"total_max_attempts": 1})
    assert tenant_admin_client.get_page(call_path).get_texts(".utterance p")
    response = api.get(call_path.replace("/t/", "/api/v1/tenants/") + "/recording")
    assert response.status_code == 503
    assert "storage" in response.json["error"]["message"]


def test_transcript_shows_the_selected_agent_leg(tenant_admin_client, call_path):
    page = tenant_admin_client.get_page(call_path)
    assert page.get_texts(".utterance p") == [
        "Hello, how can I help?",
        sample_data.ARABIC_TEXT,
        "Type your order",
    ]
    assert "replied in 0.8 s Interrupted" in page.get_text()
    assert page.get_texts(".tool pre") == ['{ "query": "order" }', "<b>none</b>"]
    assert page.get_texts("[name=leg] option") == ["1. Reception", "2. Sales"]
    assert tenant_admin_client.get_page(f"{call_path}?leg=1").get_texts(".utterance p") == ["Sales here."]


def test_waveform_marks_dtmf_tools_and_latency_at_their_offsets(tenant_admin_client, call_path):
    page = tenant_admin_client.get_page(call_path)
    assert page.get_texts(".mark title") == [
        "0:06 Reply after 0.8 s",
        "0:10 Key 7",
        "0:11 Tool search_knowledge",
    ]
    assert [circle["cx"] for circle in page.select(".mark circle")] == ["50.0%", "55.0%"]
    assert [(rect["x"], rect["width"]) for rect in page.select(".delay rect")] == [("30.0%", "4.0%")]
    caller_waveform, agent_waveform = (svg_path["d"] for svg_path in page.select(".waveform path"))
    assert caller_waveform != agent_waveform


def test_info_tab_shows_the_provider_and_transfers(tenant_admin_client, call_path):
    first_leg_facts, second_leg_facts = (
        tenant_admin_client.get_page(f"{call_path}?tab=info&leg={leg}").get_texts(".property-list > div")
        for leg in (0, 1)
    )
    assert {
        "AI provider Main",
        "Transferred to another agent Yes, to Sales",
        "Call transferred Yes, to 201",
    } <= set(first_leg_facts)
    assert "Transferred to another agent No" in second_leg_facts


def test_vendor_events_are_paginated_with_their_ids(tenant_admin_client):
    events = [sample_data.build_vendor_event(1, f"event_{index}") for index in range(60)]
    call_id = sample_data.create_call(
        "acme",
        [sample_data.build_agent_joined_event("Reception"), *events, sample_data.AGENT_CALL_EVENTS[-1]],
    )
    first_page = tenant_admin_client.get_page(f"/t/acme/calls/{call_id}?tab=events")
    second_page = tenant_admin_client.get_page(first_page.select("#events-later")[0]["href"])
    assert first_page.get_texts(".event small") + second_page.get_texts(".event small") == [
        f"Event ID {event.id} · Main" for event in events
    ]
    assert json.loads(first_page.select(".event pre")[0].text) == events[0].message
    assert not second_page.select("#events-later")


def test_downloads_contain_the_selected_agent_leg(tenant_admin_client, call_path):
    transcript, events = (
        tenant_admin_client.client.get(f"{call_path}/legs/{suffix}")
        for suffix in ("0/transcript", "1/events")
    )
    assert (
        f"[0:04] Caller: {sample_data.ARABIC_TEXT}\n[0:06] Agent: Type your order (interrupted)\n"
        in transcript.text
    )
    assert [json.loads(line)["id"] for line in events.text.splitlines()] == ["event_second"]
    assert all(
        response.headers["Content-Disposition"].startswith("attachment") for response in (transcript, events)
    )


def test_the_recording_is_stereo_and_served_by_range(tenant_admin_client, call_path):
    response = tenant_admin_client.client.get(f"{call_path}/recording", headers={"Range": "bytes=0-23"})
    assert response.status_code == 206
    assert response.data[:4] == b"RIFF"
    assert response.data[22] == 2


@pytest.mark.parametrize("tab", ["transcript", "events", "info"])
def test_a_call_that_no_agent_took_still_opens(tenant_admin_client, tab):
    page = tenant_admin_client.get_page(
        f"/t/acme/calls/{sample_data.create_call('acme', sample_data.FAILED_CALL_EVENTS)}?tab={tab}"
    )
    assert "This call has no recording." in page.get_text()


def test_a_call_whose_files_were_removed_still_opens(tenant_admin_client, session):
    row = session.get(CallRow, sample_data.create_call("acme"))
    get_stored_file_path(row.recording).unlink()
    get_stored_file_path(row.legs[0].events).unlink()
    assert (
        "There are no events" in tenant_admin_client.get_page(f"/t/acme/calls/{row.id}?tab=events").get_text()
    )
    assert tenant_admin_client.get_page(f"/t/acme/calls/{row.id}/recording").status == 404


@pytest.mark.parametrize(
    ("query", "status"), [("leg=2", 404), ("leg=-1", 400), ("tab=../layout", 400), ("start=x", 400)]
)
def test_invalid_view_parameter_is_rejected(tenant_admin_client, call_path, query, status):
    assert tenant_admin_client.get_page(f"{call_path}?{query}").status == status
