"""Storing a call's audio and linking the call to extensions, for both ingested and imported calls."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from hub import storage
from hub.audio import recording
from hub.audio.g711 import SAMPLE_RATE
from hub.db.tables import CallExtensionRow, CallRow, LegRow, VoicemailRow

MIN_VOICEMAIL_SECONDS = 1


def build_storage_prefix(tenant_id: int, started_at: datetime, call_id: str) -> str:
    """Return the prefix of the storage keys of a call's files."""
    return f"{tenant_id}/calls/{started_at:%Y-%m-%d}/{call_id}"


def store_recording(call: CallRow, channel_paths: Sequence[Path], prefix: str) -> None:
    """Store the recording from `channel_paths`: the caller's and the other side's, or one mixed channel."""
    if sample_count := recording.get_sample_count(channel_paths):
        with storage.get_storage().open_writer(key := f"{prefix}.wav") as file:
            call.waveform = recording.write_recording(channel_paths, file)
        call.recording = key
        call.recorded_seconds = sample_count / SAMPLE_RATE
        call.seconds = max(call.seconds, call.recorded_seconds)


def store_voicemail(call: CallRow, leg: LegRow, audio_path: Path, prefix: str) -> None:
    """Store the message and set `call.voicemail`, unless the audio is too short or silent."""
    seconds = recording.get_sample_count([audio_path]) / SAMPLE_RATE
    if seconds < MIN_VOICEMAIL_SECONDS or recording.is_silent(audio_path):
        return
    with storage.get_storage().open_writer(key := f"{prefix}.voicemail.wav") as file:
        recording.write_mono_recording(audio_path, file)
    # After a crash, this is the only record of the duration.
    call.seconds = max(call.seconds, leg.start + seconds)
    call.voicemail = VoicemailRow(
        tenant_id=call.tenant_id,
        number=leg.key,
        left_at=call.started_at + timedelta(seconds=leg.start),
        caller=call.caller,
        seconds=seconds,
        audio=key,
    )


def get_extension_numbers(call: CallRow) -> set[str]:
    """Return the numbers of the extensions that placed or received the call."""
    return {call.extension, *(leg.key for leg in call.legs if leg.kind in ("extension", "voicemail"))} - {""}


def link_extensions(call: CallRow, extension_ids: Mapping[str, int]) -> None:
    """Link `call` and its voicemail to their extensions. `extension_ids` maps numbers to row IDs."""
    copied_columns = {
        name: getattr(call, name) for name in ("tenant_id", "started_at", *CallExtensionRow.FILTER_COLUMNS)
    }
    call.extensions = [
        CallExtensionRow(number=number, extension_id=extension_ids.get(number), **copied_columns)
        for number in get_extension_numbers(call)
    ]
    if call.voicemail:
        call.voicemail.extension_id = extension_ids.get(call.voicemail.number)
