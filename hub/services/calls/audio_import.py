"""Importing audio from another phone system as a call or a voicemail."""

import hashlib
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy.exc import IntegrityError

from hub import storage
from hub.audio import format_detection, recording
from hub.audio.g711 import SAMPLE_RATE
from hub.cdr.events import AUDIO_FILES, CALL_EVENT_ADAPTER, CallDirection, LegStartedEvent
from hub.config.telephony.extensions import Extension
from hub.config.upload_metadata import MAX_UPLOAD_BYTES, MAX_UPLOAD_SECONDS, UploadMetadata
from hub.db.tables import CallRow, LegRow, ResourceRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.audit.log import OPERATOR_ACTOR, Actor, record_audit_entry
from hub.services.calls import post_processing, recordings

MAX_FILE_NAME_CHARS = 200


class UploadedAudio(NamedTuple):
    file: IO[bytes]
    original_name: str

    @property
    def name(self) -> str:
        name = self.original_name.replace("\\", "/").rpartition("/")[2]
        return "".join(filter(str.isprintable, name))[-MAX_FILE_NAME_CHARS:] or "The file"


class ImportedCall(NamedTuple):
    call: CallRow
    is_new: bool  # False if the same audio or `external_id` was imported before.


def import_call_audio(
    tenant_scope: TenantScope,
    uploads: Sequence[UploadedAudio],
    metadata: UploadMetadata,
    *,
    is_interactive: bool = False,
    actor: Actor = OPERATOR_ACTOR,
) -> ImportedCall:
    """Import one file, or the caller's and the callee's files, and commit. The import is idempotent.

    Raises `InvalidInputError` if the audio is too large or cannot be decoded.
    """
    for upload in uploads:
        if format_detection.get_file_size(upload.file) > MAX_UPLOAD_BYTES:
            raise _create_upload_error(f"{upload.name} is larger than {MAX_UPLOAD_BYTES // 10**9} GB.")
    if metadata.voicemail and len(uploads) > 1:
        raise _create_upload_error("A voicemail is one file, not one for each side.")
    external_id = metadata.external_id or _build_external_id(uploads, metadata)
    duplicate_query = tenant_scope.select(CallRow).filter_by(external_id=external_id)
    if duplicate := tenant_scope.session.scalar(duplicate_query):
        return ImportedCall(duplicate, is_new=False)
    tenant_scope.session.commit()  # Do not hold a transaction during decoding.
    with TemporaryDirectory(prefix="aihub-upload-") as directory:
        channel_paths = _decode_channels(uploads, metadata, Path(directory))
        extensions = {row.key: row for row in tenant_scope.list_resources(Extension)}
        seconds = recording.get_sample_count(channel_paths) / SAMPLE_RATE
        call = _build_call_row(
            tenant_scope, metadata.fill_from_file_name(uploads[0].name), seconds, extensions
        )
        call.external_id = external_id
        call.file_name = ", ".join(upload.name for upload in uploads)
        key = _store_audio(call, channel_paths, metadata)
    # Imported recordings often predate the extensions here, so they are linked by current number.
    recordings.link_extensions(call, {number: row.id for number, row in extensions.items()})
    try:
        tenant_scope.session.add(call)
        tenant_scope.session.flush()
        post_processing.handle_call_ingested(tenant_scope, call, is_interactive=is_interactive)
        record_audit_entry(tenant_scope.session, actor, tenant_scope.tenant.id, "uploaded", f"call {call.id}")
    except Exception as error:
        tenant_scope.session.rollback()
        storage.get_storage().delete(key)
        if isinstance(error, IntegrityError) and (duplicate := tenant_scope.session.scalar(duplicate_query)):
            return ImportedCall(duplicate, is_new=False)  # A concurrent import of the same upload won.
        raise
    tenant_scope.session.commit()
    return ImportedCall(call, is_new=True)


def _create_upload_error(message: str) -> InvalidInputError:
    return InvalidInputError(ValidationIssue((), message))


def _build_external_id(uploads: Sequence[UploadedAudio], metadata: UploadMetadata) -> str:
    """Hash the audio with the mailbox and the caller's channel, since either makes it a different call."""
    digest = hashlib.sha256(f"{metadata.voicemail} {metadata.caller_channel}".encode())
    for upload in uploads:
        digest.update(b" %d " % format_detection.get_file_size(upload.file))
        upload.file.seek(0)
        for block in iter(partial(upload.file.read, 1 << 18), b""):
            digest.update(block)
    return f"sha256:{digest.hexdigest()}"


