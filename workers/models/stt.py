"""Speech-to-text with Moonshine, using beam search with keyword boosting."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hub.text.word_tokenizer import extract_keywords
from workers.models import downloads, onnx_runtime
from workers.models.onnx_runtime import FloatArray

SAMPLE_RATE = 16_000
FRAME_SAMPLES = SAMPLE_RATE // 50
MAX_CHUNK_FRAMES = 750  # 15 s. The model drops words from longer input.
MARGIN_FRAMES = 10
TARGET_RMS = 0.08  # The input level at which the model is most accurate.
PADDING_SAMPLES = SAMPLE_RATE // 4  # Without surrounding silence, the first and last words are less accurate.
SILENCE_RMS = 0.002  # Relative to full scale.
MAX_TOKENS_PER_SECOND = 8  # Above any human speaking rate.
START_TOKEN = 1
END_TOKEN = 2
BEAM_WIDTH = 4
CANDIDATES_PER_HYPOTHESIS = 8
BEAM_PRUNING_MARGIN = 5  # Drops hypotheses this far below the best, which makes clear speech fast to decode.
KEYWORD_BOOST = 3.5  # Added to the log probability for each keyword.
# The model also ends incomplete sentences with a full stop, but with a lower probability. Such a stop is
# removed, because agents use final punctuation for endpointing.
MIN_FULL_STOP_LOG_PROB = np.log(0.7)


class KeywordBooster:
    """Favors the keywords in a prompt.

    This resolves words that narrowband audio confuses, such as bike and bite.
    """

    def __init__(self, prompt: str) -> None:
        self._words = set(extract_keywords(prompt))
        self._words |= {f"{word}s" for word in self._words}
        self._prefixes = {word[:end] for word in self._words for end in range(2, len(word))} - self._words

    def get_boost(self, text: str, is_final: bool) -> float:
        """Return the score bonus for `text`.

        Each keyword counts once, so that repeating it gains nothing. A trailing prefix of one counts half,
        unless `is_final`.
        """
        words = re.findall(r"\w+", text.lower())
        keyword_count: float = len(self._words.intersection(words))
        if not is_final and text[-1:].isalpha() and words[-1] in self._prefixes:
            keyword_count += 0.5
        return KEYWORD_BOOST * keyword_count


class Hypothesis(NamedTuple):
    """A partial transcript in the beam. Hypotheses are ordered by `score`."""

    score: float  # `log_prob` plus the keyword boost.
    log_prob: float
    tokens: list[int]
    parent_index: int  # The row, in the decoder's batch, of the hypothesis that this one extends.
    last_token_log_prob: float = 0


class MoonshineRecognizer:
    def __init__(self) -> None:
        encoder_file, decoder_file, tokenizer_file = downloads.STT_FILES
        self._encoder = onnx_runtime.load_onnx_session(encoder_file)
        self._decoder = onnx_runtime.load_onnx_session(decoder_file)
        self._tokenizer = onnx_runtime.load_tokenizer(tokenizer_file)
        self._full_stop_token = self._tokenizer.token_to_id(".")
        # The KV cache. The decoder's outputs after the logits become these inputs on the next step.
        self._empty_cache = {
            model_input.name: np.zeros((1, model_input.shape[1], 0, model_input.shape[3]), np.float32)
            for model_input in self._decoder.get_inputs()
            if model_input.name.startswith("past_key_values")
        }

    def transcribe(self, samples: FloatArray, prompt: str = "") -> str:
        """Transcribe 16 kHz `samples`, boosting the keywords in `prompt`."""
        booster = KeywordBooster(prompt)
        texts = [self._transcribe_chunk(chunk, booster) for chunk in split_speech_chunks(samples)]
        return " ".join(text for text in texts if text)

    def _transcribe_chunk(self, chunk: FloatArray, booster: KeywordBooster) -> str:
        padded = np.pad(chunk * (TARGET_RMS / chunk.std()), PADDING_SAMPLES)
        # With padding, the model may treat a few faint words as noise, so retry without it.
        tokens = self._run_beam_search(padded, booster) or self._run_beam_search(chunk, booster)
        return self._tokenizer.decode(tokens).strip()

    def _run_beam_search(self, chunk: FloatArray, booster: KeywordBooster) -> list[int]:
        """Return the tokens of the best transcript of `chunk`, without the start and end tokens."""
        (encoder_states,) = self._encoder.run(None, {"input_values": chunk[np.newaxis]})
        past = dict(self._empty_cache)
        beam = [Hypothesis(0, 0, [START_TOKEN], 0)]
        best = Hypothesis(-np.inf, -np.inf, [], 0)  # The best finished hypothesis.
        for _ in range(MAX_TOKENS_PER_SECOND * len(chunk) // SAMPLE_RATE + 6):
            log_probs = self._decode_step(encoder_states, beam, past)
            candidates = sorted(self._expand_hypotheses(beam, log_probs, booster), reverse=True)
            if candidates[0].tokens == [START_TOKEN, END_TOKEN]:
                return []
            # The one-token empty transcript would outscore any long sentence that is hard to recognize.
            candidates = [
                candidate for candidate in candidates if candidate.tokens != [START_TOKEN, END_TOKEN]
            ]
            finished = [
                candidate for candidate in candidates[:BEAM_WIDTH] if candidate.tokens[-1] == END_TOKEN
            ]
            best = max([best, *finished])
            min_score = max(best.score, candidates[0].score - BEAM_PRUNING_MARGIN)
            unfinished = [candidate for candidate in candidates if candidate.tokens[-1] != END_TOKEN]
            beam = [candidate for candidate in unfinished if candidate.score > min_score][:BEAM_WIDTH]
            if not beam:
                return best.tokens[1:-1]
        return trim_repetition(beam[0].tokens[1:])

    def _decode_step(
        self, encoder_states: FloatArray, beam: list[Hypothesis], past: dict[str, FloatArray]
    ) -> FloatArray:
        """Return next-token log probabilities for each hypothesis, and update the KV cache `past`."""
        is_first_step = len(beam[0].tokens) == 1
        rows = [hypothesis.parent_index for hypothesis in beam]
        inputs = {
            "input_ids": np.array([hypothesis.tokens[-1:] for hypothesis in beam], np.int64),
            "encoder_hidden_states": encoder_states,
            "use_cache_branch": np.array([not is_first_step]),
        }
        cache = {name: value[rows] if ".decoder." in name else value for name, value in past.items()}
        logits, *present = self._decoder.run(None, inputs | cache)
        for name, value in zip(past, present, strict=True):
            # The cross-attention entries are computed only on the first step.
            if is_first_step or ".decoder." in name:
                past[name] = value
        log_probs: FloatArray = logits[:, -1] - logits[:, -1].max(axis=1, keepdims=True)
        log_probs -= np.log(np.exp(log_probs).sum(axis=1, keepdims=True))
        return log_probs

    def _expand_hypotheses(
        self, beam: list[Hypothesis], log_probs: FloatArray, booster: KeywordBooster
    ) -> Iterator[Hypothesis]:
        for row, hypothesis in enumerate(beam):
            ends_in_weak_stop = (
                hypothesis.tokens[-1] == self._full_stop_token
                and hypothesis.last_token_log_prob < MIN_FULL_STOP_LOG_PROB
            )
            partitioned_tokens = np.argpartition(-log_probs[row], CANDIDATES_PER_HYPOTHESIS)
            for token in partitioned_tokens[:CANDIDATES_PER_HYPOTHESIS].tolist():
                is_final = token == END_TOKEN
                prefix = hypothesis.tokens[:-1] if ends_in_weak_stop and is_final else hypothesis.tokens
                tokens = [*prefix, token]
                token_log_prob = float(log_probs[row, token])
                log_prob = hypothesis.log_prob + token_log_prob
                boost = booster.get_boost(self._tokenizer.decode(tokens[1:]), is_final=is_final)
                yield Hypothesis(log_prob + boost, log_prob, tokens, row, token_log_prob)


def trim_repetition(tokens: list[int]) -> list[int]:
    """Cut a repetition loop at the end of `tokens` down to its first period."""
    for period in range(1, len(tokens) // 2 + 1):
        start = len(tokens) - period
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        if len(tokens) - start >= max(2 * period, 6):
            return tokens[: start + period]
    return tokens


def split_speech_chunks(samples: FloatArray) -> Iterator[FloatArray]:
    """Yield the non-silent parts of `samples`, split at pauses into at most MAX_CHUNK_FRAMES each."""
    frames = np.pad(samples, (0, FRAME_SAMPLES - len(samples) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES)
    frame_rms = frames.std(axis=1)
    # Trim line noise too: the model misses a single word within a second of it.
    noise_floor = min(2 * float(np.percentile(frame_rms, 20)), float(frame_rms.max() / 10))
    threshold = max(SILENCE_RMS, noise_floor)
    start = 0
    while (voiced_frames := start + np.flatnonzero(frame_rms[start:] > threshold)).size > 2:
        start = max(start, int(voiced_frames[0]) - MARGIN_FRAMES)
        end = int(voiced_frames[-1]) + MARGIN_FRAMES
        if end - start > MAX_CHUNK_FRAMES:
            midpoint = start + MAX_CHUNK_FRAMES // 2
            end = midpoint + _find_quietest_frame(frame_rms[midpoint : start + MAX_CHUNK_FRAMES])
        last_voiced_frame = int(voiced_frames[voiced_frames < end][-1])
        yield frames[start : min(end, last_voiced_frame + MARGIN_FRAMES)].ravel()
        start = end


def _find_quietest_frame(frame_rms: FloatArray) -> int:
    return int(np.convolve(frame_rms, np.ones(MARGIN_FRAMES), "valid").argmin()) + MARGIN_FRAMES // 2
