"""Detection of finished recordings. An unchanged size is not enough, because recorders buffer writes."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from hub.audio import format_detection

CLOSED_FILE_IDLE_SECONDS = 2
HEADERLESS_FILE_IDLE_SECONDS = 60  # Asterisk's 32 KiB buffer holds 20 s of GSM, or 33 s of G.729.
ABANDONED_FILE_IDLE_SECONDS = 3600
WRITE_BUFFER_BYTES = 4096  # Every recorder's buffer is a multiple of this, so an open file's size is too.


def get_required_idle_seconds(path: Path) -> int:
    """Return how long `path` must stay unmodified before it counts as finished."""
    with path.open("rb") as file:
        header = format_detection.parse_wav_header(file)
        size = format_detection.get_file_size(file)
    if header and (not header.is_finalized or header.is_truncated or not header.actual_bytes):
        return ABANDONED_FILE_IDLE_SECONDS
    if header and header.declared_bytes <= header.actual_bytes + 1:
        return CLOSED_FILE_IDLE_SECONDS
    return HEADERLESS_FILE_IDLE_SECONDS if size % WRITE_BUFFER_BYTES else ABANDONED_FILE_IDLE_SECONDS


def find_files_open_for_writing() -> set[tuple[int, int]]:
    """Return the (device, inode) of each file open for writing, for the processes visible in /proc."""
    open_files = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError), os.scandir(process / "fd") as links:
            for link in links:
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        status = link.stat()
                        open_files.add((status.st_dev, status.st_ino))
    return open_files
