import av
import numpy as np

from hub.audio import g711

CODES = bytes(range(256))


def decode_with_ffmpeg(codec, data):
    decoder = av.CodecContext.create(codec, "r")
    decoder.sample_rate = 8000
    decoder.layout = "mono"
    return decoder.decode(av.Packet(data))[0].to_ndarray()[0].astype(int)


def test_every_code_decodes_as_ffmpeg_decodes_it():
    assert g711.decode(CODES).tolist() == decode_with_ffmpeg("pcm_mulaw", CODES).tolist()


def test_encoding_inverts_decoding():
    assert g711.decode(g711.encode(g711.decode(CODES))).tolist() == g711.decode(CODES).tolist()
    assert g711.encode(np.zeros(160, np.int16)) == g711.SILENCE


def test_conversion_between_alaw_and_ulaw_preserves_the_level():
    alaw = decode_with_ffmpeg("pcm_alaw", CODES)
    ulaw = decode_with_ffmpeg("pcm_mulaw", CODES)
    assert np.allclose(g711.decode(CODES.translate(g711.ALAW_TO_ULAW)), alaw, rtol=0.04, atol=8)
    assert np.allclose(
        decode_with_ffmpeg("pcm_alaw", CODES.translate(g711.ULAW_TO_ALAW)), ulaw, rtol=0.04, atol=8
    )


def test_the_peak_is_the_maximum_magnitude():
    rng = np.random.default_rng(0)
    for frame in (*(bytes([code]) for code in CODES), *(rng.bytes(5) for _ in range(200))):
        assert g711.get_peak(frame) == abs(g711.decode(frame).astype(int)).max()
