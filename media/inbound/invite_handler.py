"""Handling of initial INVITEs: a new call, a SIPREC session, or the last step of an attended transfer."""

import logging
from collections.abc import Callable
from typing import cast

from cachetools import TTLCache

from hub.config.telephony.trunks import PbxRegistration
from media.auth.digest_authenticator import DigestAuthenticator
from media.auth.source_address import resolve_source_flow
from media.auth.tenant_identification import CALL_TOKEN_HEADER, verify_call_token
from media.call.active_calls import ActiveCall, ActiveCalls
from media.call.config_index import ConfigIndex
from media.call.rejections import CallRejectedError, RejectionLog
from media.call.route import CallOrigin, CallRoute
from media.inbound.admission import admit_invite
from media.legs.base import Leg
from media.legs.sip import SipLeg
from media.legs.sip_leg_manager import SipLegManager
from media.runtime.media_clock import MediaClock
from media.sip.caller_id import parse_callee, parse_caller
from media.sip.exceptions import SdpNegotiationError
from media.sip.message import CALL_HEADER
from media.sip.siprec_session import SiprecSession
from media.sip.timers import SipTimer
from media.sip.uas import SipUasSession
from media.transports.sip import SipTransport

# A 401 or 422 response is logged as a rejected call only if the peer does not retry within this time.
CHALLENGE_TIMEOUT_SECONDS = 3
MAX_PENDING_CHALLENGES = 1000

log = logging.getLogger(__name__)


class InviteHandler:
    """Accepts or rejects each initial INVITE. It runs on the media clock, so it never blocks."""

    def __init__(
        self,
        *,
        clock: MediaClock,
        sip_transport: SipTransport,
        leg_manager: SipLegManager,
        config_index: ConfigIndex,
        authenticator: DigestAuthenticator,
        active_calls: ActiveCalls,
        rejection_log: RejectionLog,
        create_call: Callable[[Leg, CallRoute], ActiveCall],
        accept_siprec_session: Callable[[SiprecSession], None],
    ) -> None:
        self._sip_transport = sip_transport
        self._leg_manager = leg_manager
        self._timers = leg_manager.user_agent.transactions.timers
        self._config_index = config_index
        self._authenticator = authenticator
        self._active_calls = active_calls
        self._rejection_log = rejection_log
        self._create_call = create_call
        self._accept_siprec_session = accept_siprec_session
        # Maps a Call-ID to the timer that logs its rejection.
        self._pending_challenges: TTLCache[str, SipTimer] = TTLCache(
            MAX_PENDING_CHALLENGES, CHALLENGE_TIMEOUT_SECONDS, lambda: clock.now
        )

    def handle_invite(self, session: SipUasSession) -> None:
        request = session.request
        if rejection_timer := self._pending_challenges.pop(request.call_id, None):
            rejection_timer.cancel()
        try:
            session.peer = resolve_source_flow(self._sip_transport, request, session.peer)
            session.dialog.is_flow_pinned = bool(session.peer.proxy and session.dialog.route_set)
            if isinstance(session, SiprecSession):
                self._accept_siprec_session(session)
            elif request.headers.get("Replaces") and request.headers.get(CALL_TOKEN_HEADER):
                self._handle_replaces(session)
            else:
                route = admit_invite(self._config_index, self._authenticator, request, session.peer)
                self._start_call(session, route)
        except CallRejectedError as rejection:
            self._reject_session(session, rejection)
            if leg := self._leg_manager.find_leg(session):
                leg.hang_up()
        except Exception:
            log.exception("Unexpected error while handling an INVITE.")
            reason = "The call could not be started. The hub's log says why."
            self._reject_session(session, CallRejectedError(503, reason))
            if leg := self._leg_manager.find_leg(session):
                leg.handle_error()

    def _start_call(self, session: SipUasSession, route: CallRoute) -> None:
        self._active_calls.check_capacity(route)
        sip_peer, extension, _ = route.origin
        session.sdp.requires_srtp = any(resource and resource.srtp for resource in (sip_peer, extension))
        session.dialog.is_flow_pinned |= extension is not None
        leg = self._accept_session(session, route.config.tenant)
        if extension:
            leg.caller = extension.number  # The caller ID that the phone sent is ignored.
        if isinstance(sip_peer, PbxRegistration):
            # Asterisk sends only the hub's Contact, even in To, so the callee may be empty.
            leg.callee = leg.callee or sip_peer.username
        call = self._create_call(leg, route)
        session.response_headers[CALL_HEADER] = call.id
        self._active_calls.start_call(call, route)

    def _handle_replaces(self, session: SipUasSession) -> None:
        """Complete an attended transfer: a node's INVITE replaces the transferor's consultation leg."""
        tenant = verify_call_token(self._config_index, session.request).tenant
        replaced_leg = self._leg_manager.find_replaced_leg(session.request.headers["Replaces"])
        call = cast(ActiveCall, replaced_leg and replaced_leg.party)
        route = self._active_calls.routes.get(call)
        if route is None or route.config.tenant != tenant:
            session.reject(481)
            return
        leg = self._accept_session(session, tenant)
        call.replace_caller_leg(leg, leg.caller, CallOrigin(), is_joined=True)

    def _accept_session(self, session: SipUasSession, tenant: str) -> SipLeg:
        request = session.request
        try:
            session.process_offer()
            leg = self._leg_manager.open_leg(session, parse_caller(request), parse_callee(request))
        except SdpNegotiationError as error:
            raise CallRejectedError(error.status, str(error), tenant) from None
        except OSError as error:
            reason = f"No port could be opened for the audio: {error.strerror}."
            raise CallRejectedError(503, reason, tenant) from None
        session.dialog.contact_user = leg.callee
        leg.trace_message("received", bytes(request), session.peer.proxy or session.peer)
        session.send_trying()
        return leg

    def _reject_session(self, session: SipUasSession, rejection: CallRejectedError) -> None:
        request = session.request
        session.reject(rejection.status, rejection.headers, stateless=rejection.status in (401, 403))

        def log_rejection() -> None:
            self._rejection_log.add_rejection(
                rejection, session.peer.remote.host, parse_caller(request), parse_callee(request)
            )

        expects_retry = rejection.status in (401, 422)
        if not expects_retry:
            log_rejection()
        elif len(self._pending_challenges) < MAX_PENDING_CHALLENGES:
            rejection_timer = self._timers.call_later(CHALLENGE_TIMEOUT_SECONDS, log_rejection)
            self._pending_challenges[request.call_id] = rejection_timer
