"""A node's Redis leases, and a cache of other nodes' leases for use while Redis is down."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NoReturn

import gevent
from cachetools import LRUCache
from gevent.event import Event
from gevent.lock import Semaphore
from redis import RedisError

from hub.cluster import leases
from hub.cluster.leases import Lease, LeasesByMember

LEASE_TTL_SECONDS = 15  # A dead node's leases expire after this time.
RENEW_INTERVAL_SECONDS = 5
REDIS_COOLDOWN_SECONDS = 2  # After a Redis error, operations use the cache for this long.
WRITE_BATCH_SIZE = 100


class LeaseManager:
    """Holds, renews and reads leases. Writes are queued, so `set_lease` and `release_lease` never block."""

    def __init__(self, node_name: str) -> None:
        self.node_name = node_name
        self._local_leases: dict[str, LeasesByMember] = {}
        self._auto_renewed: set[tuple[str, str]] = set()
        self._pending_writes: dict[tuple[str, str], Lease | None] = {}  # None is a release.
        # Maps a key to the monotonic time of its last read, and the leases that were read.
        self._cache: LRUCache[str, tuple[float, LeasesByMember]] = LRUCache(100_000)
        self._write_pending = Event()
        self._write_lock = Semaphore()
        self._failed_at = float("-inf")

    def set_lease(self, key: str, member: str, value: str = "", ttl_seconds: float | None = None) -> None:
        """Hold a lease unconditionally. Without `ttl_seconds`, renew it until it is released."""
        lease = Lease(value, time.time() + (ttl_seconds or LEASE_TTL_SECONDS))
        self._local_leases.setdefault(key, {})[member] = lease
        if ttl_seconds is None:
            self._auto_renewed.add((key, member))
        self._queue_write(key, member, lease)

    def release_lease(self, key: str, member: str) -> None:
        self.abandon_lease(key, member)
        _, cached_leases = self._cache.get(key, (0, {}))
        cached_leases.pop(member, None)
        self._queue_write(key, member, None)

    def abandon_lease(self, key: str, member: str) -> None:
        """Stop tracking a lease without deleting it from Redis, where it expires by itself."""
        self._auto_renewed.discard((key, member))
        if self._local_leases.get(key, {}).pop(member, None) and not self._local_leases[key]:
            del self._local_leases[key]

    def get_local_leases(self, key: str) -> LeasesByMember:
        return leases.filter_unexpired(self._local_leases.get(key, {}))

    def acquire_lease(self, key: str, member: str, value: str = "", max_holders: int = 1) -> bool:
        """Acquire a lease, or return False if `key` already has `max_holders` other members.

        This blocks on Redis, and falls back to the cache if Redis is unreachable.
        """
        is_acquired = None
        with self._access_redis() as is_reachable:
            if is_reachable:
                is_acquired = leases.acquire_lease(
                    key, member, Lease(value, time.time() + LEASE_TTL_SECONDS), max_holders
                )
        if is_acquired is None:
            return self.acquire_lease_from_cache(key, member, value, max_holders)
        if is_acquired:
            self.set_lease(key, member, value)
        return is_acquired

    def acquire_lease_from_cache(self, key: str, member: str, value: str = "", max_holders: int = 1) -> bool:
        """Acquire a lease using cached state, without blocking on Redis.

        Return False if `key` already has `max_holders` members other than `member`.
        """
        other_members = self._get_cached_leases(key).keys() - {member}
        if len(other_members) >= max_holders:
            return False
        self.set_lease(key, member, value)
        return True

    def read_leases(self, keys: Sequence[str]) -> list[LeasesByMember]:
        """Return the leases of each of `keys` from Redis, or from the cache if Redis is unreachable."""
        with self._access_redis() as is_reachable:
            if is_reachable:
                results = leases.read_leases(keys)
                now = time.monotonic()
                self._cache.update((key, (now, result)) for key, result in zip(keys, results, strict=True))
                return [dict(result) for result in results]
        return [self._get_cached_leases(key) for key in keys]

    def read_leases_cached(self, key: str, max_age_seconds: float) -> LeasesByMember:
        """Return the leases of `key`, from the cache if its entry is newer than `max_age_seconds`."""
        read_at, _ = self._cache.get(key, (float("-inf"), {}))
        if time.monotonic() - read_at < max_age_seconds:
            return self._get_cached_leases(key)
        return self.read_leases([key])[0]

    def run(self) -> NoReturn:
        """Flush queued writes, renew leases, and write them all again if Redis has lost its data."""
        renewed_at = float("-inf")
        while True:
            self._write_pending.clear()
            is_renewal_due = time.monotonic() - renewed_at >= RENEW_INTERVAL_SECONDS
            if is_renewal_due:
                renewed_at = time.monotonic()
                for key, member in list(self._auto_renewed):
                    self.set_lease(key, member, self._local_leases[key][member].value)
            with self._access_redis() as is_reachable:
                if is_reachable and is_renewal_due and leases.detect_data_loss(self.node_name):
                    self._requeue_local_leases()
            self._write_pending.wait(1)

    def release_renewed_leases(self) -> None:
        """Release all auto-renewed leases, so that other nodes can acquire them immediately."""
        for key, member in list(self._auto_renewed):
            self.release_lease(key, member)
        self.flush_writes()

    def flush_writes(self) -> None:
        with self._access_redis():
            pass

    def _get_cached_leases(self, key: str) -> LeasesByMember:
        _, cached_leases = self._cache.get(key, (0, {}))
        return leases.filter_unexpired(cached_leases) | self.get_local_leases(key)

    def _queue_write(self, key: str, member: str, lease: Lease | None) -> None:
        self._pending_writes[key, member] = lease
        self._write_pending.set()

    def _requeue_local_leases(self) -> None:
        for key in self._local_leases:
            for member, lease in self.get_local_leases(key).items():
                self._queue_write(key, member, lease)

    @contextmanager
    def _access_redis(self) -> Iterator[bool]:
        """Flush the queued writes, and yield whether Redis is reachable.

        A RedisError inside the block is suppressed, and starts the cooldown.
        """
        is_reachable = time.monotonic() - self._failed_at > REDIS_COOLDOWN_SECONDS
        try:
            if is_reachable:
                self._write_batches()
        except RedisError:
            is_reachable = False
            self._failed_at = time.monotonic()
        try:
            yield is_reachable
        except RedisError:
            self._failed_at = time.monotonic()

    def _write_batches(self) -> None:
        with self._write_lock:
            while batch := dict(islice(self._pending_writes.items(), WRITE_BATCH_SIZE)):
                leases.write_leases((key, member, lease) for (key, member), lease in batch.items())
                for lease_id, lease in batch.items():
                    if self._pending_writes[lease_id] is lease:  # It may have changed during the write.
                        del self._pending_writes[lease_id]
                gevent.sleep(0)
