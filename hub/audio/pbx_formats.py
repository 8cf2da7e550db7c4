"""Export formats that a PBX plays without transcoding: 8 kHz mono, and headerless except for WAV."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

from hub.audio import g711
from hub.audio.wav import build_pcm_wav


class PbxFormat(NamedTuple):
    mimetype: str
    from_ulaw: Callable[[bytes], bytes]


def _encode_gsm(ulaw: bytes) -> bytes:
    import soundfile  # Deferred, since it is rarely needed. PyAV's wheels decode GSM but cannot encode it.

    file = BytesIO()
    soundfile.write(file, g711.decode(ulaw), g711.SAMPLE_RATE, "GSM610", format="RAW")
    return file.getvalue()


# Keyed by file extension.
PBX_FORMATS = {
    "wav": PbxFormat("audio/wav", build_pcm_wav),
    "ulaw": PbxFormat("audio/basic", bytes),
    "alaw": PbxFormat("audio/x-alaw-basic", lambda ulaw: ulaw.translate(g711.ULAW_TO_ALAW)),
    "gsm": PbxFormat("audio/x-gsm", _encode_gsm),
}
