import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from hub import storage
from hub.cdr.events import LegStartedEvent
from hub.cluster import call_contexts, node_registry
from hub.core.settings import get_settings
from hub.db import sqlite_secure_delete
from hub.db.tables import AuditRow, CallRow, ErasureRow, JobRow, UsageRow, get_utc_now
from hub.schema.base import InvalidInputError
from hub.services.audit.log import OPERATOR_ACTOR, Actor
from hub.services.privacy import call_deletion, erasure, tombstones
from hub.services.privacy.phone_number_match import PhoneNumberMatcher
from tests.support.factories import sample_data
from tests.support.job_runner import run_pending_jobs
from tests.support.stored_data import (
    CALLER_NUMBER,
    create_full_call,
    dump_all_files,
    dump_all_rows,
    find_files_containing,
    search_indexed_calls,
)

DIGITS = "2079460958"
STORED_FORMATS = [
    CALLER_NUMBER,
    "442079460958",
    "00442079460958",
    "02079460958",
    "020 7946 0958",
    "+44 (0)20 7946-0958",
]
INPUT_FORMATS = [
    *STORED_FORMATS,
    " (020) 7946.0958 ",
    "tel:+44-20-7946-0958",
    "\u202a+44\xa020\xa07946\xa00958\u202c",
    "٠٢٠٧٩٤٦٠٩٥٨",
]
OTHER_NUMBERS = ["+442079460959", "+12079460958", "+49 2079460958", "460958", "+442179460958", "anonymous"]


def erase_caller(tenant_scope, actor=OPERATOR_ACTOR, seconds=600):
    return erasure.erase_phone_number(
        tenant_scope, actor, erasure.find_erasure_match(tenant_scope, CALLER_NUMBER), timeout_seconds=seconds
    )


def create_short_call(caller="700", events=sample_data.FAILED_CALL_EVENTS, tenant="acme", **fields):
    return sample_data.create_call(tenant, events, caller, **fields)


def run_erasure_jobs(session):
    session.execute(update(JobRow).filter_by(kind="erasure").values(due_at=get_utc_now()))
    session.commit()
    run_pending_jobs()


def test_any_input_format_matches_every_stored_format_and_no_other_number(any_database, tenant_scope):
    expected_ids = [
        create_short_call(text) for text in (*STORED_FORMATS, f"sip:{CALLER_NUMBER}@pbx.example.com")
    ]
    expected_ids += [create_short_call(callee=CALLER_NUMBER), create_short_call(diverted_from="02079460958")]
    expected_ids += [
        create_short_call(
            events=[
                LegStartedEvent(kind="outside", key=CALLER_NUMBER, name=""),
                *sample_data.FAILED_CALL_EVENTS,
            ]
        )
    ]
    for text in OTHER_NUMBERS:
        create_short_call(text)
    create_short_call(CALLER_NUMBER, tenant="other")
    for user_input in INPUT_FORMATS:
        assert erasure.find_erasure_match(tenant_scope, user_input).call_ids == sorted(expected_ids), (
            user_input
        )


@pytest.mark.parametrize(
    "user_input", ["", "201", "anonymous", "%", "000000000", "020 7946 0958 or 0959", "+1 555 0100"]
)
def test_input_that_is_not_one_external_number_is_rejected(tenant_scope, user_input):
    with pytest.raises(
        InvalidInputError, match=r"number: (Type one phone number|This is one of the tenant's own)"
    ):
        erasure.find_erasure_match(tenant_scope, user_input)


def test_a_tenant_with_no_country_needs_the_prefix(tenant_scope):
    tenant_scope.tenant.document = tenant_scope.tenant.document | {"timezone": "UTC"}
    tenant_scope.session.commit()
    call_ids = sorted(map(create_short_call, STORED_FORMATS))
    assert erasure.find_erasure_match(tenant_scope, CALLER_NUMBER).call_ids == call_ids
    with pytest.raises(InvalidInputError, match="Start with"):
        erasure.find_erasure_match(tenant_scope, "020 7946 0958")


def test_any_text_is_a_number_or_is_refused(tenant_scope):
    @given(st.text() | st.text("+0123456789 ()-.\0²٣", max_size=30))
    def check_input(user_input):
        try:
            matcher = PhoneNumberMatcher.from_user_input(tenant_scope, user_input)
        except InvalidInputError:
            return
        assert matcher.find_call_ids(tenant_scope) == []

    check_input()


