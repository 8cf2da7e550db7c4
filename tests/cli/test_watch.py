"""`aihub watch`: which files it uploads, and when."""

import os
import time

import pytest

from cli.watch.upload_clients import HubUnavailableError, LocalUploadClient
from cli.watch.upload_state import UploadStateStore
from cli.watch.watcher import DirectoryWatcher
from hub.db.tables import CallRow
from tests.support.audio_files import build_wav, clear_wav_lengths, generate_tone_samples, interleave_pcm
from tests.support.factories import sample_data


class FakePbx:
    """A PBX's spool directory, with a watcher whose clock the test controls."""

    def __init__(self, directory, tenant_scope):
        self.root = directory / "spool"
        self.root.mkdir()
        self.client = LocalUploadClient("acme")
        self._directory = directory
        self._tenant_scope = tenant_scope
        self._clock_offset_seconds = 0
        self.restart_watcher()

    def write_file(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def restart_watcher(self, state_file="state.db"):
        state_store = UploadStateStore(self._directory / state_file)
        self._watcher = DirectoryWatcher(
            self.root, self.client, state_store, lambda: time.time() + self._clock_offset_seconds
        )

    def scan_after(self, seconds):
        """Run the watcher with its clock `seconds` ahead, and return all uploaded calls."""
        self._clock_offset_seconds = seconds
        while self._watcher.scan_and_upload():
            pass
        query = self._tenant_scope.select(CallRow).order_by(CallRow.file_name)
        return list(self._tenant_scope.session.scalars(query))


@pytest.fixture
def pbx(tmp_path, session, monkeypatch):
    tenant_scope = sample_data.create_sample_tenant(session, "acme", "+15550100")
    monkeypatch.setattr(
        "cli.watch.upload_clients.open_existing_session", lambda **_: type(session)(session.get_bind())
    )
    return FakePbx(tmp_path, tenant_scope)


def write_voicemail(pbx, name, message_id):
    metadata = (
        f'[message]\norigmailbox=9\ncallerid="A" <+1555010{message_id}>\n'
        f"origtime=1798789643\nmsg_id=1-{message_id}\n"
    )
    for suffix, content in {
        "wav": build_wav(generate_tone_samples(message_id)),
        "sln": interleave_pcm(generate_tone_samples(message_id)),
        "txt": metadata.encode(),
    }.items():
        pbx.write_file(f"204/INBOX/{name}.{suffix}", content)


def move_voicemail(pbx, old_name, new_name):
    for suffix in ("wav", "sln", "txt"):
        os.renames(pbx.root / f"204/{old_name}.{suffix}", pbx.root / f"204/{new_name}.{suffix}")


def test_a_voicemail_is_uploaded_once_wherever_it_moves(pbx):
    write_voicemail(pbx, "msg0000", 300)
    write_voicemail(pbx, "msg0001", 400)
    for ignored_name in ("tmp/Ab12Cd.wav", "unavail.wav", "INBOX/msg0002.wav"):
        pbx.write_file(f"204/{ignored_name}", build_wav(generate_tone_samples(700)))
    assert len(pbx.scan_after(10)) == 2
    move_voicemail(pbx, "INBOX/msg0000", "Old/msg0000")
    move_voicemail(pbx, "INBOX/msg0001", "INBOX/msg0000")
    write_voicemail(pbx, "msg0001", 500)
    assert len(pbx.scan_after(10)) == 3
    pbx.restart_watcher("empty-state.db")
    voicemails = sorted((call.voicemail.number, call.caller) for call in pbx.scan_after(10))
    assert voicemails == [("204", f"+1555010{message_id}") for message_id in (300, 400, 500)]


def test_a_recording_waits_until_it_is_closed(pbx):
    pbx.write_file("a.wav", clear_wav_lengths(build_wav(generate_tone_samples(300))))
    pbx.write_file("b.sln", interleave_pcm(generate_tone_samples(400)))
    pbx.write_file("c.sln", interleave_pcm(generate_tone_samples(500, 4))[:32768])
    assert pbx.scan_after(25) == []
    with (pbx.root / "b.sln").open("ab"):
        assert pbx.scan_after(600) == []
    pbx.write_file("a.wav", build_wav(generate_tone_samples(300)))
    assert [call.file_name for call in pbx.scan_after(600)] == ["a.wav", "b.sln"]


def test_channel_files_and_converted_copies_become_one_call(pbx):
    pbx.write_file("2027/a-in.wav", build_wav(generate_tone_samples(300)))
    assert pbx.scan_after(10) == []
    pbx.write_file("2027/a-out.wav", build_wav(generate_tone_samples(400)))
    pbx.write_file("2027/a.sln", interleave_pcm(generate_tone_samples(500)))
    assert len(pbx.scan_after(10)) == 1
    for side in ("in", "out"):
        (pbx.root / f"2027/a-{side}.wav").unlink()
    pbx.restart_watcher()
    assert [call.file_name for call in pbx.scan_after(100)] == ["a-in.wav, a-out.wav"]


def test_an_unavailable_hub_and_an_invalid_file_lose_no_recording(pbx, monkeypatch, caplog):
    def raise_unavailable(*_):
        raise HubUnavailableError

    pbx.write_file("a.wav", build_wav(generate_tone_samples(300)))
    pbx.write_file("b.mp3", b"some words")
    with monkeypatch.context() as patch:
        patch.setattr(pbx.client, "upload_recording", raise_unavailable)
        with pytest.raises(HubUnavailableError):
            pbx.scan_after(100)
    assert len(pbx.scan_after(100)) == 1
    assert "b.mp3 is not an audio file" in caplog.text
    monkeypatch.setattr(pbx.client, "upload_recording", raise_unavailable)
    (pbx.root / "b.mp3").unlink()
    pbx.restart_watcher()
    assert len(pbx.scan_after(100)) == 1
