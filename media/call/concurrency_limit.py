"""The per-tenant limit on concurrent calls. Each call holds a Redis lease, so it applies across nodes."""

import gevent

from hub.cdr.usage_counter import LimitExceededError
from hub.cluster.leases import build_slots_key
from media.call.call import Call
from media.runtime.call_timers import exit_if_cancelled
from media.runtime.lease_manager import LeaseManager

REDIS_TIMEOUT_SECONDS = 0.5  # After this, the cached leases decide.


def acquire_call_slot(lease_manager: LeaseManager, call: Call) -> LimitExceededError | None:
    """Hold a slot until `call` ends, or return the limit error. Test calls have a separate limit."""
    max_calls = call.config.limits.concurrent_calls
    if not max_calls or call.route.is_test:
        return None
    key = build_slots_key(call.config.tenant)
    acquire_task = gevent.spawn(lease_manager.acquire_lease, key, call.id, max_holders=max_calls)

    def release_slot() -> None:
        lease_manager.release_lease(key, call.id)
        if not acquire_task.ready():  # Redis may still grant the lease.
            acquire_task.rawlink(lambda _: lease_manager.release_lease(key, call.id))

    call.on_end.callback(release_slot)
    acquire_task.join(REDIS_TIMEOUT_SECONDS)
    exit_if_cancelled()
    if acquire_task.ready():
        is_acquired = acquire_task.get()
    else:
        is_acquired = lease_manager.acquire_lease_from_cache(key, call.id, max_holders=max_calls)
    gevent.spawn(lease_manager.read_leases, [key])  # Refresh the cache in case Redis fails later.
    if is_acquired:
        return None
    release_slot()
    return LimitExceededError(
        f"The tenant has reached its limit on concurrent calls, which is {max_calls}.", "call_limit"
    )
