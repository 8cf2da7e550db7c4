"""The SIP registrar for tenants' phones (RFC 3261, 10.3). Bindings are stored as Redis leases."""

import time
from contextlib import suppress
from typing import NamedTuple

import gevent
from redis import RedisError
from sipmessage import URI, Address, Request

from hub.cluster.leases import EdgeProxy, PhoneBinding, build_phones_key, iter_all_phone_leases
from hub.config.telephony.extensions import Extension
from media.auth.digest_authenticator import AuthChallengeError, DigestAuthenticator
from media.auth.source_address import resolve_source_flow
from media.call.rejections import CallRejectedError, RejectionLog
from media.runtime.lease_manager import LeaseManager
from media.sip.caller_id import sanitize_number
from media.sip.flow import Flow, get_host_and_port
from media.sip.framing import PING
from media.sip.message import extract_uri, get_header_values, get_parameter
from media.sip.timers import SipTimer
from media.sip.transactions import SipServerTransaction
from media.sip.user_agent import SipUserAgent
from media.transports.outbound import KEEP_ALIVE_INTERVAL_SECONDS
from media.transports.sip import SipTransport

MAX_EXPIRES_SECONDS = 600  # Short, so that the binding of an offline phone soon expires.
MAX_PATH_HOPS = 5
MAX_BINDINGS_PER_EXTENSION = 10  # Per node.


class _Binding(NamedTuple):
    flow: Flow
    is_behind_nat: bool
    expiry_timer: SipTimer


