"""Builders of audio files in the formats that other systems record."""

from io import BytesIO

import av
import numpy as np

from hub.audio import g711, wav


def generate_tone_samples(hz, seconds=2, rate=8000):
    return (8000 * np.sin(np.arange(int(seconds * rate)) * 2 * np.pi * hz / rate)).astype("<i2")


def interleave_pcm(*channels):
    return np.column_stack(channels).tobytes()


def build_wav(*channels):
    return wav.build_wav_header(len(interleave_pcm(*channels)), len(channels)) + interleave_pcm(*channels)


def clear_wav_lengths(content):
    """Zero both length fields, as in a WAV file that Asterisk has not yet closed."""
    return content[:4] + bytes(4) + content[8:40] + bytes(4) + content[44:]


def encode_tones(container, codec, rate, *frequencies):
    """Encode 4 s of audio with one channel for each of `frequencies`."""
    file = BytesIO()
    layout = "stereo" if len(frequencies) == 2 else "mono"
    frame = av.AudioFrame.from_ndarray(
        np.stack([generate_tone_samples(hz, 4, rate) for hz in frequencies]), "s16p", layout
    )
    frame.sample_rate = rate
    with av.open(file, "w", container) as output:
        # With its bit reservoir, PyAV 19's MP3 encoder fails with ENOMEM when it flushes long stereo tones.
        options = {"reservoir": "0"} if codec == "libmp3lame" else {}
        stream = output.add_stream(codec, rate, options, layout=layout)
        stream.codec_context.bit_rate = stream.codec_context.bit_rate or 128_000  # WMA has no default.
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def detect_pitch(ulaw):
    """Return the dominant frequency of `ulaw` between 0.5 s and 1.5 s, in Hz."""
    return int(np.abs(np.fft.rfft(g711.decode(ulaw)[4000:12000])).argmax())
