"""This host's spool: listing the calls that await ingestion, and the RQ job that ingests one.

A call's spool name is `NODE/DIRECTORY`, its path relative to the spool.
"""

import fcntl
import logging
import math
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from hub.cdr.events import EVENTS_FILE, INGEST_ERROR_FILE
from hub.core import logging_config
from hub.core.settings import get_settings
from workers.common.errors import format_exception_line
from workers.ingest.call_importer import import_call

log = logging.getLogger(__name__)

RETRY_DELAY_SECONDS = 10
STALE_DIRECTORY_SECONDS = 3600


def get_spool_name(directory: Path) -> str:
    return f"{directory.parent.name}/{directory.name}"


def iter_pending_calls() -> Iterator[str]:
    """Yield the spool names of finished and orphaned calls.

    A call whose ingestion failed within the last RETRY_DELAY_SECONDS is skipped.
    """
    for directory in get_settings().spool_dir.glob("*/[!.]*/"):
        with _lock_call_directory(directory) as is_locked:
            is_due = is_locked and _get_age_seconds(directory / INGEST_ERROR_FILE) >= RETRY_DELAY_SECONDS
        if is_due:
            yield get_spool_name(directory)


def ingest_call(spool_name: str) -> None:
    """Import a call and delete its directory. After a failure, the directory is kept for a retry."""
    directory = get_settings().spool_dir / spool_name
    with (
        _lock_call_directory(directory) as is_locked,
        logging_config.log_context(_build_log_context(directory)),
    ):
        if not is_locked:
            return
        try:
            import_call(directory)
        except Exception as error:
            _record_failure(directory, error)
        else:
            # Hide it first, so that a crash cannot leave a partly deleted call to be ingested again.
            shutil.rmtree(directory.rename(directory.with_name(f".filed-{directory.name}")))


def remove_stale_directories() -> None:
    """Delete the hidden directories that a crash left partly created or partly deleted."""
    for directory in get_settings().spool_dir.glob("*/.*/"):
        if _get_age_seconds(directory) > STALE_DIRECTORY_SECONDS:
            shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _lock_call_directory(directory: Path) -> Iterator[bool]:
    """Try to lock the call in `directory`, and yield whether that succeeded.

    It fails if the call is missing, if media is still writing it, or if another worker is ingesting it.
    """
    try:
        events_file = (directory / EVENTS_FILE).open("rb")
    except OSError:
        yield False
        return
    with events_file:
        try:
            fcntl.flock(events_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield directory.exists()


def _build_log_context(directory: Path) -> logging_config.LogContext:
    with (
        suppress(OSError, ValueError, LookupError, TypeError),
        (directory / EVENTS_FILE).open("rb") as events_file,
    ):
        return logging_config.LogContext(str(orjson.loads(events_file.readline())["tenant"]), directory.name)
    return logging_config.LogContext(call=directory.name)


def _record_failure(directory: Path, error: Exception) -> None:
    """Write `error` to the call's INGEST_ERROR_FILE. Only the first failure is logged."""
    error_file = directory / INGEST_ERROR_FILE
    if not error_file.exists():
        log.warning(
            "Cannot ingest the call in %s, which is kept for a retry: %s",
            directory,
            format_exception_line(error),
        )
    with suppress(OSError):  # The disk may be full.
        error_file.write_text(format_exception_line(error) + "\n")


def _get_age_seconds(path: Path) -> float:
    """Return the time since `path` was modified, or infinity if it does not exist."""
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return math.inf
