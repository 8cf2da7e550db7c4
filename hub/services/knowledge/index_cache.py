"""An in-memory LRU cache of the tenants' knowledge indexes."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from threading import Lock

from cachetools import LRUCache
from sqlalchemy import select

from hub.db.tables import ArticleRow, IndexSegmentRow
from hub.db.tenant_scope import TenantScope
from hub.services.knowledge.embedding import Embedder
from hub.services.knowledge.hybrid_index import HybridIndex, IndexedArticle
from hub.services.knowledge.index_segments import IndexSegment

MAX_CACHE_BYTES = 1_000_000_000
LOAD_BATCH_SIZE = 200


@dataclass(frozen=True)
class CachedIndex:
    version: str
    embedder: Embedder
    index: HybridIndex
    # Keyed by the article's version and whether its stored vectors are usable.
    segments: dict[tuple[str, bool], IndexSegment]

    @cached_property
    def pending_count(self) -> int:
        """The number of articles that have no usable embeddings."""
        return sum(not is_embedded for _, is_embedded in self.segments)


_cache: LRUCache[int, CachedIndex] = LRUCache(
    MAX_CACHE_BYTES, getsizeof=lambda cached: min(cached.index.size_bytes, MAX_CACHE_BYTES)
)
_cache_lock = Lock()
_build_locks: defaultdict[int, Lock] = defaultdict(Lock)


def get_current_index(tenant_scope: TenantScope) -> CachedIndex:
    """Return the tenant's up-to-date index. After a change, only the changed articles are reloaded."""
    tenant = tenant_scope.tenant
    with _build_locks[tenant.id]:
        with _cache_lock:
            cached = _cache.get(tenant.id)
        if not cached or cached.version != tenant.knowledge_version:
            cached = _build_index(tenant_scope, tenant.knowledge_version, cached.segments if cached else {})
            with _cache_lock:
                _cache[tenant.id] = cached
    return cached


def _build_index(
    tenant_scope: TenantScope, version: str, previous_segments: dict[tuple[str, bool], IndexSegment]
) -> CachedIndex:
    embedder = Embedder.from_tenant(tenant_scope)
    columns = (
        ArticleRow.id,
        ArticleRow.directory,
        ArticleRow.title,
        ArticleRow.version,
        ArticleRow.embedded_by,
    )
    rows = tenant_scope.session.execute(
        tenant_scope.select(ArticleRow).with_only_columns(*columns).order_by(ArticleRow.id)
    ).all()
    keys = {row.id: (row.version, row.embedded_by == embedder.model_id) for row in rows}
    segments = {key: previous_segments[key] for key in keys.values() if key in previous_segments}
    missing_ids = (article_id for article_id, key in keys.items() if key not in previous_segments)
    for article_ids in batched(missing_ids, LOAD_BATCH_SIZE, strict=False):
        query = (
            select(ArticleRow, IndexSegmentRow)
            .outerjoin(IndexSegmentRow)
            .where(ArticleRow.id.in_(article_ids))
        )
        for article, segment_row in tenant_scope.session.execute(query):
            segments[keys[article.id]] = (
                IndexSegment.from_row(segment_row, with_vectors=article.embedded_by == embedder.model_id)
                if article.embedded_by
                else IndexSegment.from_text(article.title, article.text)
            )
    articles = [
        IndexedArticle(row.id, row.directory, row.title, segments[keys[row.id]])
        for row in rows
        if keys[row.id] in segments
    ]
    return CachedIndex(version, embedder, HybridIndex(articles), segments)