@pytest.mark.sqlite
def test_no_raw_file_has_the_number_or_the_words_afterwards(tenant_scope, monkeypatch):
    monkeypatch.setattr(sqlite_secure_delete, "MERGE_BATCH_PAGES", 1)
    # Mixed with other calls, so that pages split and index segments merge.
    target_indexes = random.Random(1).sample(range(30), 6)
    retained_ids = {
        create_full_call(
            tenant_scope,
            *([STORED_FORMATS[index % 4]] if index in target_indexes else [f"+4416329600{index:02}"]),
            word=word,
        )
        for index in range(30)
        for word in ["zxqvjkwpfy" if index in target_indexes else f"porridge {index}"]
    } - search_indexed_calls("zxqvjkwpfy")
    secrets = DIGITS, "xqvjkwpfy"  # The index omits a prefix that words share.
    assert all({"aihub.db", "aihub.db-wal"} & find_files_containing(text) for text in secrets)
    assert erase_caller(tenant_scope)
    assert find_files_containing(*secrets) == set()
    assert (search_indexed_calls("porridge"), len(dump_all_files())) == (retained_ids, 24 * 4)
    entry = tenant_scope.session.scalar(select(AuditRow).filter_by(action="erased"))
    assert (entry.subject, entry.detail[:21]) == ("a phone number", "6 calls, 6 recordings")


@pytest.mark.sqlite
def test_erasure_finishes_while_new_calls_are_ingested(tenant_scope, monkeypatch):
    create_full_call(tenant_scope, word="zxqvjkwpfy")
    arrivals = iter(range(20))
    monkeypatch.setattr(sqlite_secure_delete, "MERGE_BATCH_PAGES", 1)
    monkeypatch.setattr(
        call_deletion,
        "yield_to_writers",
        lambda: create_full_call(tenant_scope, f"+4416329600{next(arrivals):02}"),
    )
    create_full_call(tenant_scope, "201", word=" ".join(f"w{index}" for index in range(3000)))
    assert (erase_caller(tenant_scope), find_files_containing(DIGITS, "xqvjkwpfy")) == (True, set())


@pytest.mark.sqlite
@pytest.mark.parametrize(("max_vacuum_bytes", "options"), [(10**9, []), (0, ["--vacuum"])])
def test_copy_in_free_page_space_is_purged(tenant_scope, aihub, monkeypatch, max_vacuum_bytes, options):
    monkeypatch.setattr(sqlite_secure_delete, "MAX_VACUUM_BYTES", max_vacuum_bytes)
    create_full_call(tenant_scope)
    with closing(sqlite3.connect(get_settings().data_dir / "aihub.db")) as database:
        database.executescript(
            f"PRAGMA secure_delete = OFF; CREATE TABLE t (a); INSERT INTO t VALUES ('{CALLER_NUMBER}'), (1);"
            "DELETE FROM t WHERE a != 1"
        )
    assert (
        aihub("erase", "acme", CALLER_NUMBER, "--yes", *options).exit_code,
        find_files_containing(DIGITS),
    ) == (0, set())


def test_no_row_has_the_number_or_the_words_afterwards(any_database, tenant_scope):
    create_full_call(tenant_scope)
    assert erase_caller(tenant_scope)
    assert not any(text in str(dump_all_rows()) for text in (DIGITS, "marmalade"))
    assert (dump_all_files(), dump_all_rows()["jobs"]) == ({}, [])


