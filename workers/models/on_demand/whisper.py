"""Multilingual speech-to-text with word timestamps: Whisper on CTranslate2."""

import gc
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from hub.audio import offline_vad, vad
from hub.core.speech_types import FinalTranscript
from hub.providers.builtin.models import CORE_COUNT
from hub.providers.stt import ChunkTranscript
from workers.models import audio_io
from workers.models.on_demand.ipc_messages import InvalidModelRequestError, TranscribeCommand
from workers.models.on_demand.mel_spectrogram import HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, compute_log_mel
from workers.models.onnx_runtime import FloatArray

_FRAME_SECONDS = 0.02
_MAX_PROMPT_TOKENS = 150
_UNSPACED_LANGUAGES = ("zh", "ja")
_LANGUAGE_ALIASES = {"nb": "no", "jv": "jw", "fil": "tl"}
# The reference implementation's thresholds for hallucination on silence, and for repetition loops.
_NO_SPEECH_THRESHOLD = 0.6
_LOG_PROB_THRESHOLD = -1.0
_COMPRESSION_RATIO_THRESHOLD = 2.4


class WhisperEngine:
    def __init__(self, directory: Path, threads: int = CORE_COUNT) -> None:
        self._model = ctranslate2.models.Whisper(str(directory), compute_type="int8", intra_threads=threads)
        self._tokenizer = Tokenizer.from_file(directory / "tokenizer.json").compile()

    def run(self, request: TranscribeCommand, send: Callable[[Any], bool]) -> None:
        send(self.transcribe(request))

    def transcribe(self, request: TranscribeCommand) -> ChunkTranscript:
        language = _LANGUAGE_ALIASES.get(request.language, request.language)
        if language and self._tokenizer.token_to_id(f"<|{language}|>") is None:
            raise InvalidModelRequestError(
                f"Whisper does not know the language {language}. Leave it empty to detect it."
            )
        # Each chunk leaves megabytes in a few reference cycles, too few objects to trigger a collection.
        gc.collect()
        return self._transcribe_samples(request.samples, language, request.prompt, 0)

    def _transcribe_samples(
        self, samples: FloatArray, language: str, prompt: str, offset_seconds: float
    ) -> ChunkTranscript:
        if not _detect_speech(samples).any():
            return ChunkTranscript([])
        if len(samples) > WINDOW_SAMPLES:
            return self._transcribe_halves(samples, language, prompt, offset_seconds)
        encoder_output = self._model.encode(
            ctranslate2.StorageView.from_array(compute_log_mel(samples)[np.newaxis])
        )
        language = language or self._model.detect_language(encoder_output)[0][0][0].strip("<|>")
        task_tokens = self._get_special_tokens("startoftranscript", language, "transcribe")
        prompt_tokens = [
            *self._encode_prompt(prompt),
            *task_tokens,
            *self._get_special_tokens("notimestamps"),
        ]
        [result] = self._model.generate(
            encoder_output, [prompt_tokens], beam_size=1, return_scores=True, return_no_speech_prob=True
        )
        tokens = result.sequences_ids[0]
        if not tokens or (
            result.no_speech_prob > _NO_SPEECH_THRESHOLD and result.scores[0] < _LOG_PROB_THRESHOLD
        ):
            return ChunkTranscript([])
        text = self._tokenizer.decode(tokens).encode()
        if len(text) > _COMPRESSION_RATIO_THRESHOLD * len(zlib.compress(text)):
            if len(samples) > 4 * SAMPLE_RATE:
                return self._transcribe_halves(samples, language, "", offset_seconds)
            return ChunkTranscript([])
        [aligned] = self._model.align(
            encoder_output, task_tokens, [tokens], max(2, len(samples) // HOP_SAMPLES)
        )
        token_indexes, frames = np.array(aligned.alignments).T
        times = frames[np.searchsorted(token_indexes, range(len(tokens) + 1)).clip(max=len(frames) - 1)]
        words = list(
            self._iter_timed_words(tokens, (offset_seconds + times * _FRAME_SECONDS).tolist(), language)
        )
        # Decoding can stop at a pause or at the token limit, so transcribe any remaining speech.
        consumed_samples = int(times[-1] * _FRAME_SECONDS * SAMPLE_RATE)
        if (
            consumed_samples > SAMPLE_RATE
            and _detect_speech(samples[consumed_samples:]).sum() * vad.WINDOW_SECONDS > 1
        ):
            words += self._transcribe_samples(
                samples[consumed_samples:], language, prompt, offset_seconds + consumed_samples / SAMPLE_RATE
            ).segments
        return ChunkTranscript(words, language)

    def _transcribe_halves(
        self, samples: FloatArray, language: str, prompt: str, offset_seconds: float
    ) -> ChunkTranscript:
        """Split at the quietest 100 ms of the middle third, and transcribe both parts."""
        step = SAMPLE_RATE // 10
        levels = samples[: len(samples) // step * step].reshape(-1, step).std(axis=1)
        third = len(levels) // 3
        middle = (third + int(levels[third : 2 * third].argmin())) * step + step // 2
        first = self._transcribe_samples(samples[:middle], language, prompt, offset_seconds)
        second = self._transcribe_samples(
            samples[middle:], language or first.language, prompt, offset_seconds + middle / SAMPLE_RATE
        )
        return ChunkTranscript(first.segments + second.segments, first.language or second.language)

    def _iter_timed_words(
        self, tokens: list[int], times: list[float], language: str
    ) -> Iterator[FinalTranscript]:
        """Group `tokens` into words. End times exclude punctuation, which Whisper aligns with pauses."""
        word = ""
        start = 0.0
        end = 0.0
        first_index = 0
        for next_index in range(1, len(tokens) + 1):
            text = self._tokenizer.decode(tokens[first_index:next_index])
            if text.endswith("\ufffd") and next_index < len(tokens):  # One character can span several tokens.
                continue
            has_alphanumeric = any(unicodedata.category(char)[0] in "LN" for char in text)
            is_unspaced_word = language in _UNSPACED_LANGUAGES and not text.isascii() and has_alphanumeric
            if not word or text.startswith(" ") or is_unspaced_word:
                if word.strip():
                    yield FinalTranscript(word.strip(), round(start, 2), round(end, 2))
                word = ""
                start = times[first_index]
                end = start
            word += text
            if has_alphanumeric:
                end = times[next_index]
            first_index = next_index
        if word.strip():
            yield FinalTranscript(word.strip(), round(start, 2), round(end, 2))

    def _encode_prompt(self, prompt: str) -> list[int]:
        if not prompt.strip():
            return []
        encoded = self._tokenizer.encode(
            f" {prompt.strip()}", add_special_tokens=False, encode_special_tokens=True
        )
        return [*self._get_special_tokens("startofprev"), *encoded.ids[-_MAX_PROMPT_TOKENS:]]

    def _get_special_tokens(self, *names: str) -> list[int]:
        return [self._tokenizer.token_to_id(f"<|{name}|>") or 0 for name in names]


def _detect_speech(samples: FloatArray) -> np.typing.NDArray[np.bool_]:
    """Return, for each VAD window of `samples`, whether it may contain speech."""
    if len(samples) < SAMPLE_RATE // 10:
        return np.zeros(0, bool)
    ulaw = audio_io.encode_samples(samples, SAMPLE_RATE, "ulaw")
    return offline_vad.compute_speech_probabilities(ulaw) >= offline_vad.POSSIBLE_SPEECH_THRESHOLD
