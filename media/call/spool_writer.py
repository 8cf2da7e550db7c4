"""Writing of a call's CDR events and audio to the spool. `hub.cdr.events` describes the directory layout.

Data that cannot be written stays buffered in memory, even after the call ends, until a retry succeeds.
"""

import fcntl
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import gevent
import orjson
from redis import RedisError

from hub.audio.g711 import FRAME_BYTES, SAMPLE_RATE, SILENCE
from hub.cdr.events import (
    AUDIO_FILES,
    EVENTS_FILE,
    FINISHED_QUEUE,
    VOICEMAIL_FILE,
    CallEvent,
    CallStartedEvent,
    NoteEvent,
    SipMessageEvent,
    VendorEvent,
)
from hub.core import host, logging_config
from hub.core.redis_client import get_redis
from hub.monitoring.heartbeat import report_lost_record

RETRY_INTERVAL_SECONDS = 1
# Limits on the bytes that one node buffers. Above the soft limit it drops recordings, SIP traces and vendor
# events, and keeps other events and voicemail. Above the hard limit it truncates CDRs.
SOFT_BUFFER_LIMIT_BYTES = 256_000_000
HARD_BUFFER_LIMIT_BYTES = 384_000_000
SILENCE_BATCH_BYTES = 60 * SAMPLE_RATE  # Per flush, so that filling a long gap does not stall the clock.
RECORDING_GAP_MESSAGE = "The disk took no more, so a part of the recording is silent."

log = logging.getLogger(__name__)


class _AudioChannel:
    """One mu-law audio file and its write buffer."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.buffer = bytearray()
        self.written_bytes = 0
        self.gap_bytes = 0  # Silence to write before `buffer`, in place of dropped audio.

    def flush(self) -> None:
        if self.gap_bytes or self.buffer:
            with self.path.open("ab", buffering=0) as file:
                if self.gap_bytes:
                    silence_bytes = file.write(SILENCE[:1] * min(self.gap_bytes, SILENCE_BATCH_BYTES))
                    self.written_bytes += silence_bytes
                    self.gap_bytes -= silence_bytes
                while self.buffer and not self.gap_bytes:
                    self.written_bytes += _write_partial(self.buffer, file)

    def drop_buffer(self) -> None:
        self.gap_bytes += len(self.buffer)
        self.buffer.clear()


class CallWriter:
    """Writes one call's spool directory. Disk errors never propagate to the call."""

    def __init__(self, spool: Spool, started_event: CallStartedEvent) -> None:
        self.directory = spool.directory / started_event.id
        self._spool = spool
        self._channels = [_AudioChannel(self.directory / name) for name in (*AUDIO_FILES, VOICEMAIL_FILE)]
        self._recording_channels = self._channels[: len(AUDIO_FILES)]
        self.caller_audio, self.agent_audio, self.voicemail_audio = (
            channel.buffer for channel in self._channels
        )
        self._event_buffer = bytearray()
        self._reference_count = 1
        self._buffered_bytes = 0
        self._events_file: BinaryIO | None = None
        self._has_gap = False
        self._is_closed = False
        self._log_context = logging_config.LogContext(started_event.tenant, started_event.id)
        self.write_event(started_event)
        self.flush()

    def write_event(self, event: CallEvent) -> None:
        if not (self._spool.is_over_soft_limit and isinstance(event, VendorEvent | SipMessageEvent)):
            self._event_buffer += orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)

    def pad_recording(self, frame_count: int) -> None:
        """Pad both channels with silence to `frame_count` frames, to keep them aligned with call time."""
        for channel in self._recording_channels:
            channel_bytes = channel.written_bytes + channel.gap_bytes + len(channel.buffer)
            channel.buffer += SILENCE[:1] * (frame_count * FRAME_BYTES - channel_bytes)

    def flush(self) -> None:
        if self._is_closed:
            self._discard_buffers()
            return
        try:
            self._write_buffers()
        except OSError as error:
            self._spool.report_write_error(error)
            self._enforce_buffer_limits()
        self._update_buffered_bytes()

    def add_reference(self) -> None:
        """Keep the writer open until one more call of `close`."""
        self._reference_count += 1

    def close(self) -> None:
        self._reference_count -= 1
        if self._reference_count:
            self.flush()
        elif not self._try_finalize():
            self._spool.schedule_retry(self._try_finalize)

    def _try_finalize(self) -> bool:
        """Flush, then release the directory lock and return True if nothing remains buffered.

        The lock is held until then, or the worker would ingest a partial call.
        """
        self.flush()
        if self._event_buffer or any(channel.buffer or channel.gap_bytes for channel in self._channels):
            return False
        self._release_lock()
        gevent.spawn(self._notify_worker)
        return True

    def _write_buffers(self) -> None:
        if self._events_file is None:
            self._events_file = self._create_directory()
        while self._event_buffer:
            _write_partial(self._event_buffer, self._events_file)
        for channel in reversed(self._channels):  # Voicemail takes priority over the recording.
            channel.flush()

    def _create_directory(self) -> BinaryIO:
        """Create the call's directory atomically, and return its events file, locked."""
        temporary_directory = self.directory.with_name(f".{self.directory.name}")
        temporary_directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as on_error:
            events_file = on_error.enter_context((temporary_directory / EVENTS_FILE).open("wb", buffering=0))
            fcntl.flock(events_file, fcntl.LOCK_EX)
            event_bytes = self._event_buffer.copy()
            while event_bytes:
                _write_partial(event_bytes, events_file)
            temporary_directory.rename(self.directory)
            on_error.pop_all()
        self._event_buffer.clear()
        return events_file

    def _enforce_buffer_limits(self) -> None:
        self._update_buffered_bytes()
        if self._spool.is_over_soft_limit and any(channel.buffer for channel in self._recording_channels):
            if not self._has_gap:
                self.write_event(
                    NoteEvent(
                        at=self._recording_channels[0].written_bytes / SAMPLE_RATE,
                        text=RECORDING_GAP_MESSAGE,
                        problem=True,
                        fault="disk",
                    )
                )
                report_lost_record(self._spool.error_message)
            self._has_gap = True
            for channel in self._recording_channels:
                channel.drop_buffer()
            self._update_buffered_bytes()
        if self._spool.buffered_bytes > HARD_BUFFER_LIMIT_BYTES:
            with logging_config.log_context(self._log_context):
                log.error(
                    "Truncated the CDR of call %s: the spool buffers more than %d bytes.",
                    self.directory.name,
                    HARD_BUFFER_LIMIT_BYTES,
                )
            if not self._has_gap:
                report_lost_record(self._spool.error_message)
            self._release_lock()
            self._discard_buffers()

    def _update_buffered_bytes(self) -> None:
        buffered_bytes = len(self._event_buffer) + sum(len(channel.buffer) for channel in self._channels)
        self._spool.add_buffered_bytes(buffered_bytes - self._buffered_bytes)
        self._buffered_bytes = buffered_bytes

    def _discard_buffers(self) -> None:
        self._event_buffer.clear()
        for channel in self._channels:
            channel.buffer.clear()
            channel.gap_bytes = 0

    def _release_lock(self) -> None:
        self._is_closed = True
        if self._events_file:
            with suppress(OSError):  # A network file system may report write errors only on close.
                self._events_file.close()

    def _notify_worker(self) -> None:
        with suppress(RedisError):  # The worker also polls the spool directory.
            get_redis().lpush(FINISHED_QUEUE.format(host=host.get_host_name()), str(self.directory))


