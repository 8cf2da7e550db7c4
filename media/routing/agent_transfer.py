"""Transfers that an agent requests, to a number or to one of the tenant's destinations."""

from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.destination import Destination
from hub.config.telephony.extensions import CallQueue, Extension
from hub.config.telephony.trunks import Trunk
from media.call.call import Call
from media.call.route import (
    ExternalNumber,
    Hangup,
    RouteTarget,
    build_leg_started_event,
    match_trunk_prefix,
    resolve_destination,
    resolve_number,
)
from media.legs.base import TransferError
from media.routing.hunt_group import Hunter, HuntTarget
from media.routing.outbound_party import NextDestination, NoAnswerError
from media.routing.parallel_ring import WhisperSource

EXTERNAL_RING_TIMEOUT_SECONDS = 30


def get_transfer_number(config: ConfigSnapshot, to: str | Destination) -> str:
    """Return the number of the transfer target `to`, or its name if it has no number."""
    if isinstance(to, str):
        return to
    [(_, kind, key)] = to.targets
    return getattr(config.find_resource(kind, key), "number", "") or key


class AgentTransferHandler:
    def __init__(self, call: Call, hunter: Hunter) -> None:
        self._call = call
        self._hunter = hunter

    def transfer_call(self, to: str | Destination, whisper: WhisperSource | None) -> NextDestination:
        """Transfer the call to `to`, and return the next destination.

        Raise TransferError if the transfer fails, in which case the caller is still with the agent.
        """
        call = self._call
        number = get_transfer_number(call.config, to)
        if isinstance(to, str):
            target = resolve_number(call.config, to)
        else:
            target = resolve_destination(call.config, to)
        if call.route.is_test or self._is_pbx_transfer(target):
            if isinstance(target, Extension) and target.dial:
                number = target.dial
            call.leg.transfer(number)
            return Hangup("transfer")
        target = target or self._resolve_external_number(number)
        if isinstance(target, Agent) and not target.enabled:
            raise TransferError(f"The agent {target.name} is switched off.")
        return self._ring_target(target, whisper) if isinstance(target, HuntTarget) else target

    def _is_pbx_transfer(self, target: RouteTarget | None) -> bool:
        """Return whether the PBX performs the transfer to `target`, instead of the hub bridging it."""
        sip_peer, extension, _ = self._call.origin
        if sip_peer is None:
            # After an attended transfer, the caller's leg comes from a hub node, not from a PBX.
            return target is None and extension is None and not self._call.is_caller_replaced
        is_on_same_trunk = (
            isinstance(target, Extension) and isinstance(sip_peer, Trunk) and target.trunk == sip_peer.name
        )
        return sip_peer.transfer == "refer" and (target is None or is_on_same_trunk)

    def _resolve_external_number(self, number: str) -> ExternalNumber:
        """Select the SIP peer for `number`. An admin configured it, so it needs no allowed prefix."""
        config = self._call.config
        sip_peer, _, flow = self._call.origin
        if sip_peer:
            return ExternalNumber(number, sip_peer, flow)
        if external_number := match_trunk_prefix(config, number):
            return external_number
        for trunk in config.trunks:
            if trunk.host:
                return ExternalNumber(number, trunk)
        raise TransferError(
            f"The tenant has no number {number}, and no trunk with a host to dial it through."
        )

    def _ring_target(self, target: HuntTarget, whisper: WhisperSource | None) -> NextDestination:
        try:
            party = self._hunter.find_party(target, whisper, EXTERNAL_RING_TIMEOUT_SECONDS)
        except NoAnswerError as error:
            overflow = None
            if isinstance(target, CallQueue):
                overflow = resolve_destination(self._call.config, target.overflow)
            if not overflow:
                raise TransferError(str(error)) from None
            self._start_next_leg(target)
            self._call.log_note(str(error))
            return overflow
        self._start_next_leg(target)
        return party

    def _start_next_leg(self, target: HuntTarget) -> None:
        # Close the agent session first, so that its last utterance is logged in its own leg.
        self._call.media_handler.close()
        self._call.log_event(build_leg_started_event(target))
