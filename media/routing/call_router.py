"""The call router, which runs one destination after another until the call ends."""

from collections.abc import Callable
from typing import Any, ClassVar

from hub.config.agent.agent import Agent
from hub.config.telephony.call_flows import CallFlow
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from media.call.active_calls import ActiveCalls
from media.call.call import Call
from media.call.media_handler import MediaHandler
from media.call.route import (
    ExternalNumber,
    Hangup,
    RouteTarget,
    VoicemailTarget,
    build_leg_started_event,
    get_destination_type,
    resolve_destination,
)
from media.routing import voicemail
from media.routing.agent_destination import AgentDestination
from media.routing.agent_transfer import AgentTransferHandler
from media.routing.bridge import Bridge
from media.routing.call_flow_runner import CallFlowRunner
from media.routing.dialer import Dialer
from media.routing.hunt_group import Hunter, HuntTarget
from media.routing.outbound_party import NextDestination, NoAnswerError, OutboundParty
from media.routing.parallel_ring import ParallelRinger
from media.routing.presence import Presence
from media.transcription.manager import TranscriptionManager

MAX_DESTINATIONS_PER_CALL = 50


class CallRouter:
    """Routes one call. Each destination's runner blocks, and then returns the next destination."""

    def __init__(
        self,
        call: Call,
        active_calls: ActiveCalls,
        presence: Presence,
        dialer: Dialer,
        transcription_manager: TranscriptionManager,
    ) -> None:
        self._call = call
        self._active_calls = active_calls
        self._transcription_manager = transcription_manager
        # A call flow step's `record` setting also applies to the agents that its agent transfers to.
        self._records_agents = True
        self._ringer = ParallelRinger(call, presence, dialer)
        self._hunter = Hunter(call, presence, self._ringer)

    def run(self) -> None:
        call = self._call
        if call.origin.extension:
            self._ringer.mark_caller_busy()
        destination: NextDestination = call.route.target
        for _ in range(MAX_DESTINATIONS_PER_CALL):
            if isinstance(destination, Hangup):
                call.end(destination.disconnected_by)
                return
            destination = self._run_destination(destination)
        call.stop(
            f"The call was passed on {MAX_DESTINATIONS_PER_CALL} times. Look for overflows that form a loop.",
            "setting",
        )

    def run_agent(self, agent: Agent, *, record: bool) -> NextDestination:
        call = self._call
        self._records_agents = record
        if reason := self._active_calls.reserve_agent(call, agent):
            call.log_note(reason, "provider_full" if agent.enabled or call.route.is_test else "setting")
            call.outcome.fail("agent_unavailable")
            return Hangup(is_failure=True)
        try:
            transfer = AgentTransferHandler(call, self._hunter)
            return AgentDestination(call, agent, transfer.transfer_call).run(record=record)
        finally:
            self._active_calls.release_agent(call)

    def hunt_target(self, target: HuntTarget) -> OutboundParty:
        """Start a leg to `target` and return the party that answers, or raise NoAnswerError."""
        self._call.set_media_handler(MediaHandler())
        self._call.log_event(build_leg_started_event(target))
        self._call.outcome.update("missed", "abandoned")
        try:
            return self._hunter.find_party(target)
        except NoAnswerError as error:
            self._call.outcome.update("missed", error.detail)
            self._call.log_note(str(error))
            raise

    def get_no_answer_destination(self, target: HuntTarget) -> NextDestination:
        """Return the voicemail or overflow destination of `target`, or Hangup if it has none."""
        if isinstance(target, Extension) and target.voicemail.enabled:
            return VoicemailTarget(target)
        if isinstance(target, CallQueue | RingGroup):
            return resolve_destination(self._call.config, target.overflow) or Hangup()
        return Hangup()

    def _run_destination(self, destination: RouteTarget | OutboundParty) -> NextDestination:
        # An answered party and an external number arise only during a call, so they have no type entry.
        if isinstance(destination, OutboundParty):
            return Bridge(self._call, destination, self._ringer, self._transcription_manager).run()
        if isinstance(destination, ExternalNumber):
            return self._run_hunt(destination)
        runner = self.RUNNERS[get_destination_type(destination).field]
        return runner(self, destination)

    def _run_agent_destination(self, agent: Agent) -> NextDestination:
        return self.run_agent(agent, record=self._records_agents)

    def _run_hunt(self, target: HuntTarget) -> NextDestination:
        try:
            return self.hunt_target(target)
        except NoAnswerError:
            return self.get_no_answer_destination(target)

    def _run_call_flow(self, flow: CallFlow) -> NextDestination:
        return CallFlowRunner(self._call, flow, self).run()

    def _run_voicemail(self, target: VoicemailTarget) -> NextDestination:
        return voicemail.record_voicemail(self._call, target)

    # The runner for each key of `DESTINATION_TYPES`. A test checks that the two tables agree.
    RUNNERS: ClassVar[dict[str, Callable[[CallRouter, Any], NextDestination]]] = {
        "agent": _run_agent_destination,
        "extension": _run_hunt,
        "queue": _run_hunt,
        "ring_group": _run_hunt,
        "call_flow": _run_call_flow,
        "voicemail": _run_voicemail,
    }