class Spool:
    """A node's spool directory, with the buffer accounting and retries that its writers share."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.buffered_bytes = 0  # Data that could not be written yet.
        self.error_message = ""  # The last write error, while `buffered_bytes` is not 0.
        self._pending_finalizers: list[Callable[[], bool]] = []

    @property
    def is_over_soft_limit(self) -> bool:
        return self.buffered_bytes > SOFT_BUFFER_LIMIT_BYTES

    def open_writer(self, started_event: CallStartedEvent) -> CallWriter:
        return CallWriter(self, started_event)

    def report_write_error(self, error: OSError) -> None:
        if not self.error_message:
            log.error("Cannot write to the spool, so CDRs are buffered in memory: %s", error)
        self.error_message = error.strerror or str(error)

    def add_buffered_bytes(self, delta_bytes: int) -> None:
        self.buffered_bytes += delta_bytes
        if self.error_message and not self.buffered_bytes:
            log.info("The spool has no CDRs buffered in memory any more.")
            self.error_message = ""

    def schedule_retry(self, try_finalize: Callable[[], bool]) -> None:
        """Call `try_finalize` periodically until it returns True."""
        self._pending_finalizers.append(try_finalize)
        if len(self._pending_finalizers) == 1:
            gevent.spawn(self._retry_finalizers)

    def _retry_finalizers(self) -> None:
        while self._pending_finalizers:
            gevent.sleep(RETRY_INTERVAL_SECONDS)
            while self._pending_finalizers and self._pending_finalizers[0]():
                gevent.sleep(0.001)  # Yield to the media clock.
                del self._pending_finalizers[0]
            if self._pending_finalizers:
                # Rotate, so that one unwritable directory does not block the others.
                self._pending_finalizers.append(self._pending_finalizers.pop(0))


def _write_partial(buffer: bytearray, file: BinaryIO) -> int:
    """Write once, and remove the written bytes from `buffer`. A nearly full disk writes only some."""
    written_bytes = file.write(buffer)
    del buffer[:written_bytes]
    return written_bytes
