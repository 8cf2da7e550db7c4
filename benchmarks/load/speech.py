"""Audio of the callers and the agent. Frames are matched by their bytes, so only intact ones count."""

import subprocess
from pathlib import Path

import click
import numpy as np

from cli.softphone.caller_audio import VOICED_PEAK, load_utterance, remove_long_pauses
from hub.audio import g711, wav
from hub.audio.g711 import FRAME_BYTES, SAMPLE_RATE, SILENCE
from hub.audio.resample import Downsampler
from hub.providers.openai.tts import PCM_SAMPLE_RATE

SENTENCES = ("Your order left our warehouse today.", "It should reach you by Thursday.")
SENTENCE_FRAMES = 100
UTTERANCE_FRAMES = range(50, 301)
MAX_CLIPS = 50


class SpeechCorpus:
    def __init__(self, directory: Path) -> None:
        clips = [_load_trimmed_frames(path) for path in sorted(directory.glob("*.wav"))[:MAX_CLIPS]]
        self.utterances = [clip for clip in clips if len(clip) in UTTERANCE_FRAMES]
        speech_frames = [frame for utterance in self.utterances for frame in utterance]
        if len(speech_frames) < SENTENCE_FRAMES:
            raise click.UsageError(f"{directory} needs WAV files that each hold 1 to 6 seconds of speech.")
        self.caller_frames = frozenset(speech_frames)
        # All agent sentences have the same audio, stored both as TTS output and as the caller receives it.
        samples = g711.decode(b"".join(speech_frames[:SENTENCE_FRAMES]))
        self.sentence_pcm = np.repeat(samples, PCM_SAMPLE_RATE // SAMPLE_RATE).astype("<i2").tobytes()
        downsampler = Downsampler(PCM_SAMPLE_RATE)
        self.reply = (downsampler.feed(self.sentence_pcm) + downsampler.flush()) * len(SENTENCES)
        self.reply_frames = frozenset(split_frames(self.reply))
        self.reply_frame_count = len(split_frames(self.reply))

    def count_caller_frames(self, recording: bytes) -> int:
        """Count the callers' speech frames in `recording`, a stored stereo WAV file."""
        caller_channel = recording[len(wav.build_wav_header(0, channels=2, ulaw=True)) :: 2]
        return sum(frame in self.caller_frames for frame in split_frames(caller_channel))


def synthesize_corpus(directory: Path) -> SpeechCorpus:
    """Build a corpus from one espeak-ng sentence, for runs that measure neither STT nor CPU."""
    text = "I would like to know where my order has got to by now"
    subprocess.run(["espeak-ng", "-w", directory / "order.wav", text], check=True)
    return SpeechCorpus(directory)


def split_frames(ulaw: bytes) -> list[bytes]:
    """Split `ulaw` into frames, omitting silent ones, which the hub also uses to fill lost audio."""
    frames = (ulaw[start : start + FRAME_BYTES] for start in range(0, len(ulaw), FRAME_BYTES))
    return [frame for frame in frames if len(frame) == FRAME_BYTES and frame != SILENCE]


def _load_trimmed_frames(path: Path) -> list[bytes]:
    """Load the clip at `path` without silence at its ends, so latency counts from the last word."""
    frames = split_frames(remove_long_pauses(load_utterance(path)))
    voiced_indexes = [index for index, frame in enumerate(frames) if g711.get_peak(frame) >= VOICED_PEAK]
    return frames[voiced_indexes[0] : voiced_indexes[-1] + 1] if voiced_indexes else []
