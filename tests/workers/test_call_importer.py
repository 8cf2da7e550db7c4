"""Ingestion of spooled calls, including recovery from crashes and outages."""

import fcntl
import json
import os
import shutil
import sys
import tracemalloc
from dataclasses import replace

import av
import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rq import Queue
from rq.serializers import JSONSerializer
from sqlalchemy import delete, select

from hub.audio import g711
from hub.cdr.events import (
    AUDIO_FILES,
    EVENTS_FILE,
    VOICEMAIL_FILE,
    LegAnsweredEvent,
    LegStartedEvent,
    NoteEvent,
    UtteranceEvent,
)
from hub.core.settings import get_settings
from hub.db.tables import CallRow, JobRow, LegRow, TenantRow
from tests.support.environment import get_stored_file_path
from tests.support.factories.spool import AGENT_JOINED_EVENT, CONVERSATION_EVENTS, write_spooled_call
from workers import maintenance
from workers.ingest import spool_reader


@pytest.fixture
def data_dir(session):
    session.add(TenantRow(slug="acme", document={"tenant": "acme", "name": "Acme"}))
    session.commit()
    return get_settings().data_dir


def ingest_pending_calls(session):
    """Attempt to ingest each pending call, and return all calls in the database."""
    session.rollback()
    for name in spool_reader.iter_pending_calls():
        spool_reader.ingest_call(name)
    return session.scalars(select(CallRow)).all()


def backdate_file(path):
    os.utime(path, (0, 0))


def test_a_call_becomes_rows_and_files(any_database, session, data_dir):
    directory = write_spooled_call(data_dir)
    (call,) = ingest_pending_calls(session)
    assert (call.caller, call.outcome, call.disconnected_by, call.seconds) == ("100", "answered", "caller", 4)
    (leg,) = call.legs
    assert leg.entries == [
        AGENT_JOINED_EVENT,
        CONVERSATION_EVENTS[3],
        CONVERSATION_EVENTS[2],
        CONVERSATION_EVENTS[4],
    ]
    assert json.loads(get_stored_file_path(leg.events).read_bytes())["id"] == "event-1"
    assert list(directory.parent.iterdir()) == []


def test_the_recording_has_the_caller_on_the_left_and_pads_the_shorter_side(session, data_dir):
    write_spooled_call(data_dir)
    (call,) = ingest_pending_calls(session)
    with av.open(get_stored_file_path(call.recording)) as file:
        left, right = np.hstack([frame.to_ndarray() for frame in file.decode()]).reshape(-1, 2).T
    assert list(left) == list(g711.decode(b"\x10" * 800))
    assert list(right) == [*g711.decode(b"\xf0" * 400), *[0] * 400]
    assert call.waveform["caller"][0] > call.waveform["agent"][0] > call.waveform["agent"][-1] == 0


def test_each_agent_gets_a_leg_and_earlier_events_go_to_the_first(session, data_dir):
    early = NoteEvent(text="Ringing.")
    late = UtteranceEvent(at=9, until=10, speaker="agent", text="Sales.")
    sales = replace(AGENT_JOINED_EVENT, slug="sales", at=8)
    write_spooled_call(data_dir, entries=[early, AGENT_JOINED_EVENT, sales, late])
    assert [leg.entries for leg in ingest_pending_calls(session)[0].legs] == [
        [AGENT_JOINED_EVENT, early],
        [sales, late],
    ]


def test_a_call_to_a_person_has_legs_and_leaves_no_ticket(any_database, session, data_dir):
    queue = LegStartedEvent(kind="queue", key="Desk", name="Desk")
    member = LegStartedEvent(at=1, kind="extension", key="201", name="")
    write_spooled_call(
        data_dir,
        entries=[queue, member, LegAnsweredEvent(at=1), CONVERSATION_EVENTS[-1]],
        audio=[],
        extension="202",
    )
    (call,) = ingest_pending_calls(session)
    assert [(leg.kind, leg.start, leg.seconds, leg.answered) for leg in call.legs] == [
        ("queue", 0, 1, False),
        ("extension", 1, 3, True),
    ]
    assert sorted(extension.number for extension in call.extensions) == ["201", "202"]
    assert (call.recording, session.scalar(select(JobRow))) == (None, None)


@pytest.mark.parametrize(
    ("message", "is_stored"),
    [(b"\x10" * 7999, False), (b"\xff\x7f\xfe" * 8000, False), (b"\xff" * 199_999 + b"\x10", True)],
    ids=["short", "silent", "a late sound"],
)
def test_a_voicemail_is_stored_after_a_crash_unless_it_is_short_or_silent(
    session, data_dir, message, is_stored
):
    directory = write_spooled_call(
        data_dir, entries=[LegStartedEvent(at=2, kind="voicemail", key="201", name="")], audio=[]
    )
    (directory / VOICEMAIL_FILE).write_bytes(message)
    (call,) = ingest_pending_calls(session)
    assert bool(call.voicemail) == bool(list(data_dir.rglob("*.wav"))) == is_stored
    if is_stored:
        assert (call.voicemail.seconds, call.seconds) == (25, 27)
        assert get_stored_file_path(call.voicemail.audio).read_bytes().endswith(message)


def test_a_deleted_voicemail_is_not_restored_by_a_second_import(any_database, session, data_dir):
    directory = write_spooled_call(data_dir, entries=[LegStartedEvent(kind="voicemail", key="201", name="")])
    (directory / VOICEMAIL_FILE).write_bytes(b"\x10" * 8000)
    copy = shutil.copytree(directory, data_dir / "copy")
    session.delete(ingest_pending_calls(session)[0].voicemail)
    session.commit()
    copy.rename(directory)
    assert [call.voicemail for call in ingest_pending_calls(session)] == [None]


