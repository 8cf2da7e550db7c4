"""The calls API: response format, pagination, filters and token authentication."""

from datetime import timedelta

import pytest

from tests.support.api_client import CALLS_API_PATH, get_item_ids
from tests.support.factories import sample_data
from tests.support.lookups import get_last_audit_entry


def test_a_call_has_its_summary_transcript_and_recording(api):
    call_id = sample_data.create_call("acme")
    summary = {
        "id": call_id,
        "started_at": "2026-06-01T12:00:00+00:00",
        "seconds": 20,
        "caller": "+15550100123",
        "callee": "700",
        "trunk": "Office",
        "direction": "inbound",
        **dict.fromkeys(("extension", "diverted_from", "service_plan", "rating_extension"), ""),
        "legs": [
            {"kind": "agent", "key": name.lower(), "name": name, "answered": True} | times
            for name, times in (
                ("Reception", {"start": 0, "seconds": 13}),
                ("Sales", {"start": 13, "seconds": 7}),
            )
        ],
        "sip_trace": None,
        "external_id": None,
        "file_name": "",
        "agents": ["reception", "sales"],
        "outcome": "answered",
        "outcome_detail": "voice_agent",
        "transferred_to": "201",
        "disconnected_by": "transfer",
        "test": False,
        "recording": f"http://localhost{CALLS_API_PATH}/{call_id}/recording",
    }
    assert api.get(CALLS_API_PATH).json == {"items": [summary], "next": None}
    expected_utterance = {
        "speaker": "caller",
        "text": sample_data.ARABIC_TEXT,
        "start": 4,
        "end": 6,
        "interrupted": False,
        "agent": "reception",
    }
    assert api.get(f"{CALLS_API_PATH}/{call_id}").json["transcript"][1] == expected_utterance
    assert api.get(summary["recording"]).data.startswith(b"RIFF")


def test_pagination_lists_each_call_once_while_new_calls_arrive(any_database, api):
    expected_ids = sorted(
        (sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS) for _ in range(5)), reverse=True
    )
    sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS, caller="999")
    url = f"{CALLS_API_PATH}?limit=2&number=555"
    listed_ids = []
    while url:
        response = api.get(url)
        listed_ids += get_item_ids(response)
        url = response.json["next"]
        sample_data.create_call(
            "acme", sample_data.FAILED_CALL_EVENTS, started_at=sample_data.NOON + timedelta(hours=1)
        )
    assert listed_ids == expected_ids


def test_caller_is_found_by_formatted_number_or_sip_username(any_database, api):
    number_call_id = sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS)
    username_call_id = sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS, caller="Front-desk.2")
    assert get_item_ids(api.get(f"{CALLS_API_PATH}?number=(555) 010-01")) == [number_call_id]
    assert get_item_ids(api.get(f"{CALLS_API_PATH}?number=front-desk.2")) == [username_call_id]


def test_date_filters_use_the_tenants_time_zone(any_database, api):
    late_call_id = sample_data.create_call(
        "acme", sample_data.FAILED_CALL_EVENTS, started_at=sample_data.NOON.replace(hour=23, minute=30)
    )
    assert get_item_ids(api.get(f"{CALLS_API_PATH}?since=2026-06-02&until=2026-06-02")) == [late_call_id]
    assert get_item_ids(api.get(f"{CALLS_API_PATH}?until=2026-06-01")) == []


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=201",
        "cursor=x",
        "outcome=good",
        "since=today",
        "until=9999-12-31",
        "numbr=1",
        "number=%00",
    ],
)
def test_invalid_query_returns_a_json_error(api, query):
    assert api.get(f"{CALLS_API_PATH}?{query}").json["error"]["status"] == 400


def test_token_is_limited_to_its_tenant(api):
    other_call_id = sample_data.create_call("other")
    assert get_item_ids(api.get(CALLS_API_PATH)) == []
    for path in (
        "/api/v1/tenants/other/calls",
        "/api/v1/tenants/nobody/calls",
        f"{CALLS_API_PATH}/{other_call_id}",
    ):
        assert api.get(path).json["error"]["status"] == 404


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer aihub_wrong", "Basic YTpi", "Bearer a=b"])
def test_missing_or_invalid_token_is_rejected(app, header):
    response = app.test_client().get(CALLS_API_PATH, headers={"Authorization": header})
    assert response.status_code == 401
    assert response.headers["WWW-Authenticate"].strip() == "Bearer"


def test_a_token_is_shown_once_and_works_until_it_is_revoked(tenant_admin_client, session):
    token = tenant_admin_client.post_action("/t/acme/tokens").get_text("#token")
    headers = {"Authorization": f"Bearer {token}"}
    assert tenant_admin_client.client.get(CALLS_API_PATH, headers=headers).status_code == 200
    page = tenant_admin_client.get_page("/t/acme/tokens")
    assert token not in page.html
    tenant_admin_client.post_action(page.select(".dialog form")[0]["action"])
    assert tenant_admin_client.client.get(CALLS_API_PATH, headers=headers).status_code == 401
    assert get_last_audit_entry(session) == "owner revoked API token 1"
