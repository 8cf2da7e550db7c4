"""Transcoding between mu-law and the audio formats that a hosted agent is configured with."""

from hub.audio.resample import Transcoder, create_pcm_to_ulaw_transcoder, create_ulaw_to_pcm_transcoder
from hub.core.errors import ProviderError

ULAW_FORMAT = "ulaw_8000"
_PCM_SAMPLE_RATES = {f"pcm_{rate}": rate for rate in (8000, 16000, 22050, 24000, 44100, 48000)}


def create_input_transcoder(format_name: str) -> Transcoder:
    """Create a transcoder from mu-law to `format_name`."""
    if format_name == ULAW_FORMAT:
        return bytes
    return create_ulaw_to_pcm_transcoder(_get_sample_rate(format_name))


def create_output_transcoder(format_name: str) -> Transcoder:
    """Create a transcoder from `format_name` to mu-law."""
    if format_name == ULAW_FORMAT:
        return bytes
    return create_pcm_to_ulaw_transcoder(_get_sample_rate(format_name))


def _get_sample_rate(format_name: str) -> int:
    if format_name not in _PCM_SAMPLE_RATES:
        raise ProviderError(
            "The agent at ElevenLabs has an audio format that the hub does not know. "
            "Set its input and output to μ-law 8000 Hz."
        )
    return _PCM_SAMPLE_RATES[format_name]
