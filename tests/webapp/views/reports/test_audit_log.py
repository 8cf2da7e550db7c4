"""The audit log: recorded events, filters, CSV export and API."""

import csv
from datetime import UTC, datetime

import pytest
from sqlalchemy import event, select, update
from sqlalchemy.exc import OperationalError

from hub.db.tables import AuditRow, get_utc_now
from hub.services.accounts import users
from hub.services.audit import log as audit_log
from hub.services.audit import queries as audit_queries
from hub.services.audit.log import Actor
from tests.support.factories import routed_calls, sample_data
from tests.support.job_runner import run_pending_jobs

API_PATH = "/api/v1/tenants/acme"


def list_audit_entries(session, kind):
    rows = session.scalars(select(AuditRow).filter_by(kind=kind).order_by(AuditRow.id))
    return [f"{row.actor} {row.action} {row.subject}: {row.detail}".removesuffix(": ") for row in rows]


def test_sign_ins_are_logged_with_their_address_and_without_unknown_usernames(
    create_client, session, tenant_scope
):
    web_client = create_client()
    web_client.client.environ_base["REMOTE_ADDR"] = "192.0.2.7"
    web_client.sign_in("my-secret-password", "x")
    web_client.sign_in("owner", "wrong")
    web_client.sign_in("owner")
    web_client.post_action("/sign-out")
    assert list_audit_entries(session, "sign_in") == [
        "not signed in failed to sign in as an unknown user: no such user name",
        "not signed in failed to sign in as user owner: wrong password",
        "owner signed in as user owner: password",
        "owner signed out as user owner",
    ]
    rows = session.scalars(select(AuditRow).filter_by(kind="sign_in").order_by(AuditRow.id)).all()
    assert [row.tenant_id for row in rows] == [None, *[tenant_scope.tenant.id] * 3]
    assert {row.address for row in rows} == {"192.0.2.7"}
    assert audit_log.client_address.get() == ""


def test_password_sign_in_works_while_the_disk_is_full(create_client, caplog):
    def raise_disk_full(*_):
        raise OperationalError("INSERT", None, OSError("database or disk is full"))

    web_client = create_client()
    event.listen(AuditRow, "before_insert", raise_disk_full)
    try:
        # The failure counts towards the sign-in rate limit.
        assert web_client.sign_in("owner", "wrong").status == 422
        web_client.sign_in("owner")
        assert web_client.client.get("/t/acme/calls").status_code == 200
    finally:
        event.remove(AuditRow, "before_insert", raise_disk_full)
    assert "lacks this: owner signed in as user owner" in caplog.text


def test_failed_sign_ins_cannot_fill_the_log(any_database, app, session):
    for index in range(audit_log.MAX_FAILED_SIGN_IN_ENTRIES + 5):
        users.authenticate_user(session, f"guess{index}", "x")
        users.authenticate_user(session, "root", "x")
    audit_entries = list_audit_entries(session, "sign_in")
    assert len(audit_entries) == 2 * audit_log.MAX_FAILED_SIGN_IN_ENTRIES
    assert audit_entries[-1].endswith("more in this hour are not listed")


def test_range_requests_for_one_playback_create_one_entry(any_database, tenant_admin_client, session):
    call_id = sample_data.create_call("acme")

    def fetch_recording_ranges():
        for start in (0, 100, 5000):
            with tenant_admin_client.client.get(
                f"/t/acme/calls/{call_id}/recording", headers={"Range": f"bytes={start}-"}
            ) as response:
                assert response.status_code == 206

    fetch_recording_ranges()
    assert list_audit_entries(session, "access") == [f"owner opened the recording of call {call_id}"]
    session.execute(update(AuditRow).values(at=get_utc_now() - audit_log.DEDUPLICATION_WINDOW))
    session.commit()
    fetch_recording_ranges()
    assert len(list_audit_entries(session, "access")) == 2


def test_every_audio_and_transcript_access_is_logged_unless_denied(
    tenant_admin_client, create_client, api, tenant_scope, session
):
    sample_data.enable_call_transcription(tenant_scope, allow_in_self_care=True)
    routed_calls.create_extension(tenant_scope, "299", owner="clerk")
    call_id = sample_data.create_call(
        "acme",
        [*routed_calls.LIVE_TRANSCRIPTION_EVENTS, *routed_calls.DIRECT_CALL_EVENTS],
        extension="299",
        started_at=get_utc_now(),
    )
    voicemail_id = routed_calls.create_voicemail("acme", "299")
    agent_call_id = sample_data.create_call("acme")
    clients_by_actor = {
        "owner": (tenant_admin_client.client, "/t/acme/calls", "/t/acme"),
        "clerk": (create_client("clerk").client, "/t/acme/my-calls", "/t/acme"),
        "API token 1": (api, f"{API_PATH}/calls", API_PATH),
        "": (create_client("stranger").client, "/t/acme/calls", "/t/acme"),
    }
    expected = []
    for actor, (client, calls_path, tenant_path) in clients_by_actor.items():
        for path, entry in {
            f"{calls_path}/{call_id}/recording": f"opened the recording of call {call_id}",
            f"{calls_path}/{call_id}/transcription": f"downloaded the transcript of call {call_id}",
            f"{tenant_path}/voicemail/{voicemail_id}/audio": f"opened the voicemail of call {voicemail_id}",
        }.items():
            client.get(path).close()
            if actor:
                expected.append(f"{actor} {entry}")
    tenant_admin_client.get_page(f"/t/acme/calls/{agent_call_id}/legs/0/transcript")
    assert list_audit_entries(session, "access") == [
        *expected,
        f"owner downloaded the transcript of call {agent_call_id}",
    ]


