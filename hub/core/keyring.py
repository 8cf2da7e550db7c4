"""The secret key and, during a key rotation, the previous or next key."""

import os
import secrets
from pathlib import Path
from typing import NamedTuple

from hub.core.paths import rename_durably
from hub.core.settings import get_settings


class Keyring(NamedTuple):
    current: str  # The key that encrypts and signs. The others only decrypt and verify.
    old: str = ""
    next: str = ""

    @property
    def accepted_keys(self) -> list[str]:
        return [key for key in self if key]


# The lines of each key file, with its (inode, mtime) when they were read.
_key_file_cache: dict[Path, tuple[tuple[int, int], list[str]]] = {}


def get_key_file_path() -> Path:
    """Return the key file's path. Line 1 is the current key; during a rotation, line 2 is the old key."""
    return get_settings().data_dir / "secret.key"


def read_keyring() -> Keyring:
    """Read the keys from the environment or the key file.

    A changed file is read again, so a key rotation needs no restart.
    """
    settings = get_settings()
    keys = [settings.secret_key] if settings.secret_key else _read_key_lines(get_key_file_path())
    old_key = keys[1] if len(keys) > 1 else ""
    return Keyring(keys[0], settings.old_secret_key or old_key, settings.next_secret_key)


def generate_key() -> str:
    return secrets.token_urlsafe(48)


def write_key_file(current: str, old: str = "") -> None:
    """Replace the key file atomically and durably, before anything is encrypted with `current`."""
    temporary_path = get_key_file_path().with_suffix(".new")
    temporary_path.touch(mode=0o600)
    with temporary_path.open("w") as key_file:
        key_file.write(f"{current}\n{old}".strip())
        key_file.flush()
        os.fsync(key_file.fileno())
    rename_durably(temporary_path, get_key_file_path())


def _read_key_lines(path: Path) -> list[str]:
    try:
        file_status = path.stat()
        file_version = file_status.st_ino, file_status.st_mtime_ns
        if path not in _key_file_cache or _key_file_cache[path][0] != file_version:
            if not (lines := path.read_text().strip().splitlines()):
                raise OSError(0, "It is empty", str(path))
            _key_file_cache[path] = file_version, [line.strip() for line in lines]
    except OSError:
        if path not in _key_file_cache:  # With cached keys, a disk failure must not stop calls.
            raise
    return _key_file_cache[path][1]
