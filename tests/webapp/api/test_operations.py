"""API endpoints for the knowledge base, tickets, jobs and live state."""

from io import BytesIO

from hub.cluster import node_registry
from hub.transcription import live_call_store
from tests.support.api_client import get_invalid_fields
from tests.support.factories.api_resources import create_api_resources
from tests.support.job_runner import run_pending_jobs


def test_article_is_created_searched_updated_and_deleted(any_database, api):
    created = api("POST", "articles", {"directory": "Shop", "title": "Hours", "text": "We open at nine."})
    api("POST", "articles", {"title": "Parking", "text": "Park behind the shop."})
    assert [article["title"] for article in api("GET", "articles?directory=Shop").json["items"]] == ["Hours"]
    assert api("PUT", created.location, created.json | {"text": "We open at ten."}).status_code == 200
    assert "ten" in api("GET", "knowledge/search?question=When do you open").json["items"][0]["text"]
    assert get_invalid_fields(api("POST", "articles", {"title": "Parking", "text": "Again."})) == ["title"]
    assert api("DELETE", created.location).status_code == 204
    assert api("GET", created.location).status_code == 404


def test_upload_becomes_an_article_or_a_failed_job(api, system_api):
    valid_upload, invalid_upload = (
        api("POST", "knowledge/uploads", data={"file": (BytesIO(b"We open at nine."), name)})
        for name in ("Hours.txt", "Hours.xyz")
    )
    assert valid_upload.status_code == 202
    assert valid_upload.json["state"] == "working"
    run_pending_jobs()
    assert api("GET", valid_upload.location).status_code == 404
    assert [article["source"] for article in api("GET", "articles").json["items"]] == ["Hours.txt"]
    (failed_job,) = system_api("GET", "/jobs?state=failed&kind=upload").json["items"]
    assert failed_job["tenant"] == "acme"
    assert failed_job["subject"] == "Hours.xyz"
    assert failed_job["problem"]
    api("POST", f"{invalid_upload.location}/retry")
    assert api("GET", invalid_upload.location).json["state"] == "working"
    assert api("DELETE", invalid_upload.location).status_code == 204
    assert get_invalid_fields(api("POST", "knowledge/uploads", data={"file": "text"})) == ["file"]


def test_ticket_patch_preserves_omitted_fields(api, tenant_scope):
    path = f"tickets/{create_api_resources(tenant_scope)['tickets']}"
    api("PATCH", path, {"status": "open"})
    ticket = api("POST", f"{path}/comments", {"text": "Rang back."}).json
    assert ticket["status"] == "open"
    assert ticket["queue"] == "Support"
    assert ticket["comments"][-1]["author"] == "API token 1"
    assert ticket["comments"][-1]["text"] == "Rang back."
    assert [len(api("GET", f"tickets?status={status}").json["items"]) for status in ("open", "new")] == [1, 0]


def test_voicemail_is_marked_as_heard(api, tenant_scope):
    assert api("PATCH", f"voicemail/{create_api_resources(tenant_scope)['voicemail']}", {"heard": True}).json[
        "heard"
    ]
    assert api("GET", "voicemail?heard=false").json["items"] == []


def test_number_plan_is_paginated_and_registrations_have_a_state(api, tenant_scope):
    create_api_resources(tenant_scope)
    first_page = api("GET", "number_plan?limit=4").json
    plan_entries = first_page["items"] + api("GET", first_page["next"]).json["items"]
    assert [entry["number"] for entry in plan_entries] == [
        "201",
        "202",
        "203",
        "500",
        "600",
        "700",
        "+15550100",
    ]
    assert plan_entries[3]["used_by"] == [{"kind": "registrations", "key": "Head office"}]
    assert api("GET", "registration_states").json["items"] == [
        {"name": "Head office", "state": "none", "problem": ""}
    ]


def test_tenant_sees_only_its_rejected_calls_and_live_transcripts(api, system_api):
    for tenant in ("acme", "other", ""):
        node_registry.record_rejected_call(
            node_registry.RejectedCall(
                source="192.0.2.1", caller="1", callee="2", status=404, reason="No.", tenant=tenant
            )
        )
        utterance = live_call_store.LiveUtterance(
            item_id="1", speaker="caller", text="Hello.", start=0, finished=True
        )
        live_call_store.write_live_transcripts([(tenant, f"of-{tenant}", {"1": utterance}, False)])
    assert [call["tenant"] for call in api("GET", "refused_calls").json["items"]] == ["acme"]
    assert len(system_api("GET", "/refused_calls").json["items"]) == 3
    assert api("GET", "live_calls/of-acme").json["text"][0]["text"] == "Hello."
    assert api("GET", "live_calls/of-other").status_code == 404
