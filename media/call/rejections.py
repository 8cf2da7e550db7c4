"""Rejected calls, and their buffer until they are published for the admin."""

from collections import defaultdict, deque
from collections.abc import Mapping

from hub.cluster.node_registry import RejectedCall
from hub.monitoring import metrics

MAX_REJECTIONS_PER_TENANT = 10


class CallRejectedError(Exception):
    """A SIP request or a stream is rejected. The admin sees `reason`; the caller gets only `status`."""

    def __init__(self, status: int, reason: str, tenant: str = "") -> None:
        super().__init__(reason)
        self.status = status
        self.tenant = tenant
        self.headers: Mapping[str, str] = {}


class RejectionLog:
    """Buffers the latest rejections per tenant, so a flood uses little memory and hides no other tenant's."""

    def __init__(self) -> None:
        self._rejections_by_tenant: defaultdict[str, deque[RejectedCall]] = defaultdict(
            lambda: deque(maxlen=MAX_REJECTIONS_PER_TENANT)
        )

    def add_rejection(self, rejection: CallRejectedError, source: str, caller: str, callee: str) -> None:
        rejected_call = RejectedCall(
            source=source,
            caller=caller,
            callee=callee,
            status=rejection.status,
            reason=str(rejection),
            tenant=rejection.tenant,
        )
        self._rejections_by_tenant[rejection.tenant].append(rejected_call)
        metrics.calls_rejected.labels(rejection.status).inc()

    def drain_rejections(self) -> list[RejectedCall]:
        """Remove and return all buffered rejections, oldest first."""
        rejected_calls = [call for calls in self._rejections_by_tenant.values() for call in calls]
        self._rejections_by_tenant.clear()
        return sorted(rejected_calls, key=lambda call: call.at)
