"""The record of uploaded files. Losing it costs only time, because uploads are idempotent."""

import os
import sqlite3
from pathlib import Path


class UploadStateStore:
    """A persistent key-value store in SQLite. An unknown key has the empty state."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, isolation_level=None, timeout=15)
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.execute("PRAGMA synchronous = NORMAL")
        self._database.execute("CREATE TABLE IF NOT EXISTS sent (key PRIMARY KEY, state) WITHOUT ROWID")

    def get_state(self, key: str) -> str:
        row = self._database.execute("SELECT state FROM sent WHERE key = ?", [os.fsencode(key)]).fetchone()
        return os.fsdecode(row[0]) if row else ""

    def set_state(self, key: str, state: str) -> None:
        self._database.execute("REPLACE INTO sent VALUES (?, ?)", [os.fsencode(key), os.fsencode(state)])
