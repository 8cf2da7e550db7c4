"""The registry of running media nodes, and the log of the calls that they rejected."""

import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from hub.core.redis_client import get_redis

NODE_TTL_SECONDS = 5
MAX_REJECTED_CALLS = 500
_POLL_INTERVAL_SECONDS = 0.02
_NODES_KEY = "nodes"
_REJECTED_CALLS_KEY_PREFIX = "refusals"


class NodeInfo(BaseModel):
    name: str
    sip_host: str
    sip_port: int
    calls: int
    revisions: dict[str, int]  # The revision of each config snapshot that it has loaded, by tenant.
    draining: bool = False  # A draining node rejects new calls, and stops when its last call ends.
    seen_at: float = Field(default_factory=time.time)


class RejectedCall(BaseModel):
    source: str
    caller: str
    callee: str
    status: int
    reason: str
    tenant: str = ""  # Empty if the call matches no tenant, or more than one.
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


def register_node(node: NodeInfo) -> None:
    get_redis().hset(_NODES_KEY, node.name, node.model_dump_json())


def unregister_node(name: str) -> None:
    get_redis().hdel(_NODES_KEY, name)


def list_running_nodes() -> list[NodeInfo]:
    nodes = map(NodeInfo.model_validate_json, get_redis().hvals(_NODES_KEY))
    return [node for node in nodes if node.seen_at > time.time() - NODE_TTL_SECONDS]


def wait_for_revision(tenant: str, revision: int) -> list[NodeInfo]:
    """Wait until every running node has loaded `revision` of `tenant`. Return those that timed out."""
    deadline = time.monotonic() + NODE_TTL_SECONDS + 1
    while True:
        stale_nodes = [node for node in list_running_nodes() if node.revisions.get(tenant, 0) < revision]
        if not stale_nodes or time.monotonic() > deadline:
            return stale_nodes
        time.sleep(_POLL_INTERVAL_SECONDS)


def record_rejected_call(rejected_call: RejectedCall) -> None:
    """Append `rejected_call` to the global log and to its tenant's.

    A tenant has its own log so that unrelated traffic, such as SIP scans, cannot evict its entries.
    """
    with get_redis().pipeline(transaction=False) as pipeline:
        for stream_key in {_build_rejected_calls_key(""), _build_rejected_calls_key(rejected_call.tenant)}:
            pipeline.xadd(stream_key, {"json": rejected_call.model_dump_json()}, maxlen=MAX_REJECTED_CALLS)
        pipeline.execute()


def list_rejected_calls(tenant: str = "", count: int = 100) -> list[RejectedCall]:
    """Return the latest `count` rejected calls of `tenant`, or of all tenants if it is empty."""
    entries: Any = get_redis().xrevrange(_build_rejected_calls_key(tenant), count=count)
    return [RejectedCall.model_validate_json(fields["json"]) for _, fields in entries]


def delete_rejected_calls(tenants: Collection[str], matches_number: Callable[[str], bool]) -> None:
    """Delete the entries of `tenants` whose caller, callee or reason `matches_number` accepts."""
    for stream_key in {_build_rejected_calls_key(""), *map(_build_rejected_calls_key, tenants)}:
        entries: Any = get_redis().xrange(stream_key)
        for entry_id, fields in entries:
            rejected_call = RejectedCall.model_validate_json(fields["json"])
            if rejected_call.tenant in tenants and any(
                map(matches_number, (rejected_call.caller, rejected_call.callee, rejected_call.reason))
            ):
                get_redis().xdel(stream_key, entry_id)


def _build_rejected_calls_key(tenant: str) -> str:
    return f"{_REJECTED_CALLS_KEY_PREFIX}:{tenant}"
