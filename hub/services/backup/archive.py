"""The backup format: an uncompressed tar that starts with a manifest and ends with a SHA-256 digest."""

import hashlib
import io
import tarfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, ValidationError

FORMAT_VERSION = 1
MANIFEST_NAME = "aihub-backup.json"
DIGEST_NAME = "sha256"
BLOCK_BYTES = 1 << 20


class InvalidBackupError(Exception):
    """A backup cannot be created or restored. The message is shown to the operator."""


class BackupManifest(BaseModel):
    format: int = FORMAT_VERSION
    version: str  # Of the application.
    revision: str  # Of the database schema.
    made_at: datetime


class _HashingReader:
    """A file wrapper that feeds everything it reads into `digest`."""

    def __init__(self, file: IO[bytes], digest: Any, member: tarfile.TarInfo) -> None:
        self._file = file
        self._digest = digest
        digest.update(f"{member.name} {member.size}\n".encode(errors="surrogateescape"))

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._digest.update(data)
        return data


class BackupWriter:
    """Writes an archive to `file`. The archive is invalid until `finish_archive` is called."""

    def __init__(self, file: IO[bytes], manifest: BackupManifest) -> None:
        self._tar: Any = tarfile.TarFile(fileobj=file, mode="w", copybufsize=BLOCK_BYTES)
        self._digest = hashlib.sha256()
        self.add_bytes(MANIFEST_NAME, manifest.model_dump_json().encode())

    def add_file(self, name: str, file: IO[bytes], size: int) -> None:
        member = tarfile.TarInfo(name)
        member.size = size
        member.mode = 0o600
        member.mtime = int(time.time())
        self._tar.addfile(member, _HashingReader(file, self._digest, member))
        self._tar.members.clear()  # Otherwise memory would grow with the number of files.

    def add_bytes(self, name: str, data: bytes) -> None:
        self.add_file(name, io.BytesIO(data), len(data))

    def finish_archive(self) -> None:
        self.add_bytes(DIGEST_NAME, self._digest.hexdigest().encode())
        self._tar.close()


def read_manifest(path: Path) -> BackupManifest:
    try:
        with tarfile.open(path, "r:") as tar:
            first_member = tar.next()
            if (
                first_member
                and first_member.name == MANIFEST_NAME
                and (file := tar.extractfile(first_member))
            ):
                return BackupManifest.model_validate_json(file.read(BLOCK_BYTES))
    except tarfile.TarError, ValidationError:
        pass
    raise InvalidBackupError(f"{path} is not a backup of AI Hub, or its start is damaged.")


def iter_archive_members(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each member's name and file. The digest is verified only after the last one.

    Raises `InvalidBackupError` if the archive is truncated or corrupt.
    """
    digest = hashlib.sha256()
    try:
        with tarfile.open(path, "r:") as tar:
            while (member := tar.next()) and member.isfile() and _is_safe_name(member.name):
                tar.members.clear()  # type: ignore[attr-defined]
                content: Any = tar.extractfile(member)
                if member.name == DIGEST_NAME:
                    if content.read(BLOCK_BYTES) == digest.hexdigest().encode():
                        return
                    break
                file = _HashingReader(content, digest, member)
                yield member.name, file
                while file.read(BLOCK_BYTES):
                    pass
    except tarfile.TarError:
        pass
    raise InvalidBackupError(f"{path} is cut short or damaged. Nothing was restored.")


def _is_safe_name(name: str) -> bool:
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))
