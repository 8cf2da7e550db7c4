"""The file system backend and the S3 backend, against a real server, behave the same."""

import os
import time

import pytest

from hub import storage
from hub.storage.filesystem import FilesystemStorage
from tests.support.ports import allocate_port

CONTENT = bytes(range(256)) * 1000


@pytest.fixture(params=["directory", "bucket", "prefix in a bucket"])
def backend(request, set_env):
    if request.param != "directory":
        url = request.getfixturevalue("s3_server").create_bucket()
        set_env(AIHUB_STORAGE_URL=url if request.param == "bucket" else f"{url}/our hub/")
    return storage.get_storage()


def write_file(key, content=CONTENT):
    with storage.get_storage().open_writer(key) as file:
        file.write(content)


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["full", "empty"])
def test_a_file_round_trips(backend, content):
    write_file("1/calls/żółć +.wav", content)
    assert storage.read_file("1/calls/żółć +.wav") == content
    assert backend.stat("1/calls/żółć +.wav").size == len(content)
    with backend.as_local_file("1/calls/żółć +.wav") as path:
        assert path.read_bytes() == content


def test_a_reader_can_seek(backend):
    write_file("a")
    with backend.open_reader("a") as file:
        assert file.seek(0, os.SEEK_END) == len(CONTENT)
        for start in (200_001, 3, len(CONTENT) - 2):
            file.seek(start)
            assert file.read(5) == CONTENT[start : start + 5]


def test_a_failed_write_keeps_the_previous_content(backend):
    def write_and_fail():
        with backend.open_writer("a") as file:
            file.write(b"half")
            raise KeyError

    write_file("a", b"earlier")
    with pytest.raises(KeyError):
        write_and_fail()
    assert [
        (stored_file.key, storage.read_file(stored_file.key)) for stored_file in backend.iter_files()
    ] == [("a", b"earlier")]


def test_the_partial_file_of_a_killed_writer_is_deleted(tmp_path):
    root = tmp_path / "files"
    backend = FilesystemStorage(root)
    killed_writer = backend.open_writer("1/killed.wav")
    slow_writer = backend.open_writer("1/slow.wav")
    os.utime(killed_writer.__enter__().name, (0, 0))
    with slow_writer, backend.open_writer("2/next.wav"):
        pass
    assert sorted(path.name for path in root.rglob("*") if path.is_file()) == ["next.wav", "slow.wav"]
    killed_writer.gen.close()


def test_every_operation_on_a_deleted_file_raises_not_found(backend):
    write_file("x/a")
    backend.delete("x/a")
    backend.delete("x/a")
    assert not storage.file_exists("x/a")
    for operation in (
        backend.stat,
        backend.open_reader,
        backend.touch,
        lambda key: backend.as_local_file(key).__enter__(),
    ):
        with pytest.raises(FileNotFoundError):
            operation("x/a")


def test_listing_filters_by_key_prefix(backend):
    for key in ("1/calls/a.wav", "1/calls/a.0.jsonl", "1/calls/b.wav", "10/calls/a.wav"):
        write_file(key, b"x")
    assert {stored_file.key for stored_file in backend.iter_files("1/calls/a.")} == {
        "1/calls/a.wav",
        "1/calls/a.0.jsonl",
    }
    assert len(list(backend.iter_files("1/"))) == 3
    assert not list(backend.iter_files("2/"))


def test_touching_a_file_keeps_its_content(backend):
    write_file("a")
    backend.touch("a")
    assert storage.read_file("a") == CONTENT
    assert time.time() - backend.stat("a").modified_at < 100


def test_a_server_error_is_not_reported_as_a_missing_file(set_env, s3_server):
    wrong_secret_url = s3_server.create_bucket().replace("@", "x@")
    for url in (wrong_secret_url, f"http://hub:secret@127.0.0.1:{allocate_port()}/bucket"):
        set_env(AIHUB_STORAGE_URL=url)
        with pytest.raises(OSError, match="The storage server"):
            storage.file_exists("a")