class Registrar:
    def __init__(
        self,
        user_agent: SipUserAgent,
        sip_transport: SipTransport,
        authenticator: DigestAuthenticator,
        rejection_log: RejectionLog,
        lease_manager: LeaseManager,
    ) -> None:
        self._user_agent = user_agent
        self._timers = user_agent.transactions.timers
        self._sip_transport = sip_transport
        self._authenticator = authenticator
        self._rejection_log = rejection_log
        self._lease_manager = lease_manager
        self._bindings: dict[tuple[str, str], _Binding] = {}  # Keyed by the lease's key and member.

    def start(self) -> None:
        """Start handling the user agent's REGISTER requests, and sending NAT keep-alives."""
        self._user_agent.on_register = self._handle_register
        self._user_agent.on_connection_lost = self._handle_connection_lost
        self._send_keep_alives()

    def restore_bindings(self) -> None:
        """Adopt the bindings of the previous node that had this SIP address. Blocks on Redis."""
        with suppress(RedisError):
            for key, member, lease in iter_all_phone_leases():
                gevent.sleep(0)
                phone = PhoneBinding.model_validate_json(lease.value)
                node_address = self._sip_transport.get_node_address(phone.remote.host)
                if phone.proxy or phone.node != node_address or (key, member) in self._bindings:
                    continue
                flow = Flow(phone.remote, phone.local, phone.transport)
                if flow.is_reliable:  # The connection closed when the previous node exited.
                    self._remove_binding(key, member)
                else:
                    self._store_binding(key, member, phone, flow, lease.expires_at - time.time())

    def _handle_register(self, transaction: SipServerTransaction, flow: Flow) -> None:
        request = transaction.request
        try:
            flow = resolve_source_flow(self._sip_transport, request, flow)
            transaction.send_response(200, self._update_bindings(request, flow))
        except CallRejectedError as rejection:
            transaction.send_response(rejection.status, rejection.headers, stateless=True)
            if not isinstance(rejection, AuthChallengeError):
                user = sanitize_number(request.from_address.uri.user or "")
                self._rejection_log.add_rejection(rejection, flow.remote.host, user, "REGISTER")

    def _update_bindings(self, request: Request, flow: Flow) -> dict[str, str]:
        """Authenticate and apply the REGISTER `request`, and return the headers for its 200 response."""
        account = self._authenticator.authenticate_request(request, flow.remote.host)
        if not account:
            raise AuthChallengeError(flow.remote.host, "")
        tenant = account.config.tenant
        extension = account.owner
        if not isinstance(extension, Extension):
            raise CallRejectedError(
                403, f"The trunk {extension.name} need not register. Switch that off.", tenant
            )
        key = build_phones_key(tenant, extension)
        contacts = get_header_values(request, "Contact")[:MAX_BINDINGS_PER_EXTENSION]
        if contacts == ["*"]:
            for member in self._lease_manager.get_local_leases(key):
                self._remove_binding(key, member)
            gevent.spawn(self._remove_remote_bindings, key)
            return {}
        try:
            granted_contacts = [self._bind_contact(key, contact, request, flow) for contact in contacts]
        except ValueError, TypeError:
            raise CallRejectedError(400, "The phone's Contact or expiry cannot be read.", tenant) from None
        leases = self._lease_manager.get_local_leases(key)
        members_by_expiry = sorted(leases, key=lambda member: leases[member].expires_at)
        for member in members_by_expiry[:-MAX_BINDINGS_PER_EXTENSION]:
            self._remove_binding(key, member)
        if not any(granted_contacts):
            return {}
        headers = {"Contact": ", ".join(filter(None, granted_contacts))}
        if flow.proxy and (path := _get_path_hops(request)):
            headers["Path"] = ", ".join(path)
        return headers

    def _bind_contact(self, key: str, contact: str, request: Request, flow: Flow) -> str:
        """Add, refresh or remove the binding of `contact`. Return its response value, or "" if removed."""
        address = Address.parse(contact)
        uri = extract_uri(contact)
        requested_seconds = (
            get_parameter(address.parameters, "expires")
            or request.headers.get("Expires")
            or MAX_EXPIRES_SECONDS
        )
        expires_seconds = min(int(requested_seconds), MAX_EXPIRES_SECONDS)
        member = get_parameter(address.parameters, "+sip.instance") or uri
        self._remove_binding(key, member)
        if expires_seconds <= 0:
            return ""
        phone = PhoneBinding(
            contact=uri,
            user_agent=(request.headers.get("User-Agent") or "")[:100],
            transport=flow.transport,
            remote=flow.remote,
            local=flow.local,
            node=self._sip_transport.get_node_address((flow.proxy or flow).remote.host),
            proxy=_parse_proxy(request, flow.proxy) if flow.proxy else None,
        )
        self._store_binding(key, member, phone, flow, expires_seconds)
        return f"<{uri}>;expires={expires_seconds}"

    def _store_binding(
        self, key: str, member: str, phone: PhoneBinding, flow: Flow, expires_seconds: float
    ) -> None:
        contact_address = get_host_and_port(URI.parse(phone.contact))
        # If the phone is behind a proxy, the proxy sends the keep-alives.
        is_behind_nat = contact_address != flow.remote and not flow.proxy
        self._lease_manager.set_lease(key, member, phone.model_dump_json(), expires_seconds)
        expiry_timer = self._timers.call_later(expires_seconds, lambda: self._expire_binding(key, member))
        self._bindings[key, member] = _Binding(flow, is_behind_nat, expiry_timer)

    def _remove_binding(self, key: str, member: str) -> None:
        if binding := self._bindings.pop((key, member), None):
            binding.expiry_timer.cancel()
        self._lease_manager.release_lease(key, member)

    def _remove_remote_bindings(self, key: str) -> None:
        [phones] = self._lease_manager.read_leases([key])
        for member in phones.keys() - self._lease_manager.get_local_leases(key).keys():
            self._lease_manager.release_lease(key, member)

    def _expire_binding(self, key: str, member: str) -> None:
        """Drop a binding locally, but not in Redis: the phone may have registered with another node."""
        del self._bindings[key, member]
        self._lease_manager.abandon_lease(key, member)

    def _handle_connection_lost(self, flow: Flow) -> None:
        lost_bindings = [binding_id for binding_id, binding in self._bindings.items() if binding.flow == flow]
        for key, member in lost_bindings:
            self._remove_binding(key, member)

    def _send_keep_alives(self) -> None:
        nat_flows = {
            binding.flow
            for binding in self._bindings.values()
            if binding.is_behind_nat and not binding.flow.is_reliable
        }
        for flow in nat_flows:
            self._sip_transport.send_message(PING, flow)
        self._timers.call_later(KEEP_ALIVE_INTERVAL_SECONDS, self._send_keep_alives)


def _get_path_hops(request: Request) -> list[str]:
    return get_header_values(request, "Path")[:MAX_PATH_HOPS]


def _parse_proxy(request: Request, flow: Flow) -> EdgeProxy:
    """Describe the edge proxy at the remote end of `flow`. Raise ValueError if Path is malformed."""
    path = _get_path_hops(request)
    for hop in path:
        Address.parse(hop)
    return EdgeProxy(address=flow.remote, transport=flow.transport, name=flow.name, path=path)
