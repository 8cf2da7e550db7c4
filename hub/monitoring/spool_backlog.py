"""The finished calls in this host's spool that have not been ingested yet."""

import fcntl
import os
import time
from contextlib import suppress

from pydantic import BaseModel

from hub.cdr.events import EVENTS_FILE, INGEST_ERROR_FILE
from hub.core.settings import get_settings

MAX_ERROR_CHARS = 300


class SpoolBacklog(BaseModel):
    waiting: int = 0
    oldest_seconds: float = 0
    stuck: int = 0  # How many of the waiting calls have failed to be ingested.
    problem: str = ""  # The ingest error of one of those.


def measure_spool_backlog() -> SpoolBacklog:
    backlog = SpoolBacklog()
    for call_directory in get_settings().spool_dir.glob("*/[!.]*/"):
        # OSError skips a call that is active, is being ingested or has just been. For a call without an
        # ingest error file, it skips the last two statements.
        with suppress(OSError), (call_directory / EVENTS_FILE).open("rb") as events_file:
            fcntl.flock(events_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(events_file, fcntl.LOCK_UN)
            backlog.waiting += 1
            age_seconds = time.time() - os.fstat(events_file.fileno()).st_mtime
            backlog.oldest_seconds = max(backlog.oldest_seconds, age_seconds)
            error_message = (call_directory / INGEST_ERROR_FILE).read_text(errors="replace").strip()
            backlog.stuck += 1
            backlog.problem = error_message[:MAX_ERROR_CHARS] or backlog.problem
    return backlog
