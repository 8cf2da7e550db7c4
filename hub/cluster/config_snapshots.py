"""Distribution of config snapshots from the database to the media nodes, through Redis."""

import time
from collections.abc import Callable, Mapping

import orjson

from hub.config.snapshot import ConfigSnapshot
from hub.core.cooperative import iter_cooperatively
from hub.core.redis_client import get_redis
from hub.schema.base import InvalidInputError

SNAPSHOT_CHANNEL = "plans"


# KEYS: the revisions hash, the documents hash. ARGV: tenant, revision, document, channel.
_PUBLISH_IF_NEWER_SCRIPT = """
if tonumber(ARGV[2]) > tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0) then
    redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
    redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
    redis.call('PUBLISH', ARGV[4], ARGV[1])
end
"""
_REVISIONS_KEY = "{plans}:revisions"
_DOCUMENTS_KEY = "{plans}:documents"
MIN_RESTORED_REVISION = 10**7  # Only restoring a backup raises a revision this high.
_REVISION_EPOCH = 1_735_689_600  # 2025-01-01, so that revisions fit in 32 bits.


def publish_snapshot(snapshot: ConfigSnapshot) -> None:
    """Store `snapshot` and notify the media nodes, unless Redis has the same or a later revision."""
    arguments = snapshot.tenant, snapshot.revision, snapshot.model_dump_json(), SNAPSHOT_CHANNEL
    get_redis().eval(_PUBLISH_IF_NEWER_SCRIPT, 2, _REVISIONS_KEY, _DOCUMENTS_KEY, *arguments)


def generate_restore_revision() -> int:
    """Return a revision higher than any that Redis or a node's disk cache can hold.

    It is derived from the time in seconds, which advances faster than a tenant's revisions.
    """
    return MIN_RESTORED_REVISION + max(0, int(time.time()) - _REVISION_EPOCH)


def get_snapshot_revisions() -> dict[str, int]:
    """Return the revision that Redis holds for each tenant."""
    return {str(tenant): int(revision) for tenant, revision in get_redis().hgetall(_REVISIONS_KEY).items()}


def get_snapshot(tenant: str) -> ConfigSnapshot | None:
    document = get_redis().hget(_DOCUMENTS_KEY, tenant)
    return ConfigSnapshot.model_validate_json(document) if document else None


def fetch_newer_snapshots(
    cached_revisions: Mapping[str, int], on_parse_error: Callable[[str], object] = str
) -> list[ConfigSnapshot]:
    """Fetch the snapshots whose revision is higher than the one in `cached_revisions`.

    A snapshot written by a later version may fail to parse. It is skipped, so that it does not block other
    tenants, and `on_parse_error` is called with its tenant.
    """
    stale_tenants = [
        tenant
        for tenant, revision in get_snapshot_revisions().items()
        if revision > cached_revisions.get(tenant, 0)
    ]
    documents = get_redis().hmget(_DOCUMENTS_KEY, stale_tenants) if stale_tenants else []
    snapshots = []
    for tenant, document in iter_cooperatively(zip(stale_tenants, documents, strict=True)):
        if not document:
            continue
        try:
            snapshots.append(ConfigSnapshot.parse_cooperatively(orjson.loads(document)))
        except InvalidInputError, orjson.JSONDecodeError:
            on_parse_error(tenant)
    return snapshots
