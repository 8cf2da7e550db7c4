"""The REGISTER client, which keeps the hub registered at tenants' PBXs (RFC 3261, 10.2).

A Redis lease elects one node to own each registration.
"""

import time
from contextlib import suppress
from typing import cast

import gevent
from gevent.event import AsyncResult
from sipmessage import URI, Request, Response

from hub.cluster.leases import RegistrationStatus, build_registrant_key
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.destination import Destination
from hub.config.telephony.trunks import PbxRegistration
from media.call.config_index import derive_contact_user
from media.runtime.call_timers import Task
from media.runtime.lease_manager import LeaseManager
from media.sip.dialog import SipDialog
from media.sip.digest import DigestClient
from media.sip.framing import PING
from media.sip.message import ALLOW_HEADER, parse_granted_expiry
from media.sip.transactions import SipClientTransaction, SipTransactionLayer
from media.transports.outbound import (
    KEEP_ALIVE_INTERVAL_SECONDS,
    DialError,
    get_digest_credentials,
    resolve_server_flow,
)
from media.transports.sip import SipTransport

FAILOVER_POLL_INTERVAL_SECONDS = 5  # How often a standby node checks whether the owner's lease has expired.
RETRY_BACKOFF_SECONDS = 30
AUTH_FAILURE_BACKOFF_SECONDS = 300  # PBXs ban addresses that keep sending a wrong password.
UNREGISTER_TIMEOUT_SECONDS = 2

_HINTS_BY_STATUS = {
    401: "The server refused the user or the password.",
    403: "The server refused. Check the user and password, and that no phone holds the extension.",
    404: "The server has no such user.",
    408: "The server did not respond. Check its address, port and transport.",
}


class RegistrationClient:
    def __init__(
        self,
        sip_transport: SipTransport,
        transactions: SipTransactionLayer,
        lease_manager: LeaseManager,
        tenant: str,
        registration: PbxRegistration,
    ) -> None:
        self.registration = registration
        self._sip_transport = sip_transport
        self._transactions = transactions
        self._lease_manager = lease_manager
        self._tenant = tenant
        self._lease_key = build_registrant_key(tenant, registration.name)
        self._dialog: SipDialog | None = None
        self._is_registered = False

    def run(self, predecessor: Task | None) -> None:
        """Maintain the registration until killed, once the replaced task `predecessor` has unregistered."""
        gevent.joinall([predecessor] if predecessor is not None else [])
        try:
            while True:
                if self._acquire_ownership():
                    self._wait_with_keep_alives(self._refresh_registration())
                else:
                    self._unregister()
                    gevent.sleep(FAILOVER_POLL_INTERVAL_SECONDS)
        finally:
            self._unregister()

    def _acquire_ownership(self) -> bool:
        """Return whether this node owns the registration, acquiring it if no node does.

        Two nodes can both acquire the lease while Redis is down. The lowest node name then keeps it.
        """
        [holders] = self._lease_manager.read_leases([self._lease_key])
        if holders:
            return min(holders) == self._lease_manager.node_name
        return self._lease_manager.acquire_lease(
            self._lease_key,
            self._lease_manager.node_name,
            RegistrationStatus(state="registering").model_dump_json(),
        )

    def _refresh_registration(self) -> float:
        """Send REGISTER, publish the status, and return the delay in seconds until the next attempt."""
        self._is_registered = False
        expires_seconds = self.registration.expires_seconds
        try:
            response = self._send_register(expires_seconds)
            if response.code == 423:
                min_expires = (response.headers.get("Min-Expires") or "")[:6]
                if min_expires.isdecimal():
                    expires_seconds = int(min_expires)
                    response = self._send_register(expires_seconds)
        except DialError as error:
            self._publish_status(str(error))
            return RETRY_BACKOFF_SECONDS
        if response.code >= 300:
            self._publish_status(_format_register_error(response))
            return AUTH_FAILURE_BACKOFF_SECONDS if response.code in (401, 407) else RETRY_BACKOFF_SECONDS
        self._is_registered = True
        self._publish_status("")
        contact_user = derive_contact_user(self._tenant, self.registration)
        granted_seconds = parse_granted_expiry(response, contact_user) or expires_seconds
        return max(granted_seconds * 0.75, 5)

    def _wait_with_keep_alives(self, seconds: float) -> None:
        """Sleep for `seconds`, sending keep-alives. Return early if the connection has closed."""
        deadline = time.monotonic() + seconds
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            gevent.sleep(min(remaining_seconds, KEEP_ALIVE_INTERVAL_SECONDS))
            if self._is_registered and self._dialog:
                if not self._sip_transport.is_open(self._dialog.flow):
                    return
                self._sip_transport.send_message(PING, self._dialog.flow)

    def _send_register(self, expires_seconds: int) -> Response:
        registration = self.registration
        if not (self._dialog and expires_seconds == 0):
            flow = resolve_server_flow(self._sip_transport, registration)
            contact_user = derive_contact_user(self._tenant, registration)  # Changes on key rotation.
            if not self._dialog or (self._dialog.flow, self._dialog.contact_user) != (flow, contact_user):
                address_of_record = f"<{URI('sip', registration.host, registration.username)}>"
                self._dialog = SipDialog.create_outgoing(
                    address_of_record, f"sip:{registration.host}{flow.uri_parameter}", flow
                )
                self._dialog.remote_party = address_of_record
                self._dialog.contact_user = contact_user
        dialog = self._dialog
        digest_client = DigestClient(get_digest_credentials(registration))
        while True:
            headers = {
                **dialog.contact_header,
                **ALLOW_HEADER,
                "Expires": str(expires_seconds),
                "User-Agent": "AI Hub",
            }
            request = dialog.create_request("REGISTER", headers | digest_client.headers)
            response = self._send_request(request, dialog)
            if not digest_client.answer_challenge(response, request):
                return response

    def _send_request(self, request: Request, dialog: SipDialog) -> Response:
        """Send `request` and block until its final response."""
        final_response: AsyncResult[Response] = AsyncResult()

        def handle_response(response: Response) -> None:
            if response.code >= 200:
                final_response.set(response)

        SipClientTransaction(self._transactions, request, dialog.flow, handle_response)
        return cast(Response, final_response.get())

    def _publish_status(self, error_message: str) -> None:
        status = RegistrationStatus(state="failed" if error_message else "registered", problem=error_message)
        self._lease_manager.set_lease(
            self._lease_key, self._lease_manager.node_name, status.model_dump_json()
        )

    def _unregister(self) -> None:
        if self._is_registered:
            self._is_registered = False
            with gevent.Timeout(UNREGISTER_TIMEOUT_SECONDS, False), suppress(DialError):
                self._send_register(0)
        self._lease_manager.release_lease(self._lease_key, self._lease_manager.node_name)


