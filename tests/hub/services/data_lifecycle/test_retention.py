import pytest
from sqlalchemy import select

from hub import storage
from hub.config.retention import RetentionPolicy
from hub.db.tables import AuditRow, Base, CallRow, JobRow, TicketRow, VoicemailRow, get_utc_now
from hub.schema.base import InvalidInputError
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs import queue as job_queue
from hub.services.privacy import call_deletion, retention
from hub.services.privacy.deletion_counts import DeletionCounts
from tests.support.job_runner import run_pending_jobs
from tests.support.stored_data import create_full_call, dump_all_files, dump_all_rows, search_indexed_calls


def apply_retention(tenant_scope, **settings):
    retention.save_retention(tenant_scope, OPERATOR_ACTOR, RetentionPolicy(**settings))
    run_pending_jobs()
    tenant_scope.session.expire_all()


def list_audit_details(session):
    return session.scalars(select(AuditRow.detail).filter_by(actor="retention")).all()


def test_every_table_that_references_a_call_is_listed_as_deleted_or_retained():
    handled = {
        (call_column.class_.__tablename__, call_column.name)
        for call_column in (*call_deletion.DELETED_WITH_CALL, *call_deletion.RETAINED_AFTER_CALL)
    }
    deleted_tables = {call_column.class_.__tablename__ for call_column in call_deletion.DELETED_WITH_CALL} | {
        "jobs"
    }
    for table in Base.metadata.tables.values():
        for column in table.columns:
            parents = {key.column.table.name: key.ondelete for key in column.foreign_keys}
            if "calls" in parents or column.name in ("call", "call_id") or column.name.endswith("_call_id"):
                assert (table.name, column.name) in handled, "List it in hub.services.privacy.call_deletion."
            elif table.name != "ticket_comments":
                assert all(parents[parent] == "CASCADE" for parent in parents.keys() & deleted_tables), column


def test_nothing_is_deleted_by_default(tenant_scope):
    create_full_call(tenant_scope, days_old=9000)
    before = dump_all_rows(), dump_all_files()
    retention.enqueue_retention_jobs(tenant_scope.session)
    run_pending_jobs()
    assert (dump_all_rows(), dump_all_files()) == before


def test_only_the_expired_call_is_deleted(any_database, tenants):
    tenant_scope, other = tenants
    recent_id = create_full_call(tenant_scope, days_old=29)
    create_full_call(other, days_old=31)
    files = dump_all_files()
    expired_id = create_full_call(tenant_scope, days_old=31)
    assert search_indexed_calls("marmalade") == {recent_id, expired_id}
    assert retention.preview_retention(tenant_scope, RetentionPolicy(call_days=30)) == DeletionCounts(
        1, 1, 1, 1, 1, 1
    )
    apply_retention(tenant_scope, call_days=30)
    rows = dump_all_rows()
    assert {name for name in rows if expired_id in str(rows[name])} <= {
        call_column.class_.__tablename__ for call_column in call_deletion.RETAINED_AFTER_CALL
    }
    assert [len(rows[name]) for name in ("calls", "ticket_comments", "jobs", "job_steps")] == [2, 2, 2, 2]
    assert (dump_all_files(), search_indexed_calls("marmalade")) == (files, {recent_id})
    assert list_audit_details(tenant_scope.session) == [
        "1 call, 1 recording, 1 voicemail, 1 SIP trace, 1 ticket (1 not closed)"
    ]


def test_each_data_kind_has_its_own_retention_and_matches_the_preview(any_database, tenant_scope):
    call_ids = {days: create_full_call(tenant_scope, days_old=days) for days in (5, 15, 25, 35, 45)}
    ages = {"sip_trace_days": 10, "audio_days": 20, "voicemail_days": 30, "call_days": 40}
    preview = retention.preview_retention(tenant_scope, RetentionPolicy(**ages))
    apply_retention(tenant_scope, **ages)
    remaining = {
        days: [
            bool(value)
            for value in (call.sip_trace, call.recording, call.voicemail, call.voicemail_transcript)
        ]
        for days, call_id in call_ids.items()
        if (call := tenant_scope.session.get(CallRow, call_id)) and call.transcript and call.summary
    }
    assert remaining == {5: [1, 1, 1, 1], 15: [0, 1, 1, 1], 25: [0, 0, 1, 1], 35: [0, 0, 0, 0]}
    assert [sum(call_id in key for key in dump_all_files()) for call_id in call_ids.values()] == [
        4,
        3,
        2,
        1,
        0,
    ]
    assert tenant_scope.get_row(CallRow, id=call_ids[25]).waveform == {"caller": [], "agent": []}
    assert (preview, list_audit_details(tenant_scope.session)) == (
        DeletionCounts(1, 3, 2, 4, 1, 1),
        [str(preview)],
    )


def test_open_ticket_retains_its_call_until_it_is_closed(any_database, tenant_scope):
    call_id = create_full_call(tenant_scope, days_old=9)
    assert retention.preview_retention(
        tenant_scope, RetentionPolicy(call_days=1, audio_days=2, keep_open_tickets=True)
    ) == DeletionCounts(0, 1)
    apply_retention(tenant_scope, call_days=1, keep_open_tickets=True)
    tenant_scope.get_row(TicketRow, call_id=call_id).status = "closed"
    tenant_scope.session.commit()
    retention.enqueue_retention_jobs(tenant_scope.session)
    run_pending_jobs()
    assert dump_all_rows()["calls"] == []


def test_crash_between_deleting_files_and_rows_is_recovered_and_counted_once(tenant_scope, monkeypatch):
    for _ in range(3):
        create_full_call(tenant_scope, days_old=9)
    monkeypatch.setattr(call_deletion, "DELETE_BATCH_SIZE", 1)
    deleted = []
    delete = storage.get_storage().delete

    def fail_seventh_delete(key):
        deleted.append(key)
        if len(deleted) == 7:
            raise OSError("The storage is away.")
        delete(key)

    monkeypatch.setattr(storage.get_storage(), "delete", fail_seventh_delete)
    apply_retention(tenant_scope, call_days=1)
    assert (len(dump_all_rows()["calls"]), list_audit_details(tenant_scope.session)) == (2, [])
    job_queue.find_job(tenant_scope, "retention", "").due_at = get_utc_now()
    tenant_scope.session.commit()
    run_pending_jobs()
    assert (
        dump_all_files(),
        dump_all_rows()[JobRow.__tablename__],
        dump_all_rows()[VoicemailRow.__tablename__],
    ) == (
        {},
        [],
        [],
    )
    assert list_audit_details(tenant_scope.session)[0].startswith("3 calls, 3 recordings")


def test_clearing_the_policy_stops_a_pending_job(tenant_scope):
    create_full_call(tenant_scope, days_old=9)
    retention.save_retention(tenant_scope, OPERATOR_ACTOR, RetentionPolicy(call_days=1))
    apply_retention(tenant_scope)
    assert len(dump_all_rows()["calls"]) == 1


def test_audio_retention_cannot_exceed_call_retention(tenant_scope):
    with pytest.raises(InvalidInputError, match="audio_days: This goes with its call after 30 days"):
        apply_retention(tenant_scope, audio_days=31, call_days=30)
