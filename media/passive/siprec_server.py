"""The SIPREC Session Recording Server (RFC 7866), for calls that an SBC or a PBX forks to the hub."""

from functools import partial

from hub.cdr.events import CallSide
from hub.config.telephony.extensions import Extension
from hub.config.telephony.trunks import SipPeer
from hub.core.settings import Address
from media.auth.digest_authenticator import DigestAuthenticator
from media.auth.tenant_identification import identify_sender
from media.call.config_index import ConfigIndex
from media.call.rejections import CallRejectedError
from media.legs.sip_leg_manager import SipLegManager
from media.legs.siprec import SiprecLeg
from media.passive.mixer import StreamMixer
from media.passive.passive_call import PassiveCall, StartPassiveCall
from media.passive.siprec_roles import SiprecRoleResolver, list_callee_candidates
from media.sip.exceptions import SdpNegotiationError
from media.sip.message import CALL_HEADER
from media.sip.siprec_session import SiprecSession


class SiprecServer:
    def __init__(
        self,
        config_index: ConfigIndex,
        authenticator: DigestAuthenticator,
        leg_manager: SipLegManager,
        start_passive_call: StartPassiveCall,
    ) -> None:
        self._config_index = config_index
        self._authenticator = authenticator
        self._leg_manager = leg_manager
        self._start_passive_call = start_passive_call

    def accept_session(self, session: SiprecSession) -> None:
        """Start a passive call for `session`, or raise CallRejectedError."""
        invite = session.request
        metadata_error = session.process_metadata(invite)
        callee_candidates = list_callee_candidates(invite, session.metadata)
        config, sender = identify_sender(
            self._config_index, self._authenticator, invite, session.peer.remote.host, callee_candidates
        )
        if isinstance(sender, Extension):
            raise CallRejectedError(403, "SIPREC is taken from a trunk, and not from a phone.", config.tenant)
        role_resolver = SiprecRoleResolver(config, sender or SipPeer(name="SIPREC"), invite)
        participants = role_resolver.resolve_participants(session.metadata)
        leg = self._leg_manager.open_siprec_leg(session)
        leg.caller = participants.caller
        leg.callee = participants.callee
        session.sdp.requires_srtp = bool(sender and sender.srtp)
        session.sdp.local_address = Address(session.peer.local.host, 0)
        try:
            session.process_offer()
            passive_call = self._start_passive_call(leg, participants, "")
        except (SdpNegotiationError, CallRejectedError) as error:
            reason = f"{error} {metadata_error}".strip()
            raise CallRejectedError(error.status, reason, config.tenant) from None
        session.response_headers[CALL_HEADER] = passive_call.call.id
        leg.trace_message("received", bytes(invite), session.peer)
        passive_call.call.log_note("The hub listens by SIPREC.")
        leg.apply_media()
        _SiprecCall(leg, role_resolver, passive_call).handle_session_change(metadata_error)


class _SiprecCall:
    """Keeps `passive_call` in sync with the streams and metadata of the session on `leg`."""

    def __init__(self, leg: SiprecLeg, role_resolver: SiprecRoleResolver, passive_call: PassiveCall) -> None:
        self._leg = leg
        self._role_resolver = role_resolver
        self._passive_call = passive_call
        self._mixers: dict[int, StreamMixer] = {}
        self._active_sides: set[CallSide] = set()
        self._metadata_error = ""
        leg.on_change = self.handle_session_change
        leg.on_frame = self._mix_frame

    def handle_session_change(self, metadata_error: str) -> None:
        passive_call = self._passive_call
        role_resolver = self._role_resolver
        metadata = self._leg.session.metadata
        streams = self._leg.session.sdp.streams
        if metadata_error and metadata_error != self._metadata_error:
            self._metadata_error = metadata_error
            passive_call.call.log_note(f"{metadata_error} The speakers may be wrong.", "other")
        participants = role_resolver.resolve_participants(metadata)
        sides = role_resolver.resolve_stream_sides(
            metadata, {index: stream.label for index, stream in streams.items()}
        )
        if not passive_call.is_answered:
            passive_call.is_mixed = len(streams) == 1 or "mixed" in sides.values()
        active_indexes: dict[CallSide, list[int]] = {}
        for index, stream in streams.items():
            if stream.media.is_sending and not role_resolver.is_stream_abandoned(metadata, stream.label):
                side: CallSide = "caller" if sides[index] == "caller" else "callee"
                side = "mixed" if passive_call.is_mixed else side
                active_indexes.setdefault(side, []).append(index)
                self._leg.receivers[index].number = (
                    participants.caller if side == "caller" else participants.answered_by
                )
        self._mixers = {}
        for side, indexes in active_indexes.items():
            mixer = StreamMixer(indexes, partial(passive_call.receive_side_frame, side))
            self._mixers |= dict.fromkeys(indexes, mixer)
        is_on_hold = not active_indexes
        if passive_call.is_answered:
            # After the answer, the call is on hold while any side that has had audio has none.
            self._active_sides |= active_indexes.keys()
            is_on_hold = is_on_hold or not self._active_sides <= active_indexes.keys()
        else:
            self._active_sides = set(active_indexes)
            if not active_indexes:
                participants = participants._replace(answered_by="")
        passive_call.update_state(participants, is_on_hold=is_on_hold)

    def _mix_frame(self, index: int, frame: bytes) -> None:
        if mixer := self._mixers.get(index):
            mixer.add_frame(index, frame)
