"""Notices about settings that use a deprecated model, each with a link to its field."""

import re
import threading
from collections import defaultdict
from collections.abc import Collection, Hashable
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache
from flask import url_for
from sqlalchemy import Text, select

from hub.config.model_deprecations import (
    ModelShutdown,
    get_current_date,
    get_shutdown_search_terms,
    list_model_shutdowns,
)
from hub.config.snapshot import ConfigSnapshot
from hub.config.tenant import RESOURCE_CLASSES
from hub.db.tables import ResourceRow, TenantRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import FieldPath, InvalidInputError
from hub.services.tenant_config.publisher import build_snapshot_documents
from webapp.core.database import session

MAX_CACHED_TENANTS = 10_000
_NAME_PATTERNS = re.compile(r'model": "([^"]+)"'), re.compile(r'"vendor": "([^"]+)"')


class DeprecationNotice(NamedTuple):
    deprecation: ModelShutdown
    tenant: str
    url: str


_notice_cache = LRUCache[Hashable, list[DeprecationNotice]](MAX_CACHED_TENANTS)
_lock = threading.Lock()


def list_tenant_notices(tenant_scope: TenantScope, config: ConfigSnapshot) -> list[DeprecationNotice]:
    return _build_notices({tenant_scope.tenant.id: config})[tenant_scope.tenant.id]


def list_all_notices() -> list[DeprecationNotice]:
    """Return the notices of all tenants, earliest shutdown first. They are cached per revision and day."""
    # `knowledge_version` is random, so it distinguishes a new tenant from a deleted one with the same ID.
    states = select(TenantRow.id, TenantRow.knowledge_version, TenantRow.revision)
    cache_keys = {state.id: (*state, get_current_date()) for state in session.execute(states)}
    with _lock:
        notices_by_tenant = {id: _notice_cache[key] for id, key in cache_keys.items() if key in _notice_cache}
    if uncached_ids := cache_keys.keys() - notices_by_tenant.keys():
        new_notices = _build_notices(_load_snapshots(_find_candidate_tenants(uncached_ids)))
        notices_by_tenant |= {id: new_notices.get(id, []) for id in uncached_ids}
        with _lock:
            _notice_cache.update({cache_keys[id]: notices_by_tenant[id] for id in uncached_ids})
    notices = [notice for id in sorted(notices_by_tenant) for notice in notices_by_tenant[id]]
    return sorted(notices, key=lambda notice: notice.deprecation.shutdown_date)


def _find_candidate_tenants(tenant_ids: Collection[int]) -> set[int]:
    """Prefilter tenants by the raw JSON text of their config, since building all snapshots is slow."""
    profiles = select(TenantRow.id, TenantRow.document.cast(Text)).where(TenantRow.id.in_(tenant_ids))
    resources = select(ResourceRow.tenant_id, ResourceRow.document.cast(Text)).where(
        ResourceRow.tenant_id.in_(tenant_ids)
    )
    search_terms = get_shutdown_search_terms()
    return {
        tenant_id
        for tenant_id, text in session.execute(profiles.union_all(resources))
        if any(search_terms.intersection(pattern.findall(text)) for pattern in _NAME_PATTERNS)
    }


def _load_snapshots(tenant_ids: Collection[int]) -> dict[int, ConfigSnapshot]:
    snapshots = {}
    tenants = session.scalars(select(TenantRow).where(TenantRow.id.in_(tenant_ids))).all()
    for tenant_id, document in build_snapshot_documents(session, tenants).items():
        with suppress(InvalidInputError):  # One tenant's invalid config must not break the system home page.
            snapshots[tenant_id] = ConfigSnapshot.parse(document)
    return snapshots


def _build_notices(snapshots: dict[int, ConfigSnapshot]) -> dict[int, list[DeprecationNotice]]:
    shutdowns = {id: list_model_shutdowns(config) for id, config in snapshots.items()}
    row_ids: dict[int, dict[FieldPath, int]] = defaultdict(dict)
    if affected_ids := [id for id in shutdowns if shutdowns[id]]:
        resources = select(ResourceRow.tenant_id, ResourceRow.kind, ResourceRow.key, ResourceRow.id)
        for tenant_id, kind, key, id in session.execute(
            resources.where(ResourceRow.tenant_id.in_(affected_ids))
        ):
            row_ids[tenant_id][kind, key] = id
    return {
        id: [
            DeprecationNotice(
                shutdown, config.name, _build_field_url(config.tenant, shutdown.field_path, row_ids[id])
            )
            for shutdown in shutdowns[id]
        ]
        for id, config in snapshots.items()
    }


def _build_field_url(tenant_slug: str, field_path: FieldPath, row_ids: dict[FieldPath, int]) -> str:
    if field_path[0] in RESOURCE_CLASSES:
        return url_for(
            f"{field_path[0]}.edit_resource",
            tenant=tenant_slug,
            id=row_ids.get(field_path[:2]),
            _anchor=_build_anchor(field_path[2:]),
        )
    if field_path[0] == "embeddings":
        return url_for("profile.edit_settings", tenant=tenant_slug, _anchor=_build_anchor(field_path))
    return url_for(
        f"{field_path[0]}.edit_settings", tenant=tenant_slug, _anchor=_build_anchor(field_path[1:])
    )


def _build_anchor(field_path: FieldPath) -> str:
    return "-".join(map(str, ("field", *field_path)))