@pytest.mark.sqlite
def test_job_finishes_the_purge_that_a_long_reader_blocked(tenant_scope):
    create_full_call(tenant_scope)
    with closing(sqlite3.connect(get_settings().data_dir / "aihub.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM calls").fetchall()
        assert not erase_caller(tenant_scope, seconds=0.5)
    run_erasure_jobs(tenant_scope.session)
    assert (find_files_containing(DIGITS, "armalade"), dump_all_rows()["jobs"]) == (set(), [])


def test_interrupted_erasure_is_finished_by_a_job_that_stores_no_number(tenant_scope, monkeypatch):
    create_full_call(tenant_scope)
    with monkeypatch.context() as patches:
        patches.setattr(
            storage.get_storage(), "delete", lambda key: (get_settings().data_dir / "gone").unlink()
        )
        assert not erase_caller(tenant_scope)
    assert DIGITS not in str(dump_all_rows()["jobs"])
    run_erasure_jobs(tenant_scope.session)
    assert (find_files_containing(DIGITS, "armalade"), dump_all_files()) == (set(), {})


def test_call_ingested_after_erasure_is_charged_and_erased(any_database, tenant_scope):
    started_at = get_utc_now()
    assert erase_caller(tenant_scope)
    late_ids = [
        create_short_call(text, sample_data.TICKETED_CALL_EVENTS, started_at=started_at)
        for text in STORED_FORMATS[:4]
    ]
    outbound_events = [
        LegStartedEvent(kind="outside", key=CALLER_NUMBER, name=""),
        *sample_data.FAILED_CALL_EVENTS,
    ]
    late_ids.append(create_short_call(events=outbound_events, started_at=started_at))
    retained_ids = [
        create_short_call(CALLER_NUMBER, started_at=get_utc_now()),
        create_short_call(OTHER_NUMBERS[0]),
        create_short_call(CALLER_NUMBER, tenant="other"),
    ]
    assert set(tenant_scope.session.scalars(select(JobRow.kind).where(JobRow.subject.in_(late_ids)))) == set()
    run_erasure_jobs(tenant_scope.session)
    assert set(tenant_scope.session.scalars(select(CallRow.id))) == set(retained_ids)
    assert set(tenant_scope.session.scalars(select(UsageRow.call_id))) == set(late_ids[:4])
    assert DIGITS not in str(dump_all_rows()["erasures"])

    tenant_scope.session.execute(update(ErasureRow).values(at=get_utc_now() - tombstones.TOMBSTONE_TTL))
    tombstones.prune_tombstones(tenant_scope.session)
    assert dump_all_rows()["erasures"] == []


def test_call_ingested_after_the_preview_is_erased(tenant_scope):
    match = erasure.find_erasure_match(tenant_scope, CALLER_NUMBER)
    create_short_call(CALLER_NUMBER)
    assert (erasure.erase_phone_number(tenant_scope, OPERATOR_ACTOR, match), dump_all_rows()["calls"]) == (
        True,
        [],
    )


def test_number_is_erased_from_redis_only_for_the_tenant(tenant_scope):
    for tenant, caller in (
        ("acme", "02079460958"),
        ("acme", OTHER_NUMBERS[0]),
        ("other", CALLER_NUMBER),
        ("", CALLER_NUMBER),
    ):
        node_registry.record_rejected_call(
            node_registry.RejectedCall(
                source="", caller=caller, callee="1", status=404, reason="", tenant=tenant
            )
        )
    acme_context, other_context = (
        call_contexts.CallContext.create(
            tenant, call_contexts.CallMetadata(callee="700", caller=CALLER_NUMBER)
        )[0]
        for tenant in ("acme", "other")
    )
    acme_context.apply_update(call_contexts.PbxCallUpdate(queue="Sales", answered_by=CALLER_NUMBER))
    erase_caller(tenant_scope, Actor("owner", is_system_admin=False))
    assert [rejected.caller for rejected in node_registry.list_rejected_calls("acme")] == [OTHER_NUMBERS[0]]
    assert [rejected.tenant for rejected in node_registry.list_rejected_calls()] == ["", "other", "acme"]
    assert (acme_context.get_metadata().caller, acme_context.get_metadata().callee) == ("erased", "700")
    assert other_context.get_metadata().caller == CALLER_NUMBER
    assert call_contexts.get_merged_updates([acme_context])[0].answered_by == "erased"
    assert len(acme_context.list_annotations()) == 1
    erase_caller(tenant_scope)
    assert [rejected.tenant for rejected in node_registry.list_rejected_calls()] == ["other", "acme"]


def test_nothing_is_erased_while_redis_is_down(tenant_scope, set_env, tmp_path):
    create_full_call(tenant_scope)
    set_env(REDIS_URL=f"unix://{tmp_path}/none")
    with pytest.raises(InvalidInputError, match="Redis cannot be reached"):
        erase_caller(tenant_scope)
    assert len(dump_all_rows()["calls"]) == 1


def test_command_shows_the_matches_and_asks_for_confirmation(tenant_scope, aihub):
    create_full_call(tenant_scope)
    declined = aihub("erase", "acme", input="020 7946 0958\nn\n")
    assert "Of +44 20 7946 0958, the tenant acme has 1 call, 1 recording" in declined.output
    assert (declined.exit_code, len(dump_all_rows()["calls"])) == (1, 1)
    assert (aihub("erase", "acme", CALLER_NUMBER, "--yes").exit_code, dump_all_rows()["calls"]) == (0, [])
