import io
import wave

import av

from hub.audio import g711, wav


def test_pcm_file_holds_the_decoded_samples():
    ulaw = bytes(range(256))
    with wave.open(io.BytesIO(wav.build_pcm_wav(ulaw))) as reader:
        assert reader.getparams()[:4] == (1, 2, 8000, 256)
        assert reader.readframes(256) == g711.decode(ulaw).tobytes()


def test_stereo_ulaw_file_is_read_by_ffmpeg():
    ulaw = b"\x80\xff" * 800
    content = wav.build_wav_header(len(ulaw), channels=2, ulaw=True) + ulaw
    assert int.from_bytes(content[4:8], "little") == len(content) - 8
    with av.open(io.BytesIO(content)) as reader:
        frames = list(reader.decode())
    assert {(frame.sample_rate, frame.layout.nb_channels) for frame in frames} == {(8000, 2)}
    assert b"".join(frame.to_ndarray().tobytes() for frame in frames) == g711.decode(ulaw).tobytes()
