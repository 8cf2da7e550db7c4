"""Leases in Redis, which media nodes share and which expire unless they are renewed.

A lease is a member of a named set, with a value. There are sets for phone registrations, for the calls
that occupy an extension, for a queue's waiting callers, and for the node that registers to a PBX.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Literal, NamedTuple

from pydantic import BaseModel

from hub.config.telephony.extensions import Extension
from hub.core.redis_client import get_redis
from hub.core.settings import Address

_READ_BATCH_SIZE = 100
# KEYS: the set. ARGV: member, value, expiry, current time, maximum number of holders (or "" for no limit).
# Each hash field holds "EXPIRY VALUE". The script also deletes the expired members.
_ACQUIRE_SCRIPT = """
local other_count, latest_expiry = 0, tonumber(ARGV[3])
local fields = redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
    local expiry = tonumber(string.match(fields[i + 1], '^%d+'))
    if expiry <= tonumber(ARGV[4]) then
        redis.call('HDEL', KEYS[1], fields[i])
    elseif fields[i] ~= ARGV[1] then
        other_count = other_count + 1
        latest_expiry = math.max(latest_expiry, expiry)
    end
end
if ARGV[5] ~= '' and other_count >= tonumber(ARGV[5]) then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3] .. ' ' .. ARGV[2])
redis.call('EXPIRE', KEYS[1], latest_expiry - tonumber(ARGV[4]))
return 1
"""


class Lease(NamedTuple):
    value: str
    expires_at: float  # Unix time


LeasesByMember = dict[str, Lease]


class EdgeProxy(BaseModel):
    """The SIP proxy that a phone registered through. Any node can reach the phone through it."""

    address: Address
    transport: str
    name: str
    path: list[str]  # The values of the Path header (RFC 3327).


class PhoneBinding(BaseModel):
    """The registrar's binding for a phone that is registered to the hub."""

    contact: str
    user_agent: str
    transport: str
    remote: Address
    local: Address
    node: Address  # The SIP address of the node that accepted it. Only that node has a direct flow.
    proxy: EdgeProxy | None = None


class RegistrationStatus(BaseModel):
    """The state of the hub's registration to a PBX. `problem` is the error message of a failure."""

    state: Literal["registering", "registered", "failed"]
    problem: str = ""


def build_phones_key(tenant: str, extension: Extension) -> str:
    """Build the key of an extension's bindings. It depends on the password, so a new one drops them."""
    password_digest = hashlib.sha256(extension.password.encode()).hexdigest()[:16]
    return f"phones:{tenant}:{extension.number}:{password_digest}"


def build_slots_key(tenant: str) -> str:
    """Build the key of the calls that count against the concurrent call limit of `tenant`."""
    return f"slots:{tenant}"


def build_registrant_key(tenant: str, registration: str) -> str:
    return f"registrant:{tenant}:{registration}"


def write_leases(changes: Iterable[tuple[str, str, Lease | None]]) -> None:
    """Apply `changes` without a limit on holders. Each is `(key, member, lease)`; None releases the lease."""
    with get_redis().pipeline(transaction=False) as pipeline:
        for key, member, lease in changes:
            if lease:
                pipeline.eval(_ACQUIRE_SCRIPT, 1, key, *_build_script_arguments(member, lease), "")
            else:
                pipeline.hdel(key, member)
        pipeline.execute()


def acquire_lease(key: str, member: str, lease: Lease, max_holders: int = 1) -> bool:
    """Acquire or renew `lease`. Return False if `key` has `max_holders` members other than `member`."""
    return bool(
        get_redis().eval(_ACQUIRE_SCRIPT, 1, key, *_build_script_arguments(member, lease), max_holders)
    )


def read_leases(keys: Sequence[str]) -> list[LeasesByMember]:
    """Return the unexpired leases of each of `keys`."""
    with get_redis().pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.hgetall(key)
        return [
            filter_unexpired({member: _parse_lease(text) for member, text in fields.items()})
            for fields in pipeline.execute()
        ]


def filter_unexpired(leases: LeasesByMember) -> LeasesByMember:
    now = time.time()
    return {member: lease for member, lease in leases.items() if lease.expires_at > now}


def detect_data_loss(holder: str) -> bool:
    """Return whether Redis has lost its data since `holder` last called this, or this is the first call."""
    return not get_redis().set(f"holder:{holder}", 1, ex=3600, get=True)


def get_phone_bindings(tenant: str, extensions: Sequence[Extension]) -> dict[str, list[PhoneBinding]]:
    """Return the bindings of each of `extensions`, keyed by extension number."""
    lease_sets = read_leases([build_phones_key(tenant, extension) for extension in extensions])
    return {
        extension.number: parse_phone_bindings(leases)
        for extension, leases in zip(extensions, lease_sets, strict=True)
    }


def iter_all_phone_leases() -> Iterator[tuple[str, str, Lease]]:
    """Yield the phone leases of every tenant, in the format that `write_leases` accepts."""
    keys = set(get_redis().scan_iter("phones:*", count=1000))
    for key_batch in batched(keys, _READ_BATCH_SIZE, strict=False):
        for key, leases in zip(key_batch, read_leases(key_batch), strict=True):
            for member, lease in leases.items():
                yield key, member, lease


def parse_phone_bindings(leases: LeasesByMember) -> list[PhoneBinding]:
    return [PhoneBinding.model_validate_json(lease.value) for lease in leases.values()]


def get_registration_statuses(tenant: str, registrations: Sequence[str]) -> dict[str, RegistrationStatus]:
    """Return the status of each of `registrations` by name, omitting those that no node has claimed."""
    lease_sets = read_leases([build_registrant_key(tenant, name) for name in registrations])
    return {
        name: RegistrationStatus.model_validate_json(lease.value)
        for name, leases in zip(registrations, lease_sets, strict=True)
        for lease in leases.values()
    }


def _build_script_arguments(member: str, lease: Lease) -> tuple[str, str, int, int]:
    return member, lease.value, int(lease.expires_at) + 1, int(time.time())


def _parse_lease(text: str) -> Lease:
    expires_at, _, value = text.partition(" ")
    return Lease(value, int(expires_at))
