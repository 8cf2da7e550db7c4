"""SIP dialog state, and the construction and routing of in-dialog requests (RFC 3261 12)."""

import secrets
from dataclasses import dataclass, field, replace
from typing import Self, cast

from sipmessage import URI, Address, Request, Response

from hub.core import settings
from media.sip.flow import Flow, get_host_and_port
from media.sip.message import (
    SipHeaders,
    extract_uri,
    get_header_values,
    get_parameter,
    get_tag,
    get_top_via,
    set_headers_and_body,
)
from media.sip.transactions import SipServerTransaction


@dataclass
class SipDialog:
    call_id: str
    local_party: str  # From and To header values of our requests, including tags.
    remote_party: str
    remote_target: str
    flow: Flow
    route_set: list[str] = field(default_factory=list)
    sent_by: settings.Address | None = None  # Top Via's sent-by: the previous hop's address before any NAT.
    contact_user: str = "aihub"
    contact_features: str = ""  # Feature tags appended to our Contact (RFC 3840).
    is_flow_pinned: bool = False  # Send every request on `flow`, whatever the route set and target say.
    local_cseq: int = 0
    remote_cseq: int = -1

    @classmethod
    def from_invite(cls, invite: SipServerTransaction) -> Self:
        """Create the UAS side of the dialog that `invite` starts."""
        request = invite.request
        dialog = cls(
            call_id=request.call_id,
            local_party=f"{request.headers['To']};tag={invite.tag}",
            remote_party=request.headers["From"],
            remote_target=extract_uri(request.headers["From"]),
            flow=invite.flow,
            route_set=get_header_values(request, "Record-Route"),
            remote_cseq=request.cseq.sequence,
        )
        dialog.refresh_target(invite)
        return dialog

    @classmethod
    def create_outgoing(cls, sender: str, target: str, flow: Flow) -> Self:
        """Create the UAC side of a dialog from the address `sender` to the URI `target`."""
        return cls(secrets.token_hex(16), f"{sender};tag={secrets.token_hex(8)}", f"<{target}>", target, flow)

    def derive_from_response(self, response: Response) -> Self:
        """Return a new dialog for the 2xx `response`. A forked INVITE can establish several."""
        return replace(
            self,
            remote_party=response.headers["To"],
            remote_target=next(map(extract_uri, get_header_values(response, "Contact")), self.remote_target),
            route_set=get_header_values(response, "Record-Route")[::-1],
        )

    @property
    def key(self) -> tuple[str, str]:
        """The Call-ID and local tag, which identify the dialog within one user agent."""
        return self.call_id, get_tag(Address.parse(self.local_party))

    @property
    def remote_tag(self) -> str:
        return get_tag(Address.parse(self.remote_party))

    @property
    def contact_header(self) -> SipHeaders:
        uri = URI("sip", str(self.flow.local), self.contact_user or "aihub")
        return {"Contact": f"<{uri}{self.flow.uri_parameter}>{self.contact_features}"}

    def accept_cseq(self, request: Request) -> bool:
        """Record the CSeq of `request`. Return False if it is out of order (12.2.2)."""
        if request.cseq.sequence <= self.remote_cseq:
            return False
        self.remote_cseq = request.cseq.sequence
        return True

    def refresh_target(self, transaction: SipServerTransaction) -> None:
        """Apply the target refresh in an accepted INVITE or UPDATE. The route set never changes (12.2.2)."""
        self.remote_target = next(
            map(extract_uri, get_header_values(transaction.request, "Contact")), self.remote_target
        )
        self.flow = transaction.flow._replace(local=self.flow.local)
        self.sent_by = get_host_and_port(get_top_via(transaction.request))

    def create_request(self, method: str, headers: SipHeaders | None = None, body: bytes = b"") -> Request:
        """Build an in-dialog request. Every `method` except ACK increments `local_cseq`."""
        target = self.remote_target
        routes = self.route_set
        if routes and get_parameter(self._first_hop.parameters, "lr") is None:  # Strict routing (12.2.1.1).
            target = extract_uri(self.route_set[0])
            routes = [*self.route_set[1:], f"<{self.remote_target}>"]
        if method != "ACK":
            self.local_cseq += 1
        request = Request(method, cast(URI, target))  # A str serializes exactly as the peer sent it.
        via = f"SIP/2.0/{self.flow.transport} {self.flow.local};branch=z9hG4bK{secrets.token_hex(8)};rport"
        request.headers.set("Via", via)
        request.headers.setlist("Route", list(routes))
        dialog_headers = {
            "Max-Forwards": "70",
            "From": self.local_party,
            "To": self.remote_party,
            "Call-ID": self.call_id,
            "CSeq": f"{self.local_cseq} {method}",
        }
        set_headers_and_body(request, {**dialog_headers, **(headers or {})}, body)
        return request

    @property
    def next_hop(self) -> Flow:
        """The flow for the next request: to the first route, or else to the remote target.

        The existing flow is reused if that address is a host name, or appears to be behind NAT.
        """
        if self.is_flow_pinned or self.flow.is_reliable:
            return self.flow
        hop_address = get_host_and_port(self._first_hop)
        if hop_address == self.sent_by or not self.flow.can_reach(hop_address.host):
            return self.flow
        return self.flow.with_remote(hop_address)

    @property
    def _first_hop(self) -> URI:
        return Address.parse(self.route_set[0] if self.route_set else f"<{self.remote_target}>").uri
