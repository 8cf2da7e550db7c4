"""The storage backend for a local directory."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hub.core.paths import rename_durably
from hub.storage.base import StoredFile

PARTIAL_SUFFIX = ".part"
PARTIAL_FILE_TTL_SECONDS = 3600  # Counted from the last write.


class FilesystemStorage:
    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def open_writer(self, key: str) -> Iterator[BinaryIO]:
        partial_path = self._prepare_staging_directory() / f"{secrets.token_hex(8)}{PARTIAL_SUFFIX}"
        (self._root / key).parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            rename_durably(partial_path, self._root / key)  # Durable, since the caller may delete its source.
        finally:
            partial_path.unlink(missing_ok=True)

    def open_reader(self, key: str) -> BinaryIO:
        return (self._root / key).open("rb")

    @contextmanager
    def as_local_file(self, key: str) -> Iterator[Path]:
        self.stat(key)
        yield self._root / key

    def stat(self, key: str) -> StoredFile:
        file_status = (self._root / key).stat()
        return StoredFile(key, file_status.st_size, file_status.st_mtime)

    def touch(self, key: str) -> None:
        os.utime(self._root / key)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def iter_files(self, prefix: str = "") -> Iterator[StoredFile]:
        for directory, _, file_names in os.walk(self._root / prefix.rpartition("/")[0]):
            relative_directory = Path(directory).relative_to(self._root)
            for key in (
                str(relative_directory / name) for name in file_names if not name.endswith(PARTIAL_SUFFIX)
            ):
                with suppress(FileNotFoundError):
                    if key.startswith(prefix):
                        yield self.stat(key)

    def _prepare_staging_directory(self) -> Path:
        """Create the directory for partial files, and delete those that killed processes left in it."""
        directory = self._root / ".unfinished"
        directory.mkdir(parents=True, exist_ok=True)
        for path in directory.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > PARTIAL_FILE_TTL_SECONDS:
                    path.unlink()
        return directory
