"""Tracking of failing providers, per tenant.

Each process records failures and successes in memory, and its heartbeat flushes them to Redis.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from threading import Lock
from typing import Literal, NamedTuple

from pydantic import BaseModel

from hub.cdr.usage_counter import LimitExceededError
from hub.core import logging_config
from hub.core.errors import ProviderError
from hub.core.redis_client import get_redis
from hub.monitoring import metrics
from hub.providers.errors import ContextLengthError, ModelLoadingError, TtsMismatchError

# A provider counts as recovered after a success and this long without a failure. Otherwise one that fails
# every other request would flap.
RECOVERY_SECONDS = 15
FAILURE_TTL_SECONDS = 24 * 3600
MAX_CAUSE_CHARS = 500

RequestSource = Literal["calls", "live_transcription", "jobs"]

log = logging.getLogger(__name__)

# KEYS: the global hash, the tenant's hash.
# ARGV: field, new failures, whether the last request succeeded, time, cause, recovery time, TTL.
# A hash value is "COUNT LAST_FAILURE_TIME HAS_SUCCEEDED_SINCE CAUSE".
_UPDATE_SCRIPT = """
local field, failures, succeeded, now, cause = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4]), ARGV[5]
local stored = redis.call('HGET', KEYS[1], field) or ''
local count, failed_at, had_succeeded, stored_cause = string.match(stored, '^(%d+) (%d+) (%d) (.*)')
local expired = count and now - failed_at > tonumber(had_succeeded == '1' and ARGV[6] or ARGV[7])
for _, key in ipairs(KEYS) do
    if failures > 0 then
        local total = failures + (count and not expired and count or 0)
        redis.call('HSET', key, field, table.concat({total, ARGV[4], succeeded, cause}, ' '))
        redis.call('EXPIRE', key, ARGV[7])
    elseif expired then
        redis.call('HDEL', key, field)
    elseif count then
        redis.call('HSET', key, field, table.concat({count, failed_at, succeeded, stored_cause}, ' '))
    end
end
"""


class ProviderHealthKey(NamedTuple):
    """The unit of health tracking. A provider can fail for one `scope` or `source` and work for another."""

    tenant: str
    provider: str
    scope: str
    source: RequestSource

    def record_failure(self, error: ProviderError) -> None:
        """Record `error` in memory, unless it says nothing about the provider's health."""
        is_provider_healthy = isinstance(
            error, TtsMismatchError | ModelLoadingError | LimitExceededError | ContextLengthError
        )
        if is_provider_healthy or not self.tenant:
            return
        metrics.provider_errors.labels(self.source, self.scope).inc()
        with _lock:
            update = _pending_updates.setdefault(self, _PendingUpdate())
            update.failure_count += 1
            update.cause = str(error)[:MAX_CAUSE_CHARS]
            update.has_succeeded = False
        log.info("The provider %s failed: %s", self.provider, error)

    def record_success(self) -> None:
        if self.tenant:
            with _lock:
                _pending_updates.setdefault(self, _PendingUpdate()).has_succeeded = True


class ProviderFailure(BaseModel):
    tenant: str
    provider: str
    scope: str
    source: RequestSource
    cause: str  # The error message of the latest failure.
    count: int
    last_at: datetime


@dataclass(slots=True)
class _PendingUpdate:
    failure_count: int = 0
    cause: str = ""
    has_succeeded: bool = False  # Whether a request has succeeded since the last failure.


_pending_updates: dict[ProviderHealthKey, _PendingUpdate] = {}
_lock = Lock()


@contextmanager
def track_provider_health(provider: str, scope: str) -> Iterator[None]:
    """Record the success or ProviderError of a job's request, for the tenant in the log context."""
    health_key = ProviderHealthKey(logging_config.get_log_context().tenant, provider, scope, "jobs")
    try:
        yield
    except ProviderError as error:
        health_key.record_failure(error)
        raise
    health_key.record_success()


def flush_provider_health(now: float) -> None:
    """Write the pending updates to Redis, with the Redis time `now`.

    They are lost if this raises RedisError, so call it right after a successful Redis command.
    """
    with _lock:
        updates = list(_pending_updates.items())
        _pending_updates.clear()
    if not updates:
        return
    stored_values = get_redis().hmget(_build_key(""), [json.dumps(health_key) for health_key, _ in updates])
    with get_redis().pipeline(transaction=False) as pipeline:
        for (health_key, update), stored_value in zip(updates, stored_values, strict=True):
            if stored_value or update.failure_count:
                cause = update.cause.encode(errors="replace")
                values = (
                    update.failure_count,
                    int(update.has_succeeded),
                    int(now),
                    cause,
                    RECOVERY_SECONDS,
                    FAILURE_TTL_SECONDS,
                )
                pipeline.eval(
                    _UPDATE_SCRIPT,
                    2,
                    _build_key(""),
                    _build_key(health_key.tenant),
                    json.dumps(health_key),
                    *values,
                )
        pipeline.execute()


def list_provider_failures(tenant: str = "") -> list[ProviderFailure]:
    """Return the current failures of `tenant`, or of all tenants if it is empty, latest first."""
    with get_redis().pipeline(transaction=False) as pipeline:
        pipeline.time()
        pipeline.hgetall(_build_key(tenant))
        (now, _), stored_values = pipeline.execute()
    failures = []
    for field, value in stored_values.items():
        count, failed_at, has_succeeded, cause = value.split(" ", 3)
        max_age_seconds = RECOVERY_SECONDS if has_succeeded == "1" else FAILURE_TTL_SECONDS
        if now - int(failed_at) <= max_age_seconds:
            health_key = ProviderHealthKey(*json.loads(field))
            last_at = datetime.fromtimestamp(int(failed_at), UTC)
            failures.append(
                ProviderFailure(**health_key._asdict(), cause=cause, count=count, last_at=last_at)
            )
    return sorted(
        failures, key=lambda failure: (-failure.last_at.timestamp(), failure.tenant, failure.provider)
    )


def dismiss_provider_failures(tenant: str, provider: str) -> None:
    """Delete the recorded failures of `provider`. It is listed again when it next fails."""
    tenant_fields = get_redis().hkeys(_build_key(tenant))
    fields = [field for field in tenant_fields if json.loads(field)[:2] == [tenant, provider]]
    if fields:
        for key in (_build_key(""), _build_key(tenant)):
            get_redis().hdel(key, *fields)


def _build_key(tenant: str) -> str:
    return f"{{failing}}:{tenant}"
