"""A session refresh that we send: an UPDATE, or a re-INVITE with unchanged SDP (RFC 4028 7.4 and 10)."""

from collections.abc import Callable

from sipmessage import Request, Response

from media.sip.dialog import SipDialog
from media.sip.message import (
    ALLOW_HEADER,
    SDP_CONTENT_TYPE_HEADER,
    SipHeaders,
    extract_uri,
    get_header_values,
)
from media.sip.transactions import SipClientTransaction, SipTransactionLayer


class SipSessionRefresh:
    """Sends a re-INVITE with `offer`, or an UPDATE if `offer` is empty.

    It acknowledges every 2xx to a re-INVITE, and passes the first final response to `on_final_response`.
    """

    def __init__(
        self,
        layer: SipTransactionLayer,
        dialog: SipDialog,
        headers: SipHeaders,
        offer: bytes,
        on_final_response: Callable[[SipSessionRefresh, Response], None],
    ) -> None:
        self.is_invite = bool(offer)
        self.is_pending = True
        self._layer = layer
        self._dialog = dialog
        self._on_final_response = on_final_response
        self._ack: Request | None = None
        self._is_cancel_pending = False
        headers = {**dialog.contact_header, **headers}
        if offer:
            headers = {**headers, **ALLOW_HEADER, **SDP_CONTENT_TYPE_HEADER}
        self.request = dialog.create_request("INVITE" if offer else "UPDATE", headers, offer)
        self._transaction = SipClientTransaction(layer, self.request, dialog.next_hop, self._receive_response)

    def abort(self) -> None:
        """Ignore the result and CANCEL a re-INVITE, which has no timeout after a provisional response."""
        if self.is_pending and self.is_invite:
            self._is_cancel_pending = not self._transaction.status
            if not self._is_cancel_pending:
                self._transaction.send_cancel()
        self.is_pending = False

    def _receive_response(self, response: Response) -> None:
        if response.code < 200:
            if self._is_cancel_pending:
                self._is_cancel_pending = False
                self._transaction.send_cancel()
            return
        if response.code < 300:
            self._dialog.remote_target = next(
                map(extract_uri, get_header_values(response, "Contact")), self._dialog.remote_target
            )
            if self.is_invite:
                # The dialog's CSeq may have advanced since the re-INVITE.
                cseq_header = {"CSeq": f"{self.request.cseq.sequence} ACK"}
                self._ack = self._ack or self._dialog.create_request("ACK", cseq_header)
                self._layer.send_message(self._ack, self._dialog.next_hop)
        if self.is_pending:
            self.is_pending = False
            self._on_final_response(self, response)