def test_importing_a_call_is_idempotent(any_database, session, data_dir):
    directory = write_spooled_call(data_dir)
    copy = shutil.copytree(directory, data_dir / "copy")
    ingest_pending_calls(session)
    copy.rename(directory)
    assert len(ingest_pending_calls(session)) == 1
    assert not directory.exists()


def test_pbx_annotations_are_applied_after_a_crash_following_the_commit(session, data_dir, monkeypatch):
    directory = write_spooled_call(data_dir)
    annotated_call_ids = []
    monkeypatch.setattr("hub.services.calls.pbx_annotations.apply_pbx_annotations", lambda _: sys.exit())
    with pytest.raises(SystemExit):
        ingest_pending_calls(session)
    monkeypatch.setattr("hub.services.calls.pbx_annotations.apply_pbx_annotations", annotated_call_ids.append)
    assert [call.id for call in ingest_pending_calls(session)] == annotated_call_ids == [directory.name]


def test_a_call_in_progress_is_skipped_until_its_process_dies(session, data_dir):
    directory = write_spooled_call(data_dir, entries=CONVERSATION_EVENTS[:-1])
    with (directory / EVENTS_FILE).open() as events_file:
        fcntl.flock(events_file, fcntl.LOCK_EX)
        spool_reader.ingest_call(spool_reader.get_spool_name(directory))
        assert ingest_pending_calls(session) == []
    (call,) = ingest_pending_calls(session)
    assert (call.outcome, call.outcome_detail, call.disconnected_by) == ("failed", "interrupted", "system")


@hypothesis.settings(max_examples=40)
@given(cut_fraction=st.floats(0, 1), nul_count=st.integers(0, 9), audio=st.lists(st.binary(), max_size=2))
def test_a_truncated_events_file_keeps_its_complete_lines(session, data_dir, cut_fraction, nul_count, audio):
    path = write_spooled_call(data_dir, audio=audio) / EVENTS_FILE
    first_line, _, rest = path.read_bytes().partition(b"\n")
    rest = rest[: int(cut_fraction * len(rest))].removesuffix(b"}")
    path.write_bytes(first_line + b"\n" + rest + bytes(nul_count))
    (call,) = ingest_pending_calls(session)
    stored_events = call.entries
    assert sorted(stored_events, key=CONVERSATION_EVENTS.index) == [
        event for event in CONVERSATION_EVENTS[: rest.count(b"\n")] if event != CONVERSATION_EVENTS[1]
    ]
    assert bool(call.recording) == any(audio)
    session.execute(delete(LegRow))
    session.execute(delete(CallRow))
    session.commit()


def test_nul_and_non_ascii_text_can_be_imported(any_database, session, data_dir):
    write_spooled_call(
        data_dir,
        caller="a\0b",
        entries=[AGENT_JOINED_EVENT, UtteranceEvent(until=1, speaker="caller", text="مرحبا\0😀")],
    )
    (call,) = ingest_pending_calls(session)
    assert (call.caller, call.legs[0].entries[1].text) == ("a\ufffdb", "مرحبا\ufffd😀")


def test_a_call_that_fails_to_import_is_kept_and_blocks_no_other(session, data_dir):
    headerless = write_spooled_call(data_dir, "nameless")
    (headerless / EVENTS_FILE).write_bytes(bytes(100))
    unknown_tenant = write_spooled_call(data_dir, "stranger", tenant="gone")
    write_spooled_call(data_dir, "good")
    assert [call.id for call in ingest_pending_calls(session)] == ["good"]
    assert "does not say whose call this is" in (headerless / spool_reader.INGEST_ERROR_FILE).read_text()
    assert "no tenant named gone" in (unknown_tenant / spool_reader.INGEST_ERROR_FILE).read_text()


def test_a_call_is_imported_once_storage_recovers(session, data_dir):
    directory = write_spooled_call(data_dir)
    (data_dir / "files").touch()
    assert ingest_pending_calls(session) == []
    (data_dir / "files").unlink()
    backdate_file(directory / spool_reader.INGEST_ERROR_FILE)
    assert len(ingest_pending_calls(session)) == 1


def test_a_one_hour_call_is_imported_in_bounded_memory(session, data_dir):
    directory = write_spooled_call(
        data_dir,
        entries=[
            AGENT_JOINED_EVENT,
            *[replace(CONVERSATION_EVENTS[1], message={"delta": "x" * 5000})] * 4000,
        ],
    )
    for name in AUDIO_FILES:
        os.truncate(directory / name, 3600 * g711.SAMPLE_RATE)
    tracemalloc.start()
    (call,) = ingest_pending_calls(session)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000
    assert (call.seconds, len(call.waveform["agent"])) == (3600, 400)
    with av.open(get_stored_file_path(call.recording)) as file:
        assert file.duration == 3600 * av.time_base


def test_a_sweep_enqueues_each_call_once_and_removes_stale_directories(redis, data_dir):
    directory = write_spooled_call(data_dir)
    old = directory.with_name(".old")
    new = directory.with_name(".new")
    old.mkdir()
    new.mkdir()
    backdate_file(old)
    queue = Queue(connection=redis, serializer=JSONSerializer)
    maintenance.sweep_spool(queue)
    maintenance.sweep_spool(queue)
    assert (queue.count, old.exists(), new.exists()) == (1, False, True)
