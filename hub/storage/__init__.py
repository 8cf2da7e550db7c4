"""Storage for recordings and other large files: a local directory, or an S3 bucket shared by hosts."""

from functools import cache

from hub.core.settings import get_settings
from hub.storage.base import StorageBackend
from hub.storage.filesystem import FilesystemStorage


@cache
def get_storage() -> StorageBackend:
    """Return the S3 backend if AIHUB_STORAGE_URL is set, and otherwise the file system backend."""
    if url := get_settings().storage_url:
        from hub.storage.s3 import S3Storage  # Deferred, because botocore is slow to import.

        return S3Storage(url)
    return FilesystemStorage(get_settings().data_dir / "files")


def read_file(key: str) -> bytes:
    with get_storage().open_reader(key) as file:
        return file.read()


def read_file_if_exists(key: str) -> bytes | None:
    """Return the content of `key`, or None. On S3 this takes one request less than checking first."""
    try:
        return read_file(key)
    except FileNotFoundError:
        return None


def file_exists(key: str) -> bool:
    try:
        get_storage().stat(key)
    except FileNotFoundError:
        return False
    return True
