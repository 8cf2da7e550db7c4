"""Purging deleted data from SQLite's files. On PostgreSQL, that is left to autovacuum.

`PRAGMA secure_delete` zeroes a deleted row. However, the FTS5 index keeps deleted words until its segments
are merged, the write-ahead log keeps old pages until it is truncated, and a rebalanced page may keep a
copy of a row in its free space until a VACUUM.
"""

from sqlalchemy import text
from sqlalchemy.orm import Session

from hub.db.search_ddl import INDEX_NAME

MERGE_BATCH_PAGES = 200  # FTS5 index pages to merge in one transaction.
MAX_VACUUM_BYTES = 100_000_000  # A VACUUM blocks all writers until it ends.


def begin_secure_delete(session: Session) -> None:
    """Start merging all index segments. Call it once: restarting it on a busy hub may never finish."""
    if session.get_bind().dialect.name == "sqlite":
        _merge_index_segments(session, -MERGE_BATCH_PAGES)


def run_secure_delete_step(session: Session, *, ignore_size_limit: bool = False) -> bool:
    """Run and commit one step of the purge. Return whether the purge is complete.

    The VACUUM is skipped above `MAX_VACUUM_BYTES`, unless `ignore_size_limit` is set.
    """
    if session.get_bind().dialect.name != "sqlite":
        return True
    if _merge_index_segments(session, MERGE_BATCH_PAGES) or not _truncate_wal(session):
        return False
    size_bytes = session.scalar(
        text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    )
    if ignore_size_limit or size_bytes <= MAX_VACUUM_BYTES:
        session.execute(text("VACUUM"))
    return _truncate_wal(session)


def _truncate_wal(session: Session) -> bool:
    """Truncate the write-ahead log. Return False if a long read, such as a backup, prevents it."""
    previous_timeout_ms = session.scalar(text("PRAGMA busy_timeout"))
    # The checkpoint blocks writers while it waits for readers.
    session.execute(text("PRAGMA busy_timeout = 100"))
    try:
        return not session.execute(text("PRAGMA wal_checkpoint(TRUNCATE)")).one().busy
    finally:
        session.execute(text(f"PRAGMA busy_timeout = {previous_timeout_ms}"))
        session.commit()


def _merge_index_segments(session: Session, page_count: int) -> bool:
    """Run one FTS5 merge step and commit. Return whether it merged anything."""
    total_changes = text("SELECT total_changes()")
    changes_before = session.scalar(total_changes)
    session.execute(text(f"INSERT INTO {INDEX_NAME} ({INDEX_NAME}, rank) VALUES ('merge', {page_count})"))
    has_merged: bool = session.scalar(total_changes) - changes_before > 1
    session.commit()
    return has_merged
