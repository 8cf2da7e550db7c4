"""Incremental scanning of a directory tree for recordings and voicemail."""

import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hub.audio.format_detection import AUDIO_SUFFIXES
from hub.config.upload_metadata import split_leg_suffix
from hub.core.settings import get_settings

log = logging.getLogger(__name__)

MTIME_RESOLUTION_SECONDS = 2  # On the coarsest file systems, two changes within this time share an mtime.
_SUFFIX_RANKS = {suffix: rank for rank, suffix in enumerate(AUDIO_SUFFIXES)}
_VOICEMAIL_STEM = re.compile(r"msg\d{4}")
_GREETING_STEMS = {"unavail", "busy", "greet", "temp"}


class RecordingFiles(NamedTuple):
    """The files of one recording or voicemail, in the best of its available formats."""

    directory: Path
    name: str
    audio_names: tuple[str, ...]  # One mixed file, or the caller's and the callee's.
    metadata_name: str = ""  # The .txt file of a voicemail.

    @property
    def key(self) -> str:
        return f"{self.directory}/{self.name}"

    @property
    def paths(self) -> list[Path]:
        return [self.directory / name for name in (*self.audio_names, self.metadata_name) if name]


@dataclass
class _DirectoryListing:
    mtime_ns: int | None = None
    files: set[tuple[str, int]] = field(default_factory=set)  # (name, inode)
    subdirectories: list[Path] = field(default_factory=list)


class DirectoryScanner:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[Path, _DirectoryListing] = defaultdict(_DirectoryListing)
        self._unreadable: set[Path] = set()

    def iter_changed_recordings(self) -> Iterator[RecordingFiles]:
        """Yield the recordings that may have changed since the last scan.

        An unchanged directory costs one `stat` call.
        """
        pending_directories = [self._root]
        while pending_directories:
            directory = pending_directories.pop()
            try:
                yield from self._scan_directory(directory, self._listings[directory])
            except OSError as error:
                del self._listings[directory]
                if directory not in self._unreadable:
                    log.warning("Cannot read %s: %s.", directory, error.strerror)
                self._unreadable.add(directory)
            else:
                pending_directories += self._listings[directory].subdirectories

    def _scan_directory(self, directory: Path, listing: _DirectoryListing) -> Iterator[RecordingFiles]:
        status = directory.stat()
        if status.st_mtime_ns == listing.mtime_ns:
            return
        is_mtime_stable = abs(time.time() - status.st_mtime) > MTIME_RESOLUTION_SECONDS
        with os.scandir(directory) as entries:
            files = set()
            subdirectories = []
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if entry.is_file():
                    files.add((entry.name, entry.inode()))
                # Asterisk writes unfinished voicemail in `tmp`.
                elif entry.is_dir(follow_symlinks=False) and entry.name != "tmp":
                    subdirectories.append(directory / entry.name)
        # Asterisk renumbers voicemail files and reuses inodes, so all of them count as changed.
        new_stems = {_get_stem(name) for name, _ in files - listing.files}
        names = [name for name, _ in files if name.startswith("msg") or _get_stem(name) in new_stems]
        listing.files = files
        listing.mtime_ns = status.st_mtime_ns if is_mtime_stable else None
        listing.subdirectories = sorted(set(subdirectories) - {get_settings().data_dir}, reverse=True)
        yield from group_recording_files(directory, sorted(names))


def group_recording_files(directory: Path, names: Iterable[str]) -> Iterator[RecordingFiles]:
    """Group the file `names` in `directory` into recordings, skipping voicemail greetings."""
    groups = defaultdict(list)
    for name in names:
        groups[_get_stem(name)].append(name)
    for stem, files in groups.items():
        name_by_leg: dict[str, str] = {}
        for _, name in sorted((rank, name) for name in files if (rank := _get_suffix_rank(name)) is not None):
            name_by_leg.setdefault(split_leg_suffix(name)[1], name)
        if _VOICEMAIL_STEM.fullmatch(stem):
            if "" in name_by_leg and f"{stem}.txt" in files:  # Asterisk writes the .txt last.
                yield RecordingFiles(directory, stem, (name_by_leg[""],), f"{stem}.txt")
        elif "in" in name_by_leg and "out" in name_by_leg:
            yield RecordingFiles(directory, stem, (name_by_leg["in"], name_by_leg["out"]))
        elif name_by_leg and stem not in _GREETING_STEMS:
            yield RecordingFiles(directory, stem, (name_by_leg[min(name_by_leg)],))


def _get_stem(name: str) -> str:
    """Strip the extension and leg suffix. This runs for every file, and is faster than `split_leg_suffix`."""
    return name.rpartition(".")[0].removesuffix("-in").removesuffix("-out")


def _get_suffix_rank(name: str) -> int | None:
    suffix = name[name.rfind(".") :]
    return _SUFFIX_RANKS.get(suffix, _SUFFIX_RANKS.get(suffix.lower()))
