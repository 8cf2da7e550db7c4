"""The storage backend interface. A missing file raises FileNotFoundError, and other failures OSError."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol


class StorageUnavailableError(OSError):
    """The storage server is unreachable or rejected the request."""


class StoredFile(NamedTuple):
    key: str
    size: int
    modified_at: float  # Unix time


class StorageBackend(Protocol):
    def open_writer(self, key: str) -> AbstractContextManager[BinaryIO]:
        """Open `key` for an atomic write, which takes effect only if the block raises no exception."""

    def open_reader(self, key: str) -> BinaryIO:
        """Open `key` as a seekable binary file."""

    def as_local_file(self, key: str) -> AbstractContextManager[Path]:
        """Provide `key` as a path on this host. The caller must not modify the file."""

    def stat(self, key: str) -> StoredFile: ...

    def touch(self, key: str) -> None: ...

    def delete(self, key: str) -> None:
        """Delete `key`. This is idempotent: a missing file is not an error."""

    def iter_files(self, prefix: str = "") -> Iterator[StoredFile]:
        """Yield the files whose keys start with `prefix`, in no particular order."""
