"""Synthesises caller speech in several voices, as telephone audio."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from piper_tts import PiperVoice

from hub.audio import g711
from workers.models import audio_io, downloads
from workers.models import tts as models_tts

DEVELOPMENT_VOICES = (
    *("piper:en_US-john-medium", "piper:en_US-ljspeech-medium", "piper:en_GB-cori-high"),
    *("flite:kal16", "flite:rms", "flite:slt", "flite:awb"),
)
HELD_OUT_VOICES = (
    *("piper:en_US-kristin-medium", "piper:en_US-norman-medium", "piper:en_US-bryce-medium"),
    "festival:ked_diphone",
)


def synthesize_ulaw(voice: str, text: str) -> bytes:
    """Return `text` as 8 kHz mu-law. `voice` has the form `engine:name`."""
    engine, _, name = voice.partition(":")
    if engine == "piper":
        return models_tts.synthesize_sentence(_load_piper_voice(name), text, "ulaw")
    with tempfile.TemporaryDirectory() as directory:
        wav = Path(directory, "speech.wav")
        if engine == "festival":
            subprocess.run(
                ["text2wave", "-eval", f"(voice_{name})", "-o", wav], input=text.encode(), check=True
            )
        else:
            subprocess.run(["flite", "-voice", name, "-t", text, "-o", wav], check=True)
        with wav.open("rb") as file:
            samples = audio_io.decode_audio_file(file, g711.SAMPLE_RATE, max_seconds=60)
    return audio_io.encode_samples(samples, g711.SAMPLE_RATE, "ulaw")


@cache
def _load_piper_voice(name: str) -> PiperVoice:
    downloads.download_missing_files(downloads.get_voice_files(name))
    return models_tts.load_voice(*downloads.get_voice_files(name))
