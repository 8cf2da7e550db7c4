"""The Session Recording Server's side of a SIPREC recording session (RFC 7866)."""

from sipmessage import Request

from media.sip import events
from media.sip.exceptions import MetadataParseError, SdpNegotiationError
from media.sip.flow import Flow
from media.sip.invite_session import SipUserAgentContext
from media.sip.sdp import METADATA_CONTENT_TYPES, extract_body_part
from media.sip.siprec_metadata import SiprecMetadata
from media.sip.siprec_sdp import SiprecSdpNegotiator
from media.sip.transactions import SipServerTransaction
from media.sip.uas import SipUasSession


def is_siprec_invite(invite: Request) -> bool:
    return "siprec" in map(str.lower, invite.require) or b"application/rs-metadata" in invite.body


class SiprecSession(SipUasSession):
    sdp: SiprecSdpNegotiator

    def __init__(self, context: SipUserAgentContext, invite: SipServerTransaction, source: Flow) -> None:
        super().__init__(context, invite, source)
        self.sdp = SiprecSdpNegotiator()
        self.metadata = SiprecMetadata()
        self.dialog.contact_features = ";+sip.srs"

    def process_offer(self) -> None:
        super().process_offer()
        if not self.sdp.media:
            raise SdpNegotiationError("The SIPREC INVITE has no SDP. Set the other side to early offer.")

    def process_metadata(self, request: Request) -> str:
        """Apply any metadata in `request`, and return an error message, or "" on success.

        Invalid metadata does not fail the session, because the audio is still useful.
        """
        try:
            if document := extract_body_part(request, *METADATA_CONTENT_TYPES):
                self.metadata = self.metadata.apply_update(document)
        except (MetadataParseError, SdpNegotiationError) as error:
            return str(error)
        return ""

    def _renegotiate(self, transaction: SipServerTransaction) -> None:
        super()._renegotiate(transaction)
        if transaction.status == 200:
            self._emit_event(events.MetadataUpdated(self.process_metadata(transaction.request)))
