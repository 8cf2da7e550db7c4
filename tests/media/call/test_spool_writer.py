import errno
import fcntl
import io
import socket
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import gevent
import pytest

from hub.audio.g711 import SILENCE
from hub.cdr.events import (
    CALL_EVENT_ADAPTER,
    EVENTS_FILE,
    FINISHED_QUEUE,
    CallStartedEvent,
    NoteEvent,
    VendorEvent,
)
from media.call import spool_writer
from media.call.spool_writer import Spool

STARTED_EVENT = CallStartedEvent(
    id="a1", tenant="acme", caller="1", callee="2", trunk="pbx", started_at=datetime.now(UTC)
)


def test_directory_is_locked_until_close_and_then_queued_for_the_worker(tmp_path, redis):
    writer = Spool(tmp_path).open_writer(STARTED_EVENT)
    writer.write_event(NoteEvent(text="Held."))
    writer.caller_audio += b"left"
    writer.flush()
    with (tmp_path / "a1" / EVENTS_FILE).open("rb") as events_file:
        assert list(map(CALL_EVENT_ADAPTER.validate_json, events_file)) == [
            STARTED_EVENT,
            NoteEvent(text="Held."),
        ]
        assert (tmp_path / "a1/caller.ulaw").read_bytes() == b"left"
        with pytest.raises(BlockingIOError):
            fcntl.flock(events_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        writer.close()
        fcntl.flock(events_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    gevent.idle()
    assert redis.lpop(FINISHED_QUEUE.format(host=socket.gethostname())) == str(tmp_path / "a1")


class FakeDisk:
    """Makes unbuffered writes succeed partially, and then fail with ENOSPC, as `free_bytes` runs out."""

    def __init__(self, monkeypatch):
        self.free_bytes = 10**9
        disk = self
        real_open = Path.open

        class File(io.FileIO):
            def write(self, data):
                if not disk.free_bytes:
                    raise OSError(errno.ENOSPC, "No space left on device")
                written_bytes = super().write(data[: disk.free_bytes])
                disk.free_bytes -= written_bytes
                return written_bytes

        def open(path, mode="r", *arguments, **options):
            unbuffered = options.get("buffering") == 0
            return File(path, mode) if unbuffered else real_open(path, mode, *arguments, **options)

        monkeypatch.setattr(Path, "open", open)
        monkeypatch.setattr(spool_writer, "RETRY_INTERVAL_SECONDS", 0.001)


@pytest.fixture
def disk(monkeypatch, redis):
    return FakeDisk(monkeypatch)


def is_finalized(directory):
    if not directory.exists():
        return False
    with (directory / EVENTS_FILE).open("rb") as events_file:
        try:
            fcntl.flock(events_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def wait_for_final_events(directory):
    with gevent.Timeout(20):
        while not is_finalized(directory):
            gevent.sleep(0.001)
    return list(map(CALL_EVENT_ADAPTER.validate_json, (directory / EVENTS_FILE).read_bytes().splitlines()))


@pytest.mark.parametrize("free_bytes", [0, 20, 300, 400, 1000])
def test_calls_that_end_on_a_full_disk_are_complete_once_space_is_free(tmp_path, disk, free_bytes, caplog):
    spool = Spool(tmp_path)
    disk.free_bytes = free_bytes
    started_events = [replace(STARTED_EVENT, id=id) for id in ("a1", "b2")]
    for started_event in started_events:
        writer = spool.open_writer(started_event)
        for _ in range(3):
            writer.write_event(NoteEvent(text="Held."))
            writer.caller_audio += b"left" * 100
            writer.flush()
        writer.close()
    gevent.sleep(0.01)
    assert not any(is_finalized(tmp_path / event.id) for event in started_events)
    assert spool.error_message == "No space left on device"
    assert caplog.text.count("CDRs are buffered in memory") == 1
    disk.free_bytes = 10**9
    for started_event in started_events:
        assert wait_for_final_events(tmp_path / started_event.id) == [
            started_event,
            *[NoteEvent(text="Held.")] * 3,
        ]
        assert (tmp_path / started_event.id / "caller.ulaw").read_bytes() == b"left" * 300
    assert (spool.buffered_bytes, spool.error_message) == (0, "")


def test_soft_limit_drops_recording_and_traces_but_keeps_notes_and_voicemail(tmp_path, disk, monkeypatch):
    monkeypatch.setattr(spool_writer, "SOFT_BUFFER_LIMIT_BYTES", 1000)
    monkeypatch.setattr(spool_writer, "SILENCE_BATCH_BYTES", 700)
    spool = Spool(tmp_path)
    writer = spool.open_writer(STARTED_EVENT)
    disk.free_bytes = 0
    writer.caller_audio += b"lost" * 500
    writer.voicemail_audio += b"kept" * 500
    writer.flush()
    assert spool.buffered_bytes < 2200
    writer.write_event(VendorEvent(id="", provider="voice", direction="sent"))
    writer.write_event(NoteEvent(text="Held."))
    disk.free_bytes = 10**9
    writer.caller_audio += b"left"
    writer.close()
    gap = NoteEvent(text=spool_writer.RECORDING_GAP_MESSAGE, problem=True, fault="disk")
    assert wait_for_final_events(tmp_path / "a1") == [STARTED_EVENT, gap, NoteEvent(text="Held.")]
    assert (tmp_path / "a1/caller.ulaw").read_bytes() == SILENCE[:1] * 2000 + b"left"
    assert (tmp_path / "a1/voicemail.ulaw").read_bytes() == b"kept" * 500


def test_a_disk_that_never_recovers_costs_bounded_memory(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(spool_writer, "HARD_BUFFER_LIMIT_BYTES", 1000)
    (tmp_path / "file").touch()
    spool = Spool(tmp_path / "file")
    writer = spool.open_writer(STARTED_EVENT)
    for _ in range(2):
        writer.voicemail_audio += b"left" * 500
        writer.flush()
        assert (writer.voicemail_audio, spool.buffered_bytes) == (b"", 0)
    assert "Truncated the CDR of call a1" in caplog.text