class RegistrationManager:
    """Runs one `RegistrationClient` for each enabled PBX registration of each tenant."""

    def __init__(
        self, sip_transport: SipTransport, transactions: SipTransactionLayer, lease_manager: LeaseManager
    ) -> None:
        self._sip_transport = sip_transport
        self._transactions = transactions
        self._lease_manager = lease_manager
        # Keyed by tenant, then by registration name.
        self._clients_by_tenant: dict[str, dict[str, tuple[PbxRegistration, Task]]] = {}
        self._is_stopped = False

    def stop(self) -> None:
        """Unregister from every PBX, blocking until done, and ignore later config snapshots."""
        self._is_stopped = True
        gevent.killall([task for clients in self._clients_by_tenant.values() for _, task in clients.values()])

    def apply_config(self, config: ConfigSnapshot) -> None:
        """Start, restart and stop the tenant's clients to match `config`."""
        if self._is_stopped:
            return
        previous_clients = self._clients_by_tenant.pop(config.tenant, {})
        clients = self._clients_by_tenant[config.tenant] = {}
        for registration in config.registrations:
            if not registration.enabled or config.demo:
                continue
            name = registration.name
            previous, previous_task = previous_clients.get(name, (None, None))
            if previous and _get_register_settings(previous) == _get_register_settings(registration):
                clients[name] = previous_clients.pop(name)
            else:
                client = RegistrationClient(
                    self._sip_transport, self._transactions, self._lease_manager, config.tenant, registration
                )
                clients[name] = registration, gevent.spawn(client.run, previous_task)
        gevent.killall([task for _, task in previous_clients.values()], block=False)


def _get_register_settings(registration: PbxRegistration) -> object:
    """Return the settings of `registration` that affect REGISTER requests."""
    return registration.model_dump(exclude={*Destination.model_fields, "transfer", "srtp"})


def _format_register_error(response: Response) -> str:
    status = 401 if response.code == 407 else response.code
    hint = _HINTS_BY_STATUS.get(status, "Registering failed.")
    return f"{hint} ({response.code} {response.phrase[:200]})"