def _decode_channels(
    uploads: Sequence[UploadedAudio], metadata: UploadMetadata, directory: Path
) -> list[Path]:
    from hub.audio import decoding  # Slow to import, and rarely needed.

    channel_paths = [directory / name for name in AUDIO_FILES]
    try:
        if len(uploads) == 1 and not metadata.voicemail:
            decoded_paths = decoding.decode_to_channel_files(
                uploads[0].file, uploads[0].name, MAX_UPLOAD_SECONDS, channel_paths
            )
            return decoded_paths if metadata.caller_channel == "left" else decoded_paths[::-1]
        for upload, channel_path in zip(uploads, channel_paths, strict=False):
            decoding.decode_to_channel_files(upload.file, upload.name, MAX_UPLOAD_SECONDS, [channel_path])
    except decoding.AudioDecodeError as error:
        raise _create_upload_error(str(error)) from None
    return channel_paths[: len(uploads)]


def _build_call_row(
    tenant_scope: TenantScope, metadata: UploadMetadata, seconds: float, extensions: Mapping[str, ResourceRow]
) -> CallRow:
    direction = metadata.direction or _infer_direction(metadata, extensions)
    # External caller ID can be spoofed, so only a call from inside is attributed to the caller's extension.
    calling_extension = metadata.caller if direction != "inbound" and metadata.caller in extensions else ""
    called_extension = metadata.callee if direction != "outbound" and metadata.callee in extensions else ""
    if direction == "outbound" or (direction == "internal" and called_extension and not calling_extension):
        calling_extension = metadata.extension or calling_extension
    elif metadata.extension != calling_extension:
        called_extension = metadata.extension or called_extension
    number = metadata.voicemail or called_extension
    name = extensions[number].document["name"] if number in extensions else ""
    leg_started = LegStartedEvent(
        kind="voicemail" if metadata.voicemail else "extension", key=number, name=name
    )
    return CallRow(
        id=uuid.uuid4().hex,
        tenant_id=tenant_scope.tenant.id,
        started_at=_get_start_time(metadata, seconds, ZoneInfo(tenant_scope.tenant.profile.timezone)),
        seconds=seconds,
        direction=direction,
        caller=metadata.caller,
        callee=metadata.callee or number,
        trunk="",
        extension=calling_extension,
        outcome="missed" if metadata.voicemail else "answered",
        outcome_detail="voicemail" if metadata.voicemail else "uploaded",
        disconnected_by="unknown",
        waveform={"caller": [], "agent": []},
        legs=[_build_leg_row(leg_started, seconds)] if number else [],
    )


def _infer_direction(metadata: UploadMetadata, extensions: Mapping[str, ResourceRow]) -> CallDirection:
    if metadata.caller not in extensions:
        return "inbound"
    return "internal" if metadata.voicemail or metadata.callee in extensions else "outbound"


def _get_start_time(metadata: UploadMetadata, seconds: float, timezone: ZoneInfo) -> datetime:
    timestamp = metadata.started_at or (metadata.ended_at or get_utc_now()) - timedelta(seconds=seconds)
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=timezone)


def _build_leg_row(leg_started: LegStartedEvent, seconds: float) -> LegRow:
    return LegRow(
        position=0,
        kind=leg_started.kind,
        key=leg_started.key,
        name=leg_started.name,
        start=0,
        seconds=seconds,
        answered=leg_started.kind == "extension",
        log=[CALL_EVENT_ADAPTER.dump_python(leg_started, mode="json")],
        events="",
    )


def _store_audio(call: CallRow, channel_paths: list[Path], metadata: UploadMetadata) -> str:
    prefix = recordings.build_storage_prefix(call.tenant_id, call.started_at, call.id)
    if not metadata.voicemail:
        recordings.store_recording(call, channel_paths, prefix)
        return str(call.recording)
    recordings.store_voicemail(call, call.legs[0], channel_paths[0], prefix)
    if not call.voicemail:
        raise _create_upload_error(
            f"{call.file_name} holds no message: it is silent, or shorter than a second."
        )
    call.voicemail.heard = metadata.heard
    return call.voicemail.audio
