"""The scripted caller's utterances as mu-law audio: synthesized from text, or decoded from a file."""

from pathlib import Path

import click

from hub.audio import decoding, g711
from hub.core.errors import ProviderError
from hub.providers.builtin.provider import BuiltinProvider
from hub.schema.model_configs import TtsConfig

MAX_AUDIO_SECONDS = 10 * 60
VOICED_PEAK = 1000
PADDING_FRAMES = 4  # Kept on each side of voiced frames, to preserve unvoiced consonants.


def synthesize_utterance(text: str) -> bytes:
    if not text.strip():
        raise click.UsageError("--say needs some text.")
    # Use the last voice, because agents default to the first.
    tts_config = TtsConfig(provider=BuiltinProvider.info.key, voice=BuiltinProvider.tts_class.voices[-1])
    try:
        return remove_long_pauses(
            b"".join(BuiltinProvider(BuiltinProvider.info.default_url, {}).synthesize(tts_config, text))
        )
    except ProviderError as error:
        raise click.ClickException(f"--say cannot speak, though --play would work. {error}") from None


def remove_long_pauses(ulaw: bytes) -> bytes:
    """Remove long pauses from `ulaw`, which the agent's endpointing could take for the end of a turn."""
    frames = [ulaw[start : start + g711.FRAME_BYTES] for start in range(0, len(ulaw), g711.FRAME_BYTES)]
    is_voiced = [g711.get_peak(frame) >= VOICED_PEAK for frame in frames]
    return b"".join(
        frame
        for index, frame in enumerate(frames)
        if any(is_voiced[max(0, index - PADDING_FRAMES) : index + PADDING_FRAMES + 1])
    )


def load_utterance(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return decoding.decode_to_ulaw(file, str(path), MAX_AUDIO_SECONDS)
    except (decoding.AudioDecodeError, OSError) as error:
        raise click.ClickException(str(error)) from None
