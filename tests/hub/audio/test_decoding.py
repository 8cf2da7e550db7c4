from contextlib import suppress
from io import BytesIO

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.audio import g711
from hub.audio.decoding import AudioDecodeError, decode_to_ulaw
from hub.audio.wav import build_pcm_wav, build_wav_header
from tests.doubles.openai_script import generate_tone

GSM_SILENCE = bytes.fromhex("d820a2e15a" + "50004924924924" * 4)
MS_GSM_FORMAT_CHUNK = bytes.fromhex("3100 0100 401f0000 59060000 4100 0000 0200 4001")


def encode_tone(container, codec, rate, layout="stereo", tags=None):
    file = BytesIO()
    samples = np.sin(np.arange(rate) * 2 * np.pi * 440 / rate, dtype=np.float32) / 3
    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], format="flt", layout="mono")
    frame.sample_rate = rate
    with av.open(file, "w", container) as output:
        output.metadata.update(tags or {})
        stream = output.add_stream(codec, rate, layout=layout)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def decode_bytes(content, name="a", seconds=60):
    return decode_to_ulaw(BytesIO(content), name, seconds)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("a.wav", ("wav", "pcm_s24le", 44100)),
        ("a.wav", ("wav", "pcm_alaw", 8000)),
        ("misnamed.ulaw", ("wav", "pcm_mulaw", 8000)),
        ("a.mp3", ("mp3", "libmp3lame", 44100)),
        ("a.flac", ("flac", "flac", 96000)),
        ("a.ogg", ("ogg", "libopus", 48000)),
        ("a.m4a", ("ipod", "aac", 44100)),
        ("a.ALAW", ("alaw", "pcm_alaw", 8000, "mono")),
    ],
)
def test_a_tone_keeps_its_pitch_and_length(name, encoding):
    samples = g711.decode(decode_bytes(encode_tone(*encoding), name))
    assert len(samples) == pytest.approx(8000, rel=0.05)
    assert np.abs(np.fft.rfft(samples, 8000)).argmax() == 440


def test_gsm_is_decoded_raw_and_in_wav():
    assert len(decode_bytes(GSM_SILENCE * 50, "a.gsm")) == 8000
    body = (
        b"WAVEfmt \x14\0\0\0"
        + MS_GSM_FORMAT_CHUNK
        + b"data"
        + (65 * 25).to_bytes(4, "little")
        + bytes(65 * 25)
    )
    assert len(decode_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body, "a.wav")) == 8000


def test_trailing_garbage_is_skipped():
    assert len(decode_bytes(encode_tone("mp3", "libmp3lame", 44100) + b"\xff\xfbjunk" * 200)) >= 7900


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("a.wav", ("wav", "pcm_s16le", 8000)),
        ("a.mp3", ("mp3", "libmp3lame", 44100)),
        ("a.flac", ("flac", "flac", 16000)),
        ("a.m4a", ("ipod", "aac", 44100)),
    ],
)
def test_a_file_with_tags_that_are_not_utf8_is_decoded(name, encoding):
    content = encode_tone(*encoding, tags={"title": "PLACEHOLDER"})
    assert b"PLACEHOLDER" in content
    windows_1250_title = "Zażółć gęśl".encode("cp1250")  # As long as the placeholder, so no offset changes.
    patched_content = content.replace(b"PLACEHOLDER", windows_1250_title)
    assert decode_bytes(patched_content, name) == decode_bytes(content, name)


def test_an_mp3_with_an_encoder_tag_that_is_not_utf8_is_decoded():
    """This is the only tag that the decoder looks up."""
    content = encode_tone("mp3", "libmp3lame", 44100)
    name_offset = content.index(b"Lav", content.index(b"Info")) + 4  # Past the prefix that FFmpeg checks.
    patched_content = content[:name_offset] + b"\xff\xfe" + content[name_offset + 2 :]
    assert decode_bytes(patched_content, "a.mp3") == decode_bytes(content, "a.mp3")


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a.ulaw", "is empty"),
        (b"some words" * 99, "a.mp3", "is not an audio file"),
        (b"some words" * 99, "a.gsm", "is not an audio file"),
        (b"ffconcat version 1.0\nfile a.wav\n", "a.ffconcat", "is not an audio file"),
        (build_wav_header(0), "a.wav", "holds no audio"),
        (bytes(8000 * 61), "a.ulaw", "is longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_names_the_file_and_the_cause(content, name, cause):
    with pytest.raises(AudioDecodeError, match=f"{name} {cause}"):
        decode_bytes(content, name)


@given(st.dictionaries(st.integers(0, 50), st.integers(0, 255), max_size=4), st.integers(0, 400))
def test_a_corrupt_file_is_decoded_within_the_limit_or_rejected(replaced_bytes, length):
    content = bytes(
        replaced_bytes.get(offset, byte)
        for offset, byte in enumerate(build_pcm_wav(generate_tone(300, 0.02)))
    )
    with suppress(AudioDecodeError):
        assert 0 < len(decode_bytes(content[:length], seconds=1)) < 9000
