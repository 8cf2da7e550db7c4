"""Creation of calls, whichever transport they arrive on."""

from hub.config.agent.agent import Agent
from media.call import concurrency_limit
from media.call.active_calls import ActiveCalls
from media.call.call import Call, TestCallOptions
from media.call.route import CallRoute
from media.call.spool_writer import Spool
from media.legs.base import Leg
from media.legs.sip import SipLeg
from media.legs.siprec import SiprecLeg
from media.passive.participants import Participants
from media.passive.passive_call import PassiveCall
from media.routing.call_router import CallRouter
from media.routing.dialer import Dialer
from media.routing.presence import Presence
from media.runtime.lease_manager import LeaseManager
from media.sip.timers import SipTimerQueue
from media.transcription.manager import TranscriptionManager

# A SIP call's spool writer stays open this long after the call, so that BYE and its response are traced.
SIP_TRACE_LINGER_SECONDS = 0.2


class CallFactory:
    def __init__(
        self,
        *,
        active_calls: ActiveCalls,
        spool: Spool,
        lease_manager: LeaseManager,
        sip_timers: SipTimerQueue,
        presence: Presence,
        dialer: Dialer,
        transcription_manager: TranscriptionManager,
    ) -> None:
        self._active_calls = active_calls
        self._spool = spool
        self._lease_manager = lease_manager
        self._sip_timers = sip_timers
        self._presence = presence
        self._dialer = dialer
        self._transcription_manager = transcription_manager

    def create_call(self, leg: Leg, route: CallRoute, test_options: TestCallOptions | None = None) -> Call:
        """Create a call that follows `route` once it is started.

        Call `ActiveCalls.check_capacity` first, and pass the result to `ActiveCalls.start_call`.
        """
        call = Call(leg, route, self._spool, self._route_call, test_options)
        self._register_cleanup(call)
        return call

    def start_passive_call(self, leg: Leg, participants: Participants, diverted_from: str) -> PassiveCall:
        """Create and start a call that the hub only records or transcribes, or raise CallRejectedError."""
        participants.check_capture_enabled()
        route = participants.build_route()._replace(diverted_from=diverted_from)
        self._active_calls.check_capacity(route)
        call = Call(leg, route, self._spool, self._answer_passive_call)
        self._register_cleanup(call)
        self._active_calls.start_call(call, route)
        return PassiveCall(call, self._transcription_manager)

    def _register_cleanup(self, call: Call) -> None:
        call.on_end.callback(self._active_calls.remove_call, call)
        if isinstance(call.leg, SipLeg | SiprecLeg):
            call.on_end.callback(self._sip_timers.call_later, SIP_TRACE_LINGER_SECONDS, call.writer.close)
        else:
            call.on_end.callback(call.writer.close)

    def _route_call(self, call: Call) -> None:
        if self._enforce_concurrency_limit(call):
            router = CallRouter(
                call, self._active_calls, self._presence, self._dialer, self._transcription_manager
            )
            router.run()

    def _answer_passive_call(self, call: Call) -> None:
        if self._enforce_concurrency_limit(call):
            call.answer()

    def _enforce_concurrency_limit(self, call: Call) -> bool:
        """Return whether `call` may proceed, and stop it if not.

        A call over its tenant's limit proceeds only to an agent that has a fallback action.
        """
        limit_error = concurrency_limit.acquire_call_slot(self._lease_manager, call)
        if not limit_error:
            return True
        call.usage_meter.limit_error = limit_error
        target = call.route.target
        if isinstance(target, Agent) and target.fallback.action != "none":
            return True
        call.outcome.fail(limit_error.detail)
        call.stop(str(limit_error), "tenant_limit")
        return False
