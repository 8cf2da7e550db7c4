"""TwiML webhooks for Twilio numbers, authenticated by Twilio's request signature."""

import hmac
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, SubElement, tostring

from flask import Blueprint, Response, abort, g, request, url_for
from redis import RedisError

from hub.cluster import call_contexts, node_registry
from hub.cluster.call_contexts import CallContext, CallMetadata, PassiveCallMetadata, PbxCallUpdate
from hub.config.telephony.twilio import TwilioAccount
from hub.core.crypto import WrongKeyError, decrypt_secret
from hub.core.redis_client import get_redis
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import JsonObject
from hub.services.calls import pbx_annotations
from webapp.core.database import session
from webapp.core.stream_url import get_stream_url

blueprint = Blueprint("twilio", __name__, url_prefix="/api/v1/tenants/<tenant>/twilio")

UNAVAILABLE_MESSAGE = "Sorry, we cannot take your call. Please try again later."
MAX_DIAL_NUMBERS = 10  # Twilio's limit on simultaneous dialing.
# Keeps unauthenticated requests from flooding the tenant's list of rejected calls.
REJECTION_REPORT_INTERVAL_SECONDS = 10
# Twilio's caller IDs for a withheld number: ANONYMOUS, RESTRICTED, UNAVAILABLE, BLOCKED, UNKNOWN on a keypad.
_ANONYMOUS_CALLER_IDS = {"266696687", "7378742833", "86282452253", "2562533", "8656696"}


@blueprint.before_request
def verify_signature() -> None:
    accounts = None
    with suppress(NotFoundError):
        accounts = [
            TwilioAccount.parse(row.document) for row in _load_tenant_scope().list_resources(TwilioAccount)
        ]
    session.close()  # The rest needs only Redis, and may block.
    signature = request.headers.get("X-Twilio-Signature", "").encode()
    g.account = next((account for account in accounts or () if _is_valid_signature(account, signature)), None)
    if not g.account:
        if signature and accounts is not None:
            _report_rejected_call()
        abort(401, "The request is not signed by a Twilio account of this tenant.")


@blueprint.post("")
def answer_call() -> Response:
    context, stream_id = CallContext.create(g.tenant_slug, CallMetadata.parse(_parse_call_metadata()))
    outcome_url = url_for(".route_after_stream", tenant=g.tenant_slug, context=context.id, _external=True)
    connect = Element("Connect", action=outcome_url)
    connect.append(_build_stream_element(stream_id))
    return _build_twiml_response(connect)


@blueprint.post("/listen")
def start_passive_call() -> Response:
    """Have Twilio dial the `dial` numbers itself, and fork both audio directions to the hub if possible."""
    # An unescaped plus in a query string is decoded as a space.
    numbers = [re.sub("^ ", "+", number) for number in request.args.getlist("dial")]
    are_numbers_valid = all(re.fullmatch(r"\+?[0-9]{1,20}", number) for number in numbers)
    if not (0 < len(numbers) <= MAX_DIAL_NUMBERS and are_numbers_valid):
        abort(400, f"Give 1 to {MAX_DIAL_NUMBERS} numbers to ring, such as ?dial=%2B15550100199.")
    is_outgoing = request.form.get("Direction", "").startswith("outbound")
    metadata = _parse_call_metadata() | {
        name: request.args.get(name, "") for name in ("queue", "live_transcription")
    }
    if is_outgoing:  # Twilio has called the customer, so the party that it dials now is the caller.
        metadata["outgoing"] = True
        if len(numbers) == 1:
            metadata["caller"] = numbers[0]
    dial = _build_dial_element(*numbers)
    try:
        context, stream_id = CallContext.create(g.tenant_slug, PassiveCallMetadata.parse(metadata), "both")
    except RedisError, call_contexts.ContextLimitError:
        return _build_twiml_response(dial)
    start = Element("Start")
    start.append(_build_stream_element(stream_id, track="both_tracks"))
    for number in dial:
        answered_by = metadata["callee"] if is_outgoing else number.text
        url = url_for(
            ".report_answer", tenant=g.tenant_slug, context=context.id, by=answered_by, _external=True
        )
        number.attrib |= {"statusCallback": url, "statusCallbackEvent": "answered"}
    return _build_twiml_response(start, dial)


