import tracemalloc
from io import BytesIO

import pytest

from hub.audio.decoding import AudioDecodeError, decode_to_channel_files
from tests.support.audio_files import (
    build_wav,
    clear_wav_lengths,
    detect_pitch,
    encode_tones,
    generate_tone_samples,
    interleave_pcm,
)

LEFT = generate_tone_samples(300, 4)
RIGHT = generate_tone_samples(500, 4)
ENCODINGS = {
    "a.wav": ("wav", "pcm_s24le", 44100),
    "a.mp3": ("mp3", "libmp3lame", 44100),
    "a.flac": ("flac", "flac", 16000),
    "a.opus": ("ogg", "libopus", 48000),
    "a.m4a": ("ipod", "aac", 44100),
    "a.aiff": ("aiff", "pcm_s16be", 8000),
    "a.au": ("au", "pcm_s16be", 8000),
    "a.caf": ("caf", "alac", 44100),
}
ENCODINGS_WITHOUT_LENGTH = {  # Truncation of these cannot be detected.
    "a.webm": ("webm", "libopus", 48000),
    "a.aac": ("adts", "aac", 44100),
    "a.wma": ("asf", "wmav2", 44100),
}


@pytest.fixture
def decode(tmp_path):
    return lambda content, name, seconds=3600: decode_to_channel_files(
        BytesIO(content), name, seconds, [tmp_path / "left", tmp_path / "right"]
    )


def detect_pitches(channel_paths):
    assert all(path.stat().st_size == pytest.approx(32_000, rel=0.02) for path in channel_paths)
    return [detect_pitch(path.read_bytes()) for path in channel_paths]


@pytest.mark.parametrize(("name", "encoding"), (ENCODINGS | ENCODINGS_WITHOUT_LENGTH).items())
def test_channels_are_separate_unless_identical(decode, name, encoding):
    assert detect_pitches(decode(encode_tones(*encoding, 300, 500), name)) == [300, 500]
    assert detect_pitches(decode(encode_tones(*encoding, 300, 300), name)) == [300]


def test_amr_dtx_frames_decode_as_silence(decode):
    speech = b"\x04" + bytes(range(12))
    comfort_noise = b"\x44" + bytes(5)
    no_data = b"\x7c"
    [path] = decode(b"#!AMR\n" + speech * 50 + (comfort_noise + no_data * 9) * 10 + speech * 50, "a.amr")
    assert path.stat().st_size == 32_000


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_truncated_file_is_reported_as_cut_off(decode, name):
    content = encode_tones(*ENCODINGS[name], 300, 500)
    with pytest.raises(AudioDecodeError, match=f"{name} is cut off"):
        decode(content[: len(content) * 2 // 3], name)


def test_pbx_formats_are_decoded(decode):
    assert detect_pitches(decode(interleave_pcm(LEFT), "a.sln")) == [300]
    assert detect_pitches(decode(interleave_pcm(generate_tone_samples(300, 4, 16000)), "a.sln16")) == [300]
    assert detect_pitches(decode(encode_tones("g722", "g722", 16000, 300), "a.g722")) == [300]
    assert detect_pitches(decode(interleave_pcm(LEFT, RIGHT), "stereo.raw")) == [300, 500]
    assert detect_pitches(decode(interleave_pcm(LEFT), "mono.raw")) == [300]
    stereo_with_mono_header = build_wav(LEFT.repeat(2))[:44] + interleave_pcm(LEFT, RIGHT)
    assert detect_pitches(decode(stereo_with_mono_header, "says-mono.wav")) == [300, 500]


def test_a_wav_with_unknown_length_is_not_truncated(decode):
    assert detect_pitches(decode(build_wav(LEFT)[:40] + b"\xff" * 4 + interleave_pcm(LEFT), "a.wav")) == [300]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (clear_wav_lengths(build_wav(LEFT)), "a.wav", "is still being recorded"),
        (build_wav(LEFT[:0]), "a.wav", "holds no audio, only a header"),
        (build_wav(LEFT)[:30], "a.wav", "is cut off"),
        (b"\xd8" * 40, "a.gsm", "is cut off"),
        (b"not found on this server\n" * 9, "a.ulaw", "is not an audio file"),
    ],
    ids=range(5),
)
def test_the_error_names_the_cause(decode, content, name, cause):
    with pytest.raises(AudioDecodeError, match=f"{name} {cause}"):
        decode(content, name)


def test_a_file_that_is_too_long_is_not_decoded(decode, tmp_path):
    with pytest.raises(AudioDecodeError, match="longer than 2 minutes"):
        decode(bytes(8000 * 121), "a.ulaw", 120)
    assert (tmp_path / "left").stat().st_size == 0


def test_a_long_file_is_never_held_in_memory(decode):
    content = bytes(8000 * 1200)
    tracemalloc.start()
    decode(content, "a.ulaw")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < len(content) / 4
