"""A hybrid index that ranks a tenant's chunks by embedding similarity, keywords and product codes."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hub.services.knowledge import tokenization
from hub.services.knowledge.index_segments import IndexSegment, hash_term

SEMANTIC_WEIGHT = 0.75
CODE_WEIGHT = 0.4  # Added on top, because embeddings barely distinguish product codes.
MAX_CANDIDATES = 2000

Scores = NDArray[np.float64]


class IndexedArticle(NamedTuple):
    id: int
    directory: str
    title: str
    segment: IndexSegment


class SearchHit(NamedTuple):
    article: IndexedArticle
    position: int  # The chunk's index in its article.
    score: float


class HybridIndex:
    def __init__(self, articles: Sequence[IndexedArticle]) -> None:
        self.articles = articles
        segments = [article.segment for article in articles]
        chunk_counts = [len(segment.chunks) for segment in segments]
        self._chunk_offsets = np.cumsum([0, *chunk_counts])
        self._chunk_count = int(self._chunk_offsets[-1])
        self._article_indexes = np.repeat(np.arange(len(segments)), chunk_counts)
        pairs = np.concatenate([np.zeros((0, 2), np.uint32), *(segment.terms for segment in segments)])
        chunk_indexes = pairs[:, 1] + np.repeat(
            self._chunk_offsets[:-1], [len(segment.terms) for segment in segments]
        ).astype(np.uint32)
        # Each entry packs a term hash above a chunk index, so that one sort orders both.
        self._terms = np.sort(pairs[:, 0].astype(np.uint64) << np.uint64(32) | chunk_indexes)
        self._has_embedding = np.repeat(
            [segment.vectors is not None for segment in segments], chunk_counts
        ).astype(bool)
        embedded_segments = [segment for segment in segments if segment.vectors is not None]
        vectors = [segment.vectors for segment in segments if segment.vectors is not None]
        self._vectors = np.concatenate(vectors, dtype=np.float32) if vectors else None
        self._key_starts = np.cumsum(
            [0, *(1 + len(chunk.lead_ins) for segment in embedded_segments for chunk in segment.chunks)]
        )[:-1]

    @property
    def size_bytes(self) -> int:
        """An estimate of the index's memory use."""
        return 1000 * (self._chunk_count + 1) + (
            0 if self._vectors is None else self._vectors.nbytes * 3 // 2
        )

    def iter_hits(
        self, query: str, query_vector: NDArray[np.float32] | None, directories: Collection[str]
    ) -> Iterator[SearchHit]:
        """Yield hits, best first.

        Without `query_vector` or a chunk's embedding, keywords alone set the score.
        """
        scores = self._score_terms(tokenization.extract_stems(query), count_unmatched=True)
        if (
            query_vector is not None
            and self._vectors is not None
            and self._vectors.shape[1] == len(query_vector)
        ):
            similarity = np.maximum.reduceat(self._vectors @ query_vector, self._key_starts)
            scores[self._has_embedding] += SEMANTIC_WEIGHT * (similarity - scores[self._has_embedding])
        scores += CODE_WEIGHT * self._score_terms(
            tokenization.extract_product_codes(query), count_unmatched=False
        )
        if directories:
            scores *= np.array([article.directory in directories for article in self.articles], bool)[
                self._article_indexes
            ]
        candidates = (
            np.argpartition(-scores, MAX_CANDIDATES)[:MAX_CANDIDATES]
            if self._chunk_count > MAX_CANDIDATES
            else np.arange(self._chunk_count)
        )
        for chunk_index in candidates[np.argsort(-scores[candidates], kind="stable")]:
            if scores[chunk_index] <= 0:
                return
            article_index = self._article_indexes[chunk_index]
            yield SearchHit(
                self.articles[article_index],
                int(chunk_index - self._chunk_offsets[article_index]),
                round(float(scores[chunk_index]), 3),
            )

    def _score_terms(self, terms: set[str], *, count_unmatched: bool) -> Scores:
        """Return, for each chunk, the IDF-weighted fraction of `terms` that it contains.

        With `count_unmatched`, terms that occur in no chunk also count towards the total.
        """
        matched_weights = np.zeros(self._chunk_count)
        total_weight = 0.0
        for term_hash in map(hash_term, terms):
            bounds = np.array([term_hash << 32, term_hash << 32 | 0xFFFFFFFF], np.uint64)
            start, end = map(int, np.searchsorted(self._terms, bounds))
            weight = math.log(1 + self._chunk_count / max(1, end - start))
            matched_weights[self._terms[start:end].astype(np.uint32)] += weight
            if count_unmatched or end > start:
                total_weight += weight
        return matched_weights / (total_weight or 1)
