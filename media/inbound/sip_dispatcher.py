"""The I/O driver of the sans-I/O SIP user agent."""

from collections.abc import Callable

from media.legs.sip_leg_manager import SipLegManager
from media.runtime.media_clock import MediaClock, isolate_error
from media.sip.flow import Flow
from media.sip.uas import SipUasSession
from media.transports.sip import SipTransport


class SipDispatcher:
    """Feeds messages and time to the user agent, dispatches its events, and sends its output.

    An event goes to its session's leg. A new inbound session has no leg yet, and goes to `on_invite`.
    """

    def __init__(
        self,
        clock: MediaClock,
        sip_transport: SipTransport,
        leg_manager: SipLegManager,
        on_invite: Callable[[SipUasSession], None],
    ) -> None:
        self._clock = clock
        self._sip_transport = sip_transport
        self._leg_manager = leg_manager
        self._user_agent = leg_manager.user_agent
        self._on_invite = on_invite

    def start(self) -> None:
        """Start receiving SIP messages and running the SIP timers on the media clock."""
        self._sip_transport.start_receiving(self._receive_message, self._user_agent.handle_connection_lost)
        self._clock.post_read_hooks.append(self._advance_timers)

    def hang_up_all(self) -> None:
        """Hang up every leg, and send the resulting messages immediately."""
        self._leg_manager.hang_up_all()
        self._flush()

    def _receive_message(self, data: bytes, flow: Flow) -> None:
        self._user_agent.receive_data(data, flow, self._clock.now)
        self._flush()

    def _advance_timers(self) -> None:
        self._user_agent.advance_time(self._clock.now)
        self._flush()

    def _flush(self) -> None:
        for session, event in self._user_agent.events_received():
            if leg := self._leg_manager.find_leg(session):
                try:
                    leg.handle_session_event(event)
                except Exception:
                    isolate_error(leg)
            elif isinstance(session, SipUasSession) and session.is_new:
                self._on_invite(session)
        for data, flow in self._user_agent.data_to_send():
            self._sip_transport.send_message(data, flow)
