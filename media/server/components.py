"""The composition root for call handling."""

from media.auth.digest_authenticator import DigestAuthenticator
from media.call.active_calls import ActiveCalls
from media.call.config_index import ConfigIndex
from media.call.rejections import RejectionLog
from media.call.route import CallRoute
from media.call.spool_writer import Spool
from media.inbound.call_factory import CallFactory
from media.inbound.invite_handler import InviteHandler
from media.inbound.sip_dispatcher import SipDispatcher
from media.inbound.stream_calls import StreamCallDispatcher
from media.legs.sip_leg_manager import SipLegManager
from media.passive.siprec_server import SiprecServer
from media.passive.tap_registry import TapRegistry
from media.registration.registrar import Registrar
from media.routing.dialer import Dialer
from media.routing.presence import Presence
from media.runtime.lease_manager import LeaseManager
from media.runtime.media_clock import MediaClock
from media.transcription.manager import TranscriptionManager
from media.transports.sip import SipTransport
from media.transports.udp_ports import RtpPortPool


class NodeComponents:
    """Builds a node's call-handling components in dependency order, and connects them to `sip_transport`.

    Each component receives only its own dependencies, never this object. Nothing here binds a socket or
    spawns a greenlet, so tests can run the same wiring on a virtual clock.
    """

    def __init__(
        self,
        clock: MediaClock,
        sip_transport: SipTransport,
        port_pool: RtpPortPool,
        spool: Spool,
        lease_manager: LeaseManager,
    ) -> None:
        self.config_index = ConfigIndex()
        self.active_calls = ActiveCalls()
        self.rejection_log = RejectionLog()
        self.authenticator = DigestAuthenticator(self.config_index)
        self.transcription_manager = TranscriptionManager(lease_manager)
        self._presence = Presence(lease_manager, sip_transport.address_behind_proxies)
        leg_manager = SipLegManager(clock, port_pool)
        self.user_agent = leg_manager.user_agent
        self.dialer = Dialer(clock.timeline, sip_transport, leg_manager)
        self.call_factory = CallFactory(
            active_calls=self.active_calls,
            spool=spool,
            lease_manager=lease_manager,
            sip_timers=self.user_agent.transactions.timers,
            presence=self._presence,
            dialer=self.dialer,
            transcription_manager=self.transcription_manager,
        )

        self.tap_registry = TapRegistry(clock, self.config_index, self.call_factory.start_passive_call)
        self.stream_dispatcher = StreamCallDispatcher(
            clock=clock,
            config_index=self.config_index,
            active_calls=self.active_calls,
            rejection_log=self.rejection_log,
            tap_registry=self.tap_registry,
            create_call=self.call_factory.create_call,
        )

        siprec_server = SiprecServer(
            self.config_index, self.authenticator, leg_manager, self.call_factory.start_passive_call
        )
        invite_handler = InviteHandler(
            clock=clock,
            sip_transport=sip_transport,
            leg_manager=leg_manager,
            config_index=self.config_index,
            authenticator=self.authenticator,
            active_calls=self.active_calls,
            rejection_log=self.rejection_log,
            create_call=self.call_factory.create_call,
            accept_siprec_session=siprec_server.accept_session,
        )
        self.registrar = Registrar(
            self.user_agent, sip_transport, self.authenticator, self.rejection_log, lease_manager
        )
        self.sip_dispatcher = SipDispatcher(clock, sip_transport, leg_manager, invite_handler.handle_invite)
        self.registrar.start()
        self.sip_dispatcher.start()

    @property
    def is_idle(self) -> bool:
        """Whether no call is active and no SIP session is still terminating."""
        return not self.active_calls.routes and not self.user_agent.sessions

    def start_draining(self) -> None:
        """Reject new calls and OPTIONS probes with 503.

        A call from an extension that already has a call on this node is still admitted, because it may be
        the consultation call of an attended transfer.
        """
        self.active_calls.start_draining(is_exempt=self._is_consultation_call)
        self.user_agent.is_draining = True

    def _is_consultation_call(self, route: CallRoute) -> bool:
        extension = route.origin.extension
        return extension is not None and self._presence.is_busy_locally(route.config.tenant, extension)