@blueprint.post("/answered")
def report_answer() -> Response:
    context = CallContext(g.tenant_slug, request.args.get("context", ""))
    if request.form.get("CallStatus") == "in-progress" and context.exists:
        pbx_annotations.record_pbx_report(
            context, PbxCallUpdate.parse({"answered_by": request.args.get("by", "")})
        )
    return _build_twiml_response()


@blueprint.post("/outcome")
def route_after_stream() -> Response:
    """Tell Twilio what to do once the media stream has closed: transfer, hang up or fall back."""
    result = CallContext(g.tenant_slug, request.args.get("context", "")).wait_for_outcome()
    if result.transfer_to:
        return _build_twiml_response(_build_dial_element(result.transfer_to))
    if result.outcome == "completed":
        return _build_twiml_response(Element("Hangup"))
    return build_fallback_response()


@blueprint.errorhandler(RedisError)
@blueprint.errorhandler(call_contexts.ContextLimitError)
def build_fallback_response(error: Exception | None = None) -> Response:
    if g.account.fallback:
        return _build_twiml_response(_build_dial_element(g.account.fallback))
    say = Element("Say")
    say.text = UNAVAILABLE_MESSAGE
    return _build_twiml_response(say, Element("Hangup"))


def _parse_call_metadata() -> JsonObject:
    caller = request.form.get("From", "")
    return {
        "callee": request.form.get("To", ""),
        "caller": caller,
        "private": caller.removeprefix("+") in _ANONYMOUS_CALLER_IDS,
        "diverted_from": request.form.get("ForwardedFrom", ""),
        "reference": request.form.get("CallSid", ""),
    }


def _build_stream_element(stream_id: str, **attributes: str) -> Element:
    stream = Element("Stream", attributes, url=get_stream_url() + call_contexts.TWILIO_PATH)
    SubElement(stream, "Parameter", name=call_contexts.TWILIO_STREAM_PARAMETER, value=stream_id)
    return stream


def _load_tenant_scope() -> TenantScope:
    return TenantScope.from_slug(session, g.tenant_slug)


def _is_valid_signature(account: TwilioAccount, signature: bytes) -> bool:
    try:
        key = decrypt_secret(account.auth_token).encode()
    except WrongKeyError:
        return False
    form = "".join(name + value for name, value in sorted(set(request.form.items(multi=True))))
    expected_signatures = (
        b64encode(hmac.digest(key, (url + form).encode(), "sha1")) for url in _iter_signed_urls()
    )
    return any(hmac.compare_digest(expected, signature) for expected in expected_signatures)


def _iter_signed_urls() -> Iterator[str]:
    """Yield the request URL with and without its port, since Twilio may have signed either."""
    raw_query = request.query_string.decode("latin-1")  # The signature covers it exactly as it was sent.
    parts = urlsplit(request.url)._replace(query=raw_query)
    host, _, port = parts.netloc.rpartition(":")
    if not port.isdecimal():
        host = parts.netloc
        port = "443" if request.is_secure else "80"
    return (parts._replace(netloc=netloc).geturl() for netloc in (host, f"{host}:{port}"))


def _report_rejected_call() -> None:
    reason = (
        "Twilio's signature fits no Twilio account of the tenant. Check the auth token, and that Twilio's "
        f"webhook is {request.base_url[:200]}. Behind a proxy, the operator sets AIHUB_HTTP_PROXIES."
    )
    rejected_call = node_registry.RejectedCall(
        source=request.remote_addr or "",
        caller="",
        callee="",
        status=401,
        reason=reason,
        tenant=g.tenant_slug,
    )
    with suppress(RedisError):
        throttle_key = f"twilio-refused:{g.tenant_slug}"
        if get_redis().set(throttle_key, 1, ex=REJECTION_REPORT_INTERVAL_SECONDS, nx=True):
            node_registry.record_rejected_call(rejected_call)


def _build_dial_element(*numbers: str) -> Element:
    """Build a Dial verb. Twilio passes the caller ID on, and needs another one if that is withheld."""
    dial = Element("Dial")
    caller = request.form.get("From", "").removeprefix("+")
    if caller in _ANONYMOUS_CALLER_IDS or not caller.isdecimal():
        dial.set("callerId", request.form.get("To", ""))
    for number in numbers:
        SubElement(dial, "Number").text = number
    return dial


def _build_twiml_response(*verbs: Element) -> Response:
    response = Element("Response")
    response.extend(verbs)
    return Response(tostring(response, "utf-8", xml_declaration=True), mimetype="text/xml")
