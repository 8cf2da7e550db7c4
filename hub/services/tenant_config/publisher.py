"""Building a tenant's config snapshot from its rows, and publishing it to Redis."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched

from redis import RedisError
from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from hub.cluster import config_snapshots, node_registry
from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.db.tables import ArticleRow, ResourceRow, TenantRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, JsonObject
from hub.services.usage import spending_limits

log = logging.getLogger(__name__)

PUBLISH_BATCH_SIZE = 200  # Tenants.


def build_snapshot(tenant_scope: TenantScope) -> ConfigSnapshot:
    return ConfigSnapshot.parse(
        build_snapshot_documents(tenant_scope.session, [tenant_scope.tenant])[tenant_scope.tenant.id]
    )


def build_snapshot_documents(session: Session, tenants: Sequence[TenantRow]) -> dict[int, JsonObject]:
    """Return the unvalidated snapshots of `tenants` by ID, with a constant number of queries."""
    # Revisions are read before resources, so a snapshot's content is never older than its revision.
    snapshots: dict[int, JsonObject] = {
        tenant.id: tenant.document | {"revision": tenant.revision, "demo": tenant.demo, "versions": {}}
        for tenant in tenants
    }
    documents_by_kind: dict[tuple[int, str], list[JsonObject]] = defaultdict(list)
    resources = select(
        ResourceRow.tenant_id, ResourceRow.kind, ResourceRow.key, ResourceRow.version, ResourceRow.document
    )
    published = resources.where(ResourceRow.tenant_id.in_(snapshots), ResourceRow.version > 0).order_by(
        ResourceRow.key
    )
    for tenant_id, kind, key, version, document in session.execute(published):
        documents_by_kind[tenant_id, kind].append(document)
        if kind == Agent.kind:
            snapshots[tenant_id]["versions"][key] = version
    for (tenant_id, kind), documents in documents_by_kind.items():
        snapshots[tenant_id][kind] = documents
    has_articles = exists().where(ArticleRow.tenant_id == TenantRow.id)
    for tenant_id in session.scalars(select(TenantRow.id).where(TenantRow.id.in_(snapshots), has_articles)):
        snapshots[tenant_id]["has_articles"] = True
    for spending in spending_limits.compute_spending_statuses(session, tenants):
        snapshots[spending.tenant.id]["stopped_until"] = (
            spending.resets_at if spending.is_over_limit else None
        )
    return snapshots


def try_publish_snapshot(config: ConfigSnapshot) -> None:
    """Publish `config`. If Redis is down, leave it to `republish_stale_snapshots`."""
    try:
        config_snapshots.publish_snapshot(config)
    except RedisError as error:
        log.warning("The change is saved, and reaches calls once Redis is back: %s", error)


def republish_stale_snapshots(session: Session) -> None:
    """Publish the snapshots that are missing or outdated in Redis."""
    published_revisions = config_snapshots.get_snapshot_revisions()
    _withdraw_unknown_tenants(session, published_revisions)
    stale_ids = []
    for tenant_id, slug, revision in session.execute(
        select(TenantRow.id, TenantRow.slug, TenantRow.revision)
    ).all():
        # The database was restored from a backup, and is authoritative.
        if published_revisions.get(slug, 0) > revision:
            outdated = update(TenantRow).where(
                TenantRow.id == tenant_id, TenantRow.revision < published_revisions[slug]
            )
            session.execute(outdated.values(revision=published_revisions[slug] + 1))
            session.commit()
        if published_revisions.get(slug, 0) != revision:
            stale_ids.append(tenant_id)
    for batch in batched(stale_ids, PUBLISH_BATCH_SIZE, strict=False):
        tenants = session.scalars(select(TenantRow).where(TenantRow.id.in_(batch)))
        for document in build_snapshot_documents(session, tenants.all()).values():
            try:
                config_snapshots.publish_snapshot(ConfigSnapshot.parse(document))
            except InvalidInputError as error:
                name = document.get("tenant")
                log.error("The settings of %s cannot be read, so they are not published: %s", name, error)


def _withdraw_unknown_tenants(session: Session, published_revisions: dict[str, int]) -> None:
    """After a restore, publish an empty snapshot for each tenant that only Redis or a node knows."""
    restored_revision = select(func.min(TenantRow.revision)).where(
        TenantRow.revision >= config_snapshots.MIN_RESTORED_REVISION
    )
    if revision := session.scalar(restored_revision):
        published_slugs = set(published_revisions).union(
            *(node.revisions for node in node_registry.list_running_nodes())
        )
        for slug in published_slugs.difference(session.scalars(select(TenantRow.slug))):
            if published_revisions.get(slug, 0) < revision:
                config_snapshots.publish_snapshot(ConfigSnapshot(tenant=slug, name=slug, revision=revision))
