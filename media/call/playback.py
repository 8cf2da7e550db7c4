"""Loading and playback of a tenant's sound files."""

from cachetools import LRUCache, cached

from hub import storage
from hub.audio import tones
from hub.audio.g711 import SAMPLE_RATE
from hub.config.telephony.sound_files import SoundFile
from media.call.call import Call

PLAYBACK_TAIL_SECONDS = 0.1  # Lets the last frames pass through the remote jitter buffer.


def load_sound(call: Call, name: str) -> bytes:
    """Return the mu-law audio of the sound file `name`, or b"". A missing file never fails `call`."""
    sound = call.config.find_resource(SoundFile.kind, name)
    if not isinstance(sound, SoundFile):
        return b""
    if not sound.audio:
        call.log_note(f"The sound file {name} has not been generated yet. See Sound Files.", "setting")
        return b""
    try:
        return _read_cached(sound.get_storage_key(call.config.tenant))
    except OSError as error:
        call.log_note(f"The sound file {name} cannot be read ({error.strerror}). Upload it again.", "setting")
        return b""


def load_hold_music(call: Call, name: str) -> bytes:
    return load_sound(call, name) or tones.generate_hold_music()


def play_to_end(call: Call, audio: bytes) -> None:
    """Answer `call`, play `audio`, and block until the caller has received all of it."""
    call.answer()
    call.media_handler.play_audio(audio)
    call.timeline.sleep(len(audio) / SAMPLE_RATE + PLAYBACK_TAIL_SECONDS)


@cached(LRUCache(64_000_000, getsizeof=len))
def _read_cached(key: str) -> bytes:
    return storage.read_file(key)
