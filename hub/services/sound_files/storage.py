"""Content-addressed storage of sound files' audio. A stored file never changes."""

import os
import time
from contextlib import suppress
from hashlib import sha256
from typing import IO

from hub import storage
from hub.audio import g711
from hub.config.telephony.sound_files import SoundFile, build_sound_key, build_sound_prefix
from hub.config.tenant import TenantConfig
from hub.schema.base import InvalidInputError, ValidationIssue

MAX_SOUND_FILE_BYTES = 50_000_000
MAX_SOUND_SECONDS = 10 * 60
# Active calls and recent exports may still refer to audio that no sound file uses.
UNUSED_AUDIO_TTL_SECONDS = 7 * 24 * 3600
FILE_OR_TEXT_MESSAGE = "Give a file or text, not both."


def convert_sound_file(file: IO[bytes], file_name: str) -> bytes:
    """Decode `file` to mu-law audio, or raise `InvalidInputError`."""
    from hub.audio import decoding  # Slow to import, and rarely needed.

    file_name = "".join(filter(str.isprintable, file_name))[-100:] or "The file"
    if file.seek(0, os.SEEK_END) > MAX_SOUND_FILE_BYTES:
        raise create_too_large_error(file_name)
    file.seek(0)
    try:
        return decoding.decode_to_ulaw(file, file_name, MAX_SOUND_SECONDS)
    except decoding.AudioDecodeError as error:
        raise InvalidInputError(ValidationIssue(("file",), str(error))) from None


def create_too_large_error(file_name: str) -> InvalidInputError:
    return InvalidInputError(
        ValidationIssue(("file",), f"{file_name} is larger than {MAX_SOUND_FILE_BYTES // 10**6} MB.")
    )


def hash_audio(ulaw: bytes) -> str:
    return sha256(ulaw).hexdigest()


def store_sound_audio(tenant_slug: str, ulaw: bytes) -> str:
    """Store `ulaw`, and return its digest, which is the value for `SoundFile.audio`."""
    digest = hash_audio(ulaw)
    if not _touch_file(build_sound_key(tenant_slug, digest)):
        with storage.get_storage().open_writer(build_sound_key(tenant_slug, digest)) as file:
            file.write(ulaw)
    return digest


def measure_sound(tenant_slug: str, sound: SoundFile) -> SoundFile:
    """Return `sound` with its duration set. Raises `InvalidInputError` if the tenant lacks its audio."""
    if not sound.audio:
        return sound.model_copy(update={"seconds": 0})
    if not _touch_file(key := sound.get_storage_key(tenant_slug)):
        raise InvalidInputError(
            ValidationIssue(("audio",), "The tenant does not have this audio. Give the file again.")
        )
    return sound.model_copy(update={"seconds": storage.get_storage().stat(key).size / g711.SAMPLE_RATE})


def release_sound_audio(tenant_slug: str, sound: SoundFile) -> None:
    """Start `UNUSED_AUDIO_TTL_SECONDS` for audio that `sound` is about to stop using."""
    _touch_file(sound.get_storage_key(tenant_slug))


def delete_unused_audio(config: TenantConfig) -> None:
    used_keys = {sound.get_storage_key(config.tenant) for sound in config.sounds}
    with suppress(OSError):  # The next config change tries again.
        for file in list(storage.get_storage().iter_files(f"{build_sound_prefix(config.tenant)}/")):
            if file.key not in used_keys and file.modified_at < time.time() - UNUSED_AUDIO_TTL_SECONDS:
                storage.get_storage().delete(file.key)


def _touch_file(key: str) -> bool:
    """Reset the file's modification time. Return False if it does not exist."""
    try:
        storage.get_storage().touch(key)
    except FileNotFoundError:
        return False
    return True
