"""Relaying of another node's call to a phone that only this node can reach (NAT, or an open connection).

This is a stateless proxy (RFC 3261 16.11). Its routing state travels in signed tokens in the Route and Via
headers, like the flow tokens of RFC 5626. Media flows directly between the phone and the other node.
"""

import hashlib
import re
from typing import Any

from cachetools import TTLCache
from itsdangerous import BadData, URLSafeSerializer
from sipmessage import Request, Response

from hub.core.crypto import derive_accepted_keys
from hub.core.settings import Address
from media.sip.dialog import SipDialog
from media.sip.flow import Flow, record_request_source
from media.sip.message import get_header_values, get_parameter, get_tag, get_top_via

MAX_RELAYED_CALLS = 10_000
MAX_RELAYED_CALL_SECONDS = 4 * 3600
_ROUTE = re.compile(r"<sip:relay-([\w.-]+)@")


class RelayedCalls:
    """Counts the calls in transit. Relaying needs no state, but a draining node must wait for them."""

    def __init__(self) -> None:
        self._is_answered_by_call_id: TTLCache[str, bool] = TTLCache(
            MAX_RELAYED_CALLS, MAX_RELAYED_CALL_SECONDS
        )

    def __len__(self) -> int:
        return len(self._is_answered_by_call_id)

    def track_message(self, message: Request | Response) -> None:
        call_id = message.call_id
        method = message.cseq.method
        calls = self._is_answered_by_call_id
        if isinstance(message, Request):
            if method == "INVITE":
                calls.setdefault(call_id, False)
        elif method == "BYE" or (method == "INVITE" and message.code >= 300 and not calls.get(call_id)):
            calls.pop(call_id, None)
        elif method == "INVITE" and 200 <= message.code < 300 and call_id in calls:
            calls[call_id] = True


def build_relay_route(dialog: SipDialog, phone_flow: Flow) -> str:
    """Build a Route value that sends the requests of `dialog` through the node that owns `phone_flow`.

    The token is bound to this dialog, because the phone sees it and must not be able to reuse it.
    """
    token = _create_serializer().dumps([*dialog.key, phone_flow, Flow(dialog.flow.local, dialog.flow.remote)])
    return f"<sip:relay-{token}@{phone_flow.local}{phone_flow.uri_parameter};lr>"


def rewrite_for_relay(message: Request | Response, source: Flow) -> Flow | None:
    """Rewrite the routing headers of `message` in place, and return the flow on which to forward it.

    Return None, leaving `message` unchanged, if it carries no valid relay token.
    """
    if isinstance(message, Response):
        return _rewrite_response(message)
    return _rewrite_request(message, source)


def _rewrite_response(response: Response) -> Flow | None:
    return_flow = _verify_token(get_parameter(get_top_via(response).parameters, "back"))
    if not return_flow:
        return None
    response.headers.setlist("Via", get_header_values(response, "Via")[1:])
    return _deserialize_flow(return_flow)


def _rewrite_request(request: Request, source: Flow) -> Flow | None:
    route, *remaining_routes = get_header_values(request, "Route") or [""]
    match = _ROUTE.search(route)
    payload = _verify_token(match[1] if match else None)
    if not payload:
        return None
    call_id, node_tag, phone_flow, node_flow = payload
    from_tag = get_tag(request.from_address)
    to_tag = get_tag(request.to_address)
    if request.call_id != call_id or node_tag not in (from_tag, to_tag):
        return None
    flow = _deserialize_flow(phone_flow if from_tag == node_tag else node_flow)
    branch = hashlib.blake2s(get_header_values(request, "Via")[0].encode(), digest_size=12).hexdigest()
    return_token = _create_serializer().dumps(record_request_source(request, source))
    via = f"SIP/2.0/{flow.transport} {flow.local};branch=z9hG4bK{branch};rport;back={return_token}"
    request.headers.setlist("Via", [via, *get_header_values(request, "Via")])
    request.headers.setlist("Route", remaining_routes)
    if request.method == "INVITE" and not to_tag:
        request.headers.setlist("Record-Route", [route])
    return flow


def _create_serializer() -> URLSafeSerializer:
    return URLSafeSerializer(derive_accepted_keys("relay"))


def _verify_token(token: str | None) -> Any:
    try:
        return token and _create_serializer().loads(token)
    except BadData:
        return None


def _deserialize_flow(fields: list[Any]) -> Flow:
    remote, local, *rest = fields
    return Flow(Address(*remote), Address(*local), *rest)
