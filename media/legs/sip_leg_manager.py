"""The registry of a node's SIP and SIPREC legs."""

from media.legs.sip import SipLeg
from media.legs.siprec import SiprecLeg
from media.runtime.media_clock import MediaClock
from media.sip.flow import Flow
from media.sip.invite_session import SipInviteSession
from media.sip.siprec_session import SiprecSession
from media.sip.trace import SipDirection
from media.sip.user_agent import SipUserAgent
from media.transports.udp_ports import RtpPortPool

# How long SIP messages are still added to a leg's trace after the leg has closed.
TRACE_LINGER_SECONDS = 1

type SessionLeg = SipLeg | SiprecLeg


class SipLegManager:
    """Owns the SIP user agent, and one leg for each of its accepted INVITE sessions.

    A leg holds its RTP ports and its registration with the media clock until it hangs up.
    """

    def __init__(self, clock: MediaClock, port_pool: RtpPortPool) -> None:
        self.user_agent = SipUserAgent(clock.now, self._trace_message)
        self._clock = clock
        self._port_pool = port_pool
        self._legs: dict[SipInviteSession, SessionLeg] = {}
        # Keyed by Call-ID. Two legs share one when the node calls itself.
        self._traced_legs: dict[str, list[SessionLeg]] = {}

    def open_leg(self, session: SipInviteSession, caller: str, callee: str) -> SipLeg:
        """Create the leg for `session`. Raise OSError if no RTP port is available."""
        sockets = self._port_pool.acquire_sockets()
        leg = SipLeg(session, sockets, self._clock, caller, callee, self._release_leg)
        self._clock.add_reader(leg.socket, leg)
        self._clock.add_reader(leg.sockets.rtcp, leg.rtcp_session)
        self._register_leg(leg)
        return leg

    def open_siprec_leg(self, session: SiprecSession) -> SiprecLeg:
        """Create the leg for `session`. It allocates its own RTP ports during SDP negotiation."""
        leg = SiprecLeg(session, self._port_pool, self._clock, self._unregister_leg)
        self._register_leg(leg)
        return leg

    def find_leg(self, session: SipInviteSession) -> SessionLeg | None:
        return self._legs.get(session)

    def find_replaced_leg(self, replaces: str) -> SipLeg | None:
        """Return the leg that the Replaces header value `replaces` identifies (RFC 3891)."""
        session = self.user_agent.find_replaced_session(replaces)
        leg = self._legs.get(session) if session else None
        return leg if isinstance(leg, SipLeg) else None

    def hang_up_all(self) -> None:
        for leg in list(self._legs.values()):
            leg.hang_up()

    def _register_leg(self, leg: SessionLeg) -> None:
        self._legs[leg.session] = leg
        self._traced_legs.setdefault(leg.session.dialog.call_id, []).append(leg)
        self._clock.add_ticker(leg)

    def _release_leg(self, leg: SipLeg) -> None:
        self._unregister_leg(leg)
        self._clock.remove_reader(leg.socket)
        self._clock.remove_reader(leg.sockets.rtcp)
        self._port_pool.release_sockets(leg.sockets)

    def _unregister_leg(self, leg: SessionLeg) -> None:
        del self._legs[leg.session]
        self._clock.remove_ticker(leg)
        self.user_agent.transactions.timers.call_later(TRACE_LINGER_SECONDS, lambda: self._stop_tracing(leg))

    def _stop_tracing(self, leg: SessionLeg) -> None:
        call_id = leg.session.dialog.call_id
        self._traced_legs[call_id].remove(leg)
        if not self._traced_legs[call_id]:
            del self._traced_legs[call_id]

    def _trace_message(self, direction: SipDirection, call_id: str, data: bytes, flow: Flow) -> None:
        for leg in self._traced_legs.get(call_id, ()):
            leg.trace_message(direction, data, flow)
