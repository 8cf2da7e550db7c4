"""Semantic similarity between a caller's request and example utterances."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from hub.text.word_tokenizer import extract_keywords
from workers.models.embeddings import MiniLmEmbedder
from workers.models.onnx_runtime import FloatArray
from workers.models.retrieval_bot.utterance_parser import normalize_utterance

EMBEDDING_CACHE_SIZE = 32_768  # 50 MB.
MAX_EXAMPLE_WORDS = 200
# Typical cosine similarities between two single words.
UNRELATED_SIMILARITY = 0.35
SYNONYM_SIMILARITY = 0.9
COVERAGE_WEIGHT = 0.4
CENTROID_WEIGHT = 0.6
PARAPHRASE_SIMILARITY = 0.75  # The typical cosine similarity between two paraphrases.


class SimilarityScorer:
    def __init__(self, embedder: MiniLmEmbedder) -> None:
        self._embed_text = lru_cache(EMBEDDING_CACHE_SIZE)(
            lambda text: embedder.embed([normalize_utterance(text)])[0]
        )

    def get_max_similarity(self, text: str, examples: Iterable[str]) -> float:
        """Return the cosine similarity of `text` to the closest of `examples`.

        It is 1 for equal texts, and near 0 for unrelated ones.
        """
        return float((self._embed_texts(examples) @ self._embed_text(text)).max())

    def score_options(
        self, request: str, options: Sequence[Sequence[str]], *, use_centroid: bool = True
    ) -> list[float]:
        """Score `request` against each option's examples, by sentence similarity and keyword coverage.

        "When does the pharmacy close?" is similar to "When do you close?", but its main keyword is not
        covered.
        """
        scores = np.array([self.get_max_similarity(request, examples) for examples in options])
        if use_centroid:
            centroid_scores = np.array(
                [self._get_centroid_similarity(request, examples) for examples in options]
            )
            # Reduce the centroid's weight as the request approaches one of the examples.
            attenuation = ((1 - scores) / (1 - PARAPHRASE_SIMILARITY)).clip(0, 1)
            scores += CENTROID_WEIGHT * (centroid_scores - scores) * attenuation
        if options and (keywords := extract_keywords(request)):
            word_vectors = self._embed_texts(keywords)
            coverage = np.array([self._get_word_coverage(word_vectors, examples) for examples in options])
            # Weight a word by its similarity to the request, divided by how many options cover it.
            weights = (word_vectors @ self._embed_text(request)).clip(0.01) / coverage.sum(axis=0).clip(1)
            scores += COVERAGE_WEIGHT * (coverage @ weights / weights.sum() - scores)
        return [float(score) for score in scores]

    def _get_centroid_similarity(self, request: str, examples: Sequence[str]) -> float:
        """Return the similarity to the mean of `examples`. One example can match on phrasing alone."""
        centroid = self._embed_texts(examples).mean(axis=0)
        return float(centroid @ self._embed_text(request) / np.linalg.norm(centroid))

    def _get_word_coverage(self, word_vectors: FloatArray, examples: Sequence[str]) -> FloatArray:
        """Return, from 0 to 1 for each word, whether `examples` contain it or a synonym."""
        example_vectors = self._embed_texts(
            extract_keywords(" ".join(examples))[:MAX_EXAMPLE_WORDS] or examples
        )
        closest: FloatArray = (word_vectors @ example_vectors.T).max(axis=1)
        return np.clip((closest - UNRELATED_SIMILARITY) / (SYNONYM_SIMILARITY - UNRELATED_SIMILARITY), 0, 1)

    def _embed_texts(self, texts: Iterable[str]) -> FloatArray:
        return np.stack([self._embed_text(text) for text in texts])
