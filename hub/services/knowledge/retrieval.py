"""Retrieval: the results that an agent gets for a knowledge base query."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from sqlalchemy.exc import OperationalError

from hub.cdr.usage_counter import UsageCounter
from hub.config.knowledge import SearchOptions
from hub.core.errors import ProviderError
from hub.db.tenant_scope import TenantScope
from hub.services.knowledge import index_cache, indexing
from hub.services.knowledge.hybrid_index import SearchHit
from hub.services.usage import ledger, spending_limits

MAX_QUERY_CHARS = 1000
MAX_RESULT_CHARS = 30_000  # For all full articles together.
EMBEDDING_TIMEOUT_SECONDS = 5  # Well below the timeout of a call's search request.
INLINE_INDEXING_SECONDS = 1
# Articles up to this size are indexed during a search, so that an edit is searchable immediately.
MAX_INLINE_INDEXING_CHARS = 5000
MAX_INLINE_INDEXING_ARTICLES = 50


@dataclass(frozen=True)
class KnowledgeResult:
    title: str
    text: str
    questions: tuple[str, ...]  # The questions and headings above the text.
    score: float


def search_knowledge(tenant_scope: TenantScope, query: str, options: SearchOptions) -> list[KnowledgeResult]:
    """Return the best results first. If the embedding model is unavailable or slow, use keywords only."""
    query = query.strip()[:MAX_QUERY_CHARS]
    cached = index_cache.get_current_index(tenant_scope)
    query_vector = None
    usage_counter = spending_limits.create_usage_counter(tenant_scope)
    tenant_scope.session.commit()  # Do not hold a transaction during a provider request.
    if not (query and cached.segments):
        return []
    with suppress(ProviderError, TimeoutError):
        executor = ThreadPoolExecutor(1)
        future = executor.submit(cached.embedder.embed_texts, [query], usage_counter)
        executor.shutdown(wait=False)
        [query_vector] = future.result(EMBEDDING_TIMEOUT_SECONDS)
        _record_search_usage(tenant_scope, usage_counter)
        if 0 < cached.pending_count <= MAX_INLINE_INDEXING_ARTICLES:
            indexing.index_pending_articles(tenant_scope, INLINE_INDEXING_SECONDS, MAX_INLINE_INDEXING_CHARS)
            cached = index_cache.get_current_index(tenant_scope)
    full_articles = options.content == "article"
    hits = islice(
        _deduplicate_hits(
            cached.index.iter_hits(query, query_vector, options.directories), full_articles=full_articles
        ),
        options.articles,
    )
    return [_build_result(hit, MAX_RESULT_CHARS // options.articles if full_articles else 0) for hit in hits]


def _record_search_usage(tenant_scope: TenantScope, usage_counter: UsageCounter) -> None:
    """Write the usage if possible. A search must succeed even if the database is not writable."""
    try:
        ledger.flush_usage_counter(tenant_scope, "knowledge", usage_counter)
        tenant_scope.session.commit()
    except OperationalError:
        tenant_scope.session.rollback()


def _deduplicate_hits(hits: Iterator[SearchHit], *, full_articles: bool) -> Iterator[SearchHit]:
    """Keep the best hit of each article, or of each section, since one upload may be a whole manual."""
    seen_keys = set()
    for hit in hits:
        key = hit.article.id, None if full_articles else hit.article.segment.chunks[hit.position].section
        if key not in seen_keys:
            seen_keys.add(key)
            yield hit


def _build_result(hit: SearchHit, max_chars: int) -> KnowledgeResult:
    """Return the matching chunk, extended with its neighbors up to `max_chars` if that is not 0."""
    chunks = hit.article.segment.chunks
    best_chunk = chunks[hit.position]
    if not max_chars:
        return KnowledgeResult(
            hit.article.title,
            best_chunk.text,
            best_chunk.lead_ins or tuple(filter(None, [best_chunk.heading])),
            hit.score,
        )
    texts: dict[int, str] = {}
    for position in sorted(range(len(chunks)), key=lambda index: abs(index - hit.position)):
        text = "\n".join([*chunks[position].lead_ins, chunks[position].text])
        max_chars -= len(text)
        if max_chars < 0 and texts:
            break
        texts[position] = text
    return KnowledgeResult(
        hit.article.title, "\n".join(texts[index] for index in sorted(texts)), best_chunk.lead_ins, hit.score
    )