def test_transcript_read_is_logged_once_on_pages_and_in_the_api(tenant_admin_client, api, session):
    call_id = sample_data.create_call("acme", sample_data.TICKETED_CALL_EVENTS)
    run_pending_jobs()
    paths = {
        f"calls/{call_id}": f"call {call_id}",
        "tickets/1": "ticket 1",
        "voicemail": "the list of voicemail",
    }
    for client, base_path in [(tenant_admin_client.client, "/t/acme"), (api, API_PATH)] * 2:
        assert {client.get(f"{base_path}/{path}").status_code for path in paths} == {200}
        assert client.get(f"{base_path}/calls/none").status_code == 404
    assert list_audit_entries(session, "access") == [
        f"{actor} read {subject}" for actor in ("owner", "API token 1") for subject in paths.values()
    ]


def test_call_page_opens_while_the_audit_log_is_unwritable(tenant_admin_client, monkeypatch, caplog):
    def raise_disk_full(*_):
        raise OperationalError("", {}, Exception("disk is full"))

    call_id = sample_data.create_call("acme")
    monkeypatch.setattr(audit_log, "record_access", raise_disk_full)
    assert tenant_admin_client.client.get(f"/t/acme/calls/{call_id}").status_code == 200
    assert f"owner read call {call_id}" in caplog.text


@pytest.fixture
def audit_history(session, tenants):
    """Add 60 entries for acme and one for another tenant, all at 00:30 on 1 June in London."""
    at = datetime(2026, 5, 31, 23, 30, tzinfo=UTC)
    for index in range(60):
        row = audit_log.record_audit_entry(
            session, Actor("=ann", False), tenants["acme"].tenant.id, "changed", f"queue {index}"
        )
        row.at = at
        row.address = f"192.0.2.{index}"
    audit_log.record_audit_entry(
        session, Actor("=ann", False), tenants["other"].tenant.id, "changed", "queue 100%"
    ).at = at
    session.commit()


@pytest.mark.parametrize("scan_size", [3, 55, 2000])
def test_page_filters_and_paginates(
    any_database, audit_history, tenant_admin_client, system_admin_client, monkeypatch, scan_size
):
    monkeypatch.setattr(audit_queries, "SEQUENTIAL_SCAN_ENTRIES", scan_size)

    def get_subjects(web_client, path):
        return web_client.get_page(path).get_texts("tbody bdi.fw-medium")

    first_page = tenant_admin_client.get_page(
        "/t/acme/audit?actor=ANN&kind=change&since=2026-06-01&until=2026-06-01"
    )
    remaining_subjects = get_subjects(tenant_admin_client, first_page.select("a[rel=next]")[0]["href"])
    assert first_page.get_texts("tbody bdi.fw-medium") + remaining_subjects == [
        f"queue {index}" for index in range(59, -1, -1)
    ]
    assert get_subjects(tenant_admin_client, "/t/acme/audit?address=192.0.2.5") == ["queue 5"]
    assert get_subjects(tenant_admin_client, "/t/acme/audit?q=changed+queue+59") == ["queue 59"]
    assert get_subjects(tenant_admin_client, "/t/acme/audit?kind=sign_in") == ["user owner"]
    assert "Nothing matches" in tenant_admin_client.get_page("/t/acme/audit?until=2026-05-31").get_text()
    assert get_subjects(tenant_admin_client, "/t/acme/audit?q=%25") == []
    assert get_subjects(system_admin_client, "/system/audit?q=%25") == ["queue 100%"]
    assert tenant_admin_client.get_page("/t/acme/audit?cursor=1.x").status == 400


def test_csv_contains_every_match_and_no_formula(
    audit_history, tenant_admin_client, system_admin_client, monkeypatch
):
    monkeypatch.setattr(audit_queries, "EXPORT_BATCH_SIZE", 7)
    link = tenant_admin_client.get_page("/t/acme/audit?actor=ann").select("a[download]")[0]["href"]
    rows = list(csv.reader(tenant_admin_client.client.get(link).text.splitlines()))
    assert len(rows) == 61
    assert rows[1] == [
        "2026-06-01T00:30:00+01:00",
        "acme",
        "change",
        "'=ann",
        "192.0.2.59",
        "changed",
        "queue 59",
        "",
    ]
    assert len(system_admin_client.client.get("/system/audit.csv?actor=ann").text.splitlines()) == 62


def test_the_api_lists_the_tenants_entries(audit_history, api):
    first_page = api.get(f"{API_PATH}/audit?actor=ann&limit=40").json
    second_page = api.get(first_page["next"]).json
    assert len(first_page["items"]) == 40
    assert len(second_page["items"]) == 20
    assert second_page["next"] is None
    assert first_page["items"][0] | {"id": 0} == {
        "id": 0,
        "at": "2026-05-31T23:30:00+00:00",
        "tenant": "acme",
        "kind": "change",
        "actor": "=ann",
        "address": "192.0.2.59",
        "action": "changed",
        "subject": "queue 59",
        "detail": "",
    }
    assert api.get("/api/v1/audit").status_code == 403


def test_setting_is_displayed_and_searchable_by_its_readable_name(tenant_admin_client, tenant_scope):
    sample_data.enable_call_transcription(tenant_scope)
    for query in "call transcription", "call_transcription":
        assert "(call transcription)" in tenant_admin_client.get_page(f"/t/acme/audit?q={query}").get_text(
            "tbody"
        )
