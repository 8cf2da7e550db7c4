"""The registry of a node's active calls, and its capacity checks.

Capacity is checked before a call is answered, so that the PBX can fail over to another node.
"""

from collections.abc import Callable
from typing import Protocol

from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.core.settings import get_settings
from hub.providers.registry import VENDORS
from media.call.rejections import CallRejectedError
from media.call.route import CallOrigin, CallRoute
from media.legs.base import Leg

MAX_CONCURRENT_TEST_CALLS = 4  # Per tenant, so that tests cannot use up the capacity for real calls.


class ActiveCall(Protocol):
    id: str

    def start(self) -> None: ...

    def stop(self, reason: str) -> None: ...

    def replace_caller_leg(self, leg: Leg, caller: str, origin: CallOrigin, *, is_joined: bool) -> None: ...


class ActiveCalls:
    def __init__(self) -> None:
        self.routes: dict[ActiveCall, CallRoute] = {}
        self._agent_vendors: dict[ActiveCall, set[str]] = {}  # Only calls that are with an agent.
        self._is_closing = False
        self._is_exempt_from_drain: Callable[[CallRoute], bool] | None = None  # None until a drain starts.

    @property
    def is_draining(self) -> bool:
        return self._is_exempt_from_drain is not None

    def start_draining(self, is_exempt: Callable[[CallRoute], bool]) -> None:
        """Make `check_capacity` reject every new call for which `is_exempt` returns False."""
        self._is_exempt_from_drain = is_exempt

    def check_capacity(self, route: CallRoute) -> None:
        """Raise CallRejectedError with status 503 if this node cannot accept a call on `route`."""
        if reason := self._get_unavailable_reason(route):
            raise CallRejectedError(503, reason, route.config.tenant)

    def start_call(self, call: ActiveCall, route: CallRoute) -> None:
        self.routes[call] = route
        if isinstance(route.target, Agent):
            self._agent_vendors[call] = _get_agent_vendors(route.config, route.target)
        try:
            call.start()
        except Exception:
            self.remove_call(call)
            raise

    def reserve_agent(self, call: ActiveCall, agent: Agent) -> str | None:
        """Count `call` against the limits of `agent`'s providers, or return why `agent` is unavailable."""
        self.release_agent(call)
        vendors = _get_agent_vendors(self.routes[call].config, agent)
        if not (agent.enabled or self.routes[call].is_test):
            return f"The agent {agent.name} is switched off."
        if reason := self._get_vendor_full_reason(vendors):
            return reason
        self._agent_vendors[call] = vendors
        return None

    def release_agent(self, call: ActiveCall) -> None:
        self._agent_vendors.pop(call, None)

    def remove_call(self, call: ActiveCall) -> None:
        self.routes.pop(call, None)
        self.release_agent(call)

    def stop_all_calls(self, reason: str) -> None:
        self._is_closing = True
        for call in list(self.routes):
            call.stop(reason)

    def _get_unavailable_reason(self, route: CallRoute) -> str | None:
        is_exempt = self._is_exempt_from_drain
        if self._is_closing or (is_exempt is not None and not is_exempt(route)):
            return "The media node is shutting down."
        if len(self.routes) >= get_settings().calls_per_node:
            return "The media node is full. AIHUB_CALLS_PER_NODE sets its limit."
        if route.is_test and self._count_test_calls(route.config.tenant) >= MAX_CONCURRENT_TEST_CALLS:
            return f"A tenant can run {MAX_CONCURRENT_TEST_CALLS} tests at once. End one, and try again."
        if isinstance(route.target, Agent):
            return self._get_vendor_full_reason(_get_agent_vendors(route.config, route.target))
        return None

    def _count_test_calls(self, tenant: str) -> int:
        return sum(1 for route in self.routes.values() if route.is_test and route.config.tenant == tenant)

    def _get_vendor_full_reason(self, vendors: set[str]) -> str | None:
        """Check each vendor's concurrency limit, which is divided evenly among the host's nodes."""
        for vendor in vendors:
            if max_calls := VENDORS[vendor].info.max_concurrent_calls:
                node_limit = max(max_calls // get_settings().media_processes, 1)
                call_count = sum(1 for call_vendors in self._agent_vendors.values() if vendor in call_vendors)
                if call_count >= node_limit:
                    return (
                        f"The {VENDORS[vendor].info.label} provider is full, with {node_limit} calls at once."
                    )
        return None


def _get_agent_vendors(config: ConfigSnapshot, agent: Agent) -> set[str]:
    model_configs = agent.model_configs_by_path.values()
    return {config.get_provider(model_config.provider).vendor for model_config in model_configs}
