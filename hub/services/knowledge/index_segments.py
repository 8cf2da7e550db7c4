"""One article's segment of the knowledge index."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from hub.db.tables import IndexSegmentRow
from hub.services.knowledge import tokenization
from hub.services.knowledge.chunking import ArticleChunk, iter_article_chunks


@dataclass(frozen=True)
class IndexSegment:
    chunks: list[ArticleChunk]
    terms: NDArray[np.uint32]  # Rows of a term hash and the index of a chunk that contains the term.
    vectors: NDArray[np.float16] | None = None  # One row for each search key of each chunk.

    @classmethod
    def from_text(cls, title: str, text: str) -> IndexSegment:
        """Build a keyword-only segment, without vectors."""
        chunks = list(iter_article_chunks(text)) or [ArticleChunk(title, (), "", 0)]
        texts = (" ".join(chunk.list_search_keys(title)) for chunk in chunks)
        pairs = [
            (hash_term(term), chunk_index)
            for chunk_index, search_text in enumerate(texts)
            for term in tokenization.extract_stems(search_text)
            | tokenization.extract_product_codes(search_text)
        ]
        return cls(chunks, np.array(pairs, np.uint32).reshape(-1, 2))

    def list_search_keys(self, title: str) -> list[str]:
        return [key for chunk in self.chunks for key in chunk.list_search_keys(title)]

    @classmethod
    def from_row(cls, row: IndexSegmentRow, *, with_vectors: bool) -> IndexSegment:
        chunks = [
            ArticleChunk(text, tuple(lead_ins), heading, section)
            for text, lead_ins, heading, section in row.chunks
        ]
        key_count = sum(1 + len(chunk.lead_ins) for chunk in chunks)
        vectors = np.frombuffer(row.vectors, "<f2").reshape(key_count, -1) if with_vectors else None
        return cls(chunks, np.frombuffer(row.terms, "<u4").reshape(-1, 2), vectors)


def hash_term(term: str) -> int:
    return crc32(term.encode())
