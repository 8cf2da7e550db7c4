"""Text-to-speech with Piper."""

import json
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock

import numpy as np
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

from hub.text import sentence_tokenizer
from workers.models import audio_io, downloads, onnx_runtime
from workers.models.concurrency_limit import InferenceLimiter
from workers.models.downloads import ModelFile
from workers.models.text_normalization import normalize_for_tts

MAX_SENTENCE_CHARS = 300  # Time and memory grow superlinearly with the length.
SENTENCE_CACHE_SIZE = 512  # Only mu-law is cached, which takes 160 kB for 20 s.
SENTENCE_PAUSE_SECONDS = 0.15
VOLUME = 0.7


def load_voice(weights: ModelFile, config: ModelFile) -> PiperVoice:
    return PiperVoice(
        onnx_runtime.load_onnx_session(weights), PiperConfig.from_dict(json.loads(config.path.read_bytes()))
    )


def synthesize_sentence(
    voice: PiperVoice, sentence: str, format: audio_io.SpeechFormat, speed: float = 1
) -> bytes:
    chunks = voice.synthesize(sentence, SynthesisConfig(length_scale=1 / speed, volume=VOLUME))
    pause = np.zeros(int(SENTENCE_PAUSE_SECONDS * voice.config.sample_rate), np.float32)
    samples = np.concatenate([*(chunk.audio_float_array for chunk in chunks), pause])
    return audio_io.encode_samples(samples, voice.config.sample_rate, format)


@dataclass
class _CachedSentence:
    audio: bytes = b""
    lock: Lock = field(default_factory=Lock)


class PiperSynthesizer:
    def __init__(self, limiter: InferenceLimiter) -> None:
        self._voices = {name: load_voice(*pair) for name, pair in downloads.VOICE_FILES.items()}
        for voice in self._voices.values():
            # Piper's random variation makes words less intelligible in narrowband audio.
            voice.config.noise_scale = 0.0
            voice.config.noise_w_scale = 0.0
        self._limiter = limiter
        self._get_cache_entry = lru_cache(SENTENCE_CACHE_SIZE)(lambda sentence, voice: _CachedSentence())

    def synthesize(self, text: str, voice: str, format: audio_io.SpeechFormat, speed: float = 1) -> bytes:
        """Synthesize `text` one sentence at a time.

        Agents repeat the same sentences on every call, so call audio is cached. A cache hit bypasses the
        limiter.
        """
        synthesize = self._synthesize_cached if format == "ulaw" and speed == 1 else self._synthesize_uncached
        normalized_text = "\n".join(map(normalize_for_tts, text.splitlines()))
        audio = b"".join(
            synthesize(sentence, voice, format, speed)
            for sentence in sentence_tokenizer.split_sentences(normalized_text, MAX_SENTENCE_CHARS)
        )
        return audio_io.add_wav_header(audio) if format == "wav" else audio

    def _synthesize_cached(
        self, sentence: str, voice: str, format: audio_io.SpeechFormat, speed: float
    ) -> bytes:
        entry = self._get_cache_entry(sentence, voice)
        with entry.lock:  # Simultaneous calls wait for one synthesis of the greeting.
            entry.audio = entry.audio or self._synthesize_uncached(sentence, voice, format, speed)
            return entry.audio

    def _synthesize_uncached(
        self, sentence: str, voice: str, format: audio_io.SpeechFormat, speed: float
    ) -> bytes:
        with self._limiter.acquire_slot():
            return synthesize_sentence(self._voices[voice], sentence, format, speed)
