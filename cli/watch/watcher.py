"""Uploads each finished recording and voicemail in a directory tree once."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from cli.common.terminal import sanitize_terminal_text
from cli.watch import asterisk_voicemail, write_completion
from cli.watch.directory_scanner import DirectoryScanner, RecordingFiles
from cli.watch.upload_clients import HubUnavailableError, UploadClient
from cli.watch.upload_state import UploadStateStore
from hub.config.upload_metadata import MAX_UPLOAD_BYTES, UploadMetadata, split_leg_suffix
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.calls.audio_import import UploadedAudio

log = logging.getLogger(__name__)

TIME_SLICE_SECONDS = 5  # Upload time between scans, so that new recordings overtake a backlog.
FULL_RESCAN_INTERVAL_SECONDS = 3600  # Overwriting a file does not change its directory's mtime.


class DirectoryWatcher:
    def __init__(
        self,
        root: Path,
        client: UploadClient,
        state_store: UploadStateStore,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._root = root
        self._client = client
        self._state_store = state_store
        self._clock = clock
        self._scanner = DirectoryScanner(root)
        self._scanner_created_at = clock()
        self.pending: dict[str, RecordingFiles] = {}  # Processed in reverse order.
        self.rejected: dict[str, str] = {}  # Fingerprints. Retried after a change or a restart.
        self._unchanged_since: dict[str, tuple[str, float]] = {}

    def scan_and_upload(self) -> bool:
        """Scan, then upload for up to TIME_SLICE_SECONDS. Return True if the time ran out.

        Raises:
            HubUnavailableError: An upload failed, and should be retried later.
        """
        if self._clock() - self._scanner_created_at > FULL_RESCAN_INTERVAL_SECONDS:
            self._scanner = DirectoryScanner(self._root)
            self._scanner_created_at = self._clock()
        for recording in self._scanner.iter_changed_recordings():
            self.pending[recording.key] = recording
        started_at = self._clock()
        get_open_files = cache(write_completion.find_files_open_for_writing)
        for recording in reversed(list(self.pending.values())):
            try:
                is_done = self._process_recording(recording, started_at, get_open_files)
            except HubUnavailableError:
                # Retry it last, in case this recording is what makes the hub fail.
                self.pending = {recording.key: self.pending.pop(recording.key)} | self.pending
                raise
            except FileNotFoundError:  # If it was renamed, the next scan finds it.
                is_done = True
            except OSError as error:
                self._mark_rejected(recording, "unreadable", f"{error.strerror}.")
                is_done = False
            if is_done:
                del self.pending[recording.key]
                self._unchanged_since.pop(recording.key, None)
                if self._clock() - started_at > TIME_SLICE_SECONDS:
                    return True
        return False

    def _process_recording(
        self, recording: RecordingFiles, now: float, get_open_files: Callable[[], set[tuple[int, int]]]
    ) -> bool:
        """Upload or reject `recording`. Return False if it may still be being written."""
        statuses = [path.stat() for path in recording.paths]
        fingerprint = _build_fingerprint(recording, statuses)
        if self._was_uploaded(recording, fingerprint) or self.rejected.get(recording.key) == fingerprint:
            return True
        modified_at = max(status.st_mtime for status in statuses)
        if self._unchanged_since.get(recording.key, ("",))[0] != fingerprint:
            # The PBX's clock may be ahead of this host's.
            self._unchanged_since[recording.key] = fingerprint, min(modified_at, now)
        if now - self._unchanged_since[recording.key][1] < _get_required_idle_seconds(recording):
            return False
        if any((status.st_dev, status.st_ino) in get_open_files() for status in statuses):
            return False
        with ExitStack() as open_files:
            channels = [
                UploadedAudio(open_files.enter_context((recording.directory / name).open("rb")), name)
                for name in recording.audio_names
            ]
            metadata_text = ""
            if recording.metadata_name:
                metadata_path = recording.directory / recording.metadata_name
                metadata_text = asterisk_voicemail.read_voicemail_metadata(metadata_path)
            if _build_fingerprint(recording, [path.stat() for path in recording.paths]) != fingerprint:
                return False  # Asterisk renumbered the files while they were being opened.
            try:
                if sum(status.st_size for status in statuses) > MAX_UPLOAD_BYTES:
                    raise InvalidInputError(
                        ValidationIssue((), f"It is larger than {MAX_UPLOAD_BYTES // 10**9} GB.")
                    )
                if recording.metadata_name:
                    metadata = asterisk_voicemail.parse_voicemail_metadata(metadata_text, recording.directory)
                else:
                    ended_at = datetime.fromtimestamp(min(modified_at, now), UTC)
                    metadata = UploadMetadata().model_copy(update={"ended_at": ended_at})
                self._upload_recording(recording, channels, metadata)
            except InvalidInputError as error:
                self._mark_rejected(recording, fingerprint, str(error))
                return True
        self._state_store.set_state(recording.key, fingerprint)
        self.rejected.pop(recording.key, None)
        return True

    def _was_uploaded(self, recording: RecordingFiles, fingerprint: str) -> bool:
        """Return whether `recording` needs no upload.

        A copy that was converted to another format counts as uploaded, unless the upload had only one of
        two channels.
        """
        uploaded_fingerprint = self._state_store.get_state(recording.key)
        if uploaded_fingerprint == fingerprint or not uploaded_fingerprint or recording.metadata_name:
            return uploaded_fingerprint == fingerprint
        audio_names = tuple(uploaded_fingerprint.split("/")[::2])
        return audio_names != recording.audio_names and not _is_single_channel(audio_names)

    def _upload_recording(
        self, recording: RecordingFiles, channels: list[UploadedAudio], metadata: UploadMetadata
    ) -> None:
        if recording.metadata_name and self._state_store.get_state(metadata.external_id):
            return
        is_new = self._client.upload_recording(channels, metadata)
        log.info(
            "%s: %s", self._get_display_path(recording), "Added." if is_new else "The hub has it already."
        )
        if recording.metadata_name:
            self._state_store.set_state(metadata.external_id, "sent")

    def _mark_rejected(self, recording: RecordingFiles, fingerprint: str, reason: str) -> None:
        if self.rejected.get(recording.key) != fingerprint:
            log.warning(
                "%s: Not added. %s", self._get_display_path(recording), sanitize_terminal_text(reason)
            )
        self.rejected[recording.key] = fingerprint

    def _get_display_path(self, recording: RecordingFiles) -> str:
        return sanitize_terminal_text(str(recording.paths[0].relative_to(self._root)))


def _build_fingerprint(recording: RecordingFiles, statuses: list[os.stat_result]) -> str:
    """Encode the name, size, mtime and inode of each file. This format is stored."""
    pairs = zip(recording.paths, statuses, strict=True)
    return "/".join(
        f"{path.name}/{status.st_size} {status.st_mtime_ns} {status.st_ino}" for path, status in pairs
    )


def _is_single_channel(audio_names: tuple[str, ...]) -> bool:
    return len(audio_names) == 1 and bool(split_leg_suffix(audio_names[0])[1])


def _get_required_idle_seconds(recording: RecordingFiles) -> int:
    if recording.metadata_name:  # Asterisk closes a voicemail before moving it into the mailbox.
        return write_completion.CLOSED_FILE_IDLE_SECONDS
    other_channel_seconds = (
        write_completion.HEADERLESS_FILE_IDLE_SECONDS if _is_single_channel(recording.audio_names) else 0
    )
    return max(other_channel_seconds, *map(write_completion.get_required_idle_seconds, recording.paths))
