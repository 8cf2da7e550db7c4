"""Cluster-wide presence: which extensions are registered or busy, queue order, and hunt state."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import orjson

from hub.cluster.leases import PhoneBinding, build_phones_key, parse_phone_bindings
from hub.config.telephony.extensions import CallQueue, Extension, HuntGroup
from hub.core.settings import Address
from media.runtime.lease_manager import LeaseManager

HUNT_STATE_TTL_SECONDS = 7 * 24 * 3600  # For the round-robin position and the idle-since timestamps.
QUEUE_CACHE_TTL_SECONDS = 0.25  # Lets the callers in a queue share one Redis read.


class BusyLease:
    """Marks an extension as busy, so that queues and ring groups skip it."""

    def __init__(self, lease_manager: LeaseManager, tenant: str, number: str) -> None:
        self.key = _build_busy_key(tenant, number)
        self.member = uuid.uuid4().hex
        self._lease_manager = lease_manager
        self._idle_key = _build_idle_key(tenant, number)

    def release(self) -> None:
        self._lease_manager.release_lease(self.key, self.member)

    def release_after_call(self) -> None:
        """Release the lease after an answered call, and restart the extension's idle time."""
        self.release()
        self._lease_manager.set_lease(self._idle_key, "since", str(time.time()), HUNT_STATE_TTL_SECONDS)


class QueuePosition:
    """A caller's position in a queue, held as a lease until `close`."""

    def __init__(self, lease_manager: LeaseManager, key: str) -> None:
        self._lease_manager = lease_manager
        self._key = key
        self._member = f"{time.time():.6f} {uuid.uuid4().hex}"  # Sorts by arrival time.
        lease_manager.set_lease(key, self._member, "waiting")

    def count_callers_ahead(self) -> int:
        [leases] = self._lease_manager.read_leases([self._key])
        return sum(member < self._member for member in leases)

    def is_next(self) -> bool:
        """Return whether no earlier caller is waiting. A caller that is ringing a member does not count."""
        leases = self._lease_manager.read_leases_cached(self._key, QUEUE_CACHE_TTL_SECONDS)
        return not any(member < self._member and lease.value == "waiting" for member, lease in leases.items())

    @contextmanager
    def mark_ringing(self) -> Iterator[None]:
        self._lease_manager.set_lease(self._key, self._member, "ringing")
        try:
            yield
        finally:
            self._lease_manager.set_lease(self._key, self._member, "waiting")

    def close(self) -> None:
        self._lease_manager.release_lease(self._key, self._member)


class Presence:
    def __init__(self, lease_manager: LeaseManager, node_address: Address | None = None) -> None:
        """Pass this node's SIP address as `node_address` if a proxy can send a phone's calls to any node."""
        self._lease_manager = lease_manager
        self._node_address_json = orjson.dumps([*node_address]).decode() if node_address else ""

    def get_phones(self, tenant: str, extension: Extension) -> list[PhoneBinding]:
        [leases] = self._lease_manager.read_leases([build_phones_key(tenant, extension)])
        return parse_phone_bindings(leases)

    def get_call_nodes(self, tenant: str, extension: Extension) -> set[Address]:
        """Return the SIP addresses of the nodes that may have a call of `extension`."""
        phone_leases, busy_leases = self._lease_manager.read_leases(
            [build_phones_key(tenant, extension), _build_busy_key(tenant, extension.number)]
        )
        call_nodes = {Address(*orjson.loads(lease.value)) for lease in busy_leases.values() if lease.value}
        return call_nodes | {phone.node for phone in parse_phone_bindings(phone_leases) if not phone.proxy}

    def filter_reachable(self, tenant: str, members: Sequence[Extension]) -> list[Extension]:
        """Return the `members` that have a registered phone or are behind a trunk."""
        keys = [build_phones_key(tenant, member) for member in members]
        phone_leases = self._lease_manager.read_leases(keys)
        return [
            member for member, leases in zip(members, phone_leases, strict=True) if member.trunk or leases
        ]

    def filter_available(self, tenant: str, members: Sequence[Extension]) -> list[Extension]:
        """Return the `members` that are reachable and not busy."""
        keys = [_build_busy_key(tenant, member.number) for member in members]
        busy_leases = self._lease_manager.read_leases(keys)
        idle_members = [member for member, leases in zip(members, busy_leases, strict=True) if not leases]
        return self.filter_reachable(tenant, idle_members)

    def mark_busy(self, tenant: str, extension: Extension) -> BusyLease:
        busy_lease = BusyLease(self._lease_manager, tenant, extension.number)
        self._lease_manager.set_lease(busy_lease.key, busy_lease.member, self._node_address_json)
        return busy_lease

    def is_busy_locally(self, tenant: str, extension: Extension) -> bool:
        """Return whether `extension` has a call on this node. Does not block."""
        return bool(self._lease_manager.get_local_leases(_build_busy_key(tenant, extension.number)))

    def try_mark_busy(self, tenant: str, extension: Extension) -> BusyLease | None:
        """Mark `extension` as busy, or return None if it is already ringing or on a call."""
        busy_lease = BusyLease(self._lease_manager, tenant, extension.number)
        if self._lease_manager.acquire_lease(busy_lease.key, busy_lease.member, self._node_address_json):
            return busy_lease
        return None

    def join_queue(self, tenant: str, queue: CallQueue) -> QueuePosition:
        return QueuePosition(self._lease_manager, f"waiting:{tenant}:{queue.name}")

    def sort_by_strategy(self, tenant: str, group: HuntGroup, members: list[Extension]) -> list[Extension]:
        """Return `members` in the order in which the strategy of `group` rings them."""
        if group.strategy == "longest_idle":
            keys = [_build_idle_key(tenant, member.number) for member in members]
            idle_since = {
                member.number: float(leases["since"].value) if leases else 0
                for member, leases in zip(members, self._lease_manager.read_leases(keys), strict=True)
            }
            return sorted(members, key=lambda member: idle_since[member.number])
        if group.strategy == "round_robin":
            [state] = self._lease_manager.read_leases([_build_round_robin_key(tenant, group)])
            last_number = state["last"].value if state else ""
            if last_number not in group.members:
                return list(members)
            already_rung = group.members[: group.members.index(last_number) + 1]
            return sorted(members, key=lambda member: member.number in already_rung)
        return members

    def advance_round_robin(self, tenant: str, group: HuntGroup, member: Extension) -> None:
        self._lease_manager.set_lease(
            _build_round_robin_key(tenant, group), "last", member.number, HUNT_STATE_TTL_SECONDS
        )


def _build_busy_key(tenant: str, number: str) -> str:
    return f"busy:{tenant}:{number}"


def _build_idle_key(tenant: str, number: str) -> str:
    return f"idle:{tenant}:{number}"


def _build_round_robin_key(tenant: str, group: HuntGroup) -> str:
    return f"turn:{tenant}:{group.kind}:{group.name}"
