"""Keeping each article's index segment up to date."""

import time
from typing import NamedTuple

from sqlalchemy import Select, func, select, update

from hub.db.tables import ArticleRow, IndexSegmentRow, TenantRow, generate_nonce
from hub.db.tenant_scope import TenantScope
from hub.services.jobs.context import JobContext, JobDeferredError
from hub.services.jobs.queue import enqueue_job
from hub.services.knowledge.embedding import Embedder
from hub.services.knowledge.index_segments import IndexSegment
from hub.services.usage import ledger, spending_limits

INDEXING_SLICE_SECONDS = 3  # After this, the job yields to others.
INDEXING_BATCH_SIZE = 50


class IndexingProgress(NamedTuple):
    done: int  # In characters, as is `total`.
    total: int


def request_reindex(tenant_scope: TenantScope) -> None:
    """Invalidate the cached index and enqueue any indexing, in the caller's transaction.

    Call this after every config change, because a setting can change the embedding model.
    """
    _invalidate_index_cache(tenant_scope)
    if tenant_scope.session.scalar(
        select(_select_pending_articles(tenant_scope, Embedder.from_tenant(tenant_scope)).exists())
    ):
        enqueue_job(tenant_scope.session, tenant_scope.tenant.id, "index")


def get_indexing_progress(tenant_scope: TenantScope) -> IndexingProgress:
    queries = (
        tenant_scope.select(ArticleRow),
        _select_pending_articles(tenant_scope, Embedder.from_tenant(tenant_scope)),
    )
    total_chars, pending_chars = (
        tenant_scope.session.scalar(query.with_only_columns(func.sum(ArticleRow.size))) or 0
        for query in queries
    )
    return IndexingProgress(total_chars - pending_chars, total_chars)


def run_indexing_job(job_context: JobContext) -> None:
    if not index_pending_articles(job_context.tenant_scope, INDEXING_SLICE_SECONDS):
        raise JobDeferredError


def index_pending_articles(
    tenant_scope: TenantScope, timeout_seconds: float, max_article_chars: int | None = None
) -> bool:
    """Index articles, smallest first, for about `timeout_seconds`. Return whether none is left."""
    deadline = time.monotonic() + timeout_seconds
    embedder = Embedder.from_tenant(tenant_scope)
    query = (
        _select_pending_articles(tenant_scope, embedder)
        .with_only_columns(ArticleRow.id)
        .order_by(ArticleRow.size)
        .limit(INDEXING_BATCH_SIZE)
    )
    if max_article_chars:
        query = query.where(ArticleRow.size <= max_article_chars)
    while article_ids := tenant_scope.session.scalars(query).all():
        for article_id in article_ids:
            _index_article(tenant_scope, embedder, article_id)
            if time.monotonic() > deadline:
                return False
    return True


def _select_pending_articles(tenant_scope: TenantScope, embedder: Embedder) -> Select[ArticleRow]:
    return tenant_scope.select(ArticleRow).where(ArticleRow.embedded_by != embedder.model_id)


def _index_article(tenant_scope: TenantScope, embedder: Embedder, article_id: int) -> None:
    session = tenant_scope.session
    article = session.execute(
        select(ArticleRow.title, ArticleRow.text, ArticleRow.version).filter_by(id=article_id)
    ).first()
    usage_counter = spending_limits.create_usage_counter(tenant_scope)
    session.commit()  # Do not hold a transaction during a provider request.
    if not article:
        return
    segment = IndexSegment.from_text(article.title, article.text)
    vectors = embedder.embed_texts(segment.list_search_keys(article.title), usage_counter)
    # First, to keep the lock order of config changes: tenant, then articles.
    _invalidate_index_cache(tenant_scope)
    statement = update(ArticleRow).filter_by(id=article_id, version=article.version).returning(ArticleRow.id)
    if session.scalar(statement.values(version=generate_nonce(), embedded_by=embedder.model_id)):
        encoded = {"terms": segment.terms.astype("<u4").tobytes(), "vectors": vectors.astype("<f2").tobytes()}
        session.merge(IndexSegmentRow(article_id=article_id, chunks=segment.chunks, **encoded))
        ledger.flush_usage_counter(tenant_scope, "knowledge", usage_counter)
    session.commit()


def _invalidate_index_cache(tenant_scope: TenantScope) -> None:
    tenant_scope.session.execute(
        update(TenantRow).filter_by(id=tenant_scope.tenant.id).values(knowledge_version=generate_nonce())
    )
