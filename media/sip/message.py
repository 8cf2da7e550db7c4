"""Parsing and construction of SIP messages, on top of sipmessage.

sipmessage re-escapes parameters when it serializes a value, but peers compare tags, branches and routes
byte by byte. Values that are returned to a peer are therefore copied as raw text.
"""

import re
from collections.abc import Mapping

from sipmessage import Address, Message, Parameters, Request, Response, Via

from media.sip import parser_patches
from media.sip.exceptions import SipMalformedMessageError, SipParseError

MAX_MESSAGE_BYTES = 16_384
MAX_HEADER_COUNT = 200
CALL_HEADER = "X-AIHub-Call"  # Carries the call's CDR ID in our 180 and 200.
ALLOWED_METHODS = ("INVITE", "ACK", "CANCEL", "BYE", "OPTIONS", "UPDATE", "INFO", "REFER", "NOTIFY")
ALLOW_HEADER = {"Allow": ", ".join(ALLOWED_METHODS)}
SDP_CONTENT_TYPE_HEADER = {"Content-Type": "application/sdp"}
REASON_PHRASES = {
    100: "Trying",
    180: "Ringing",
    200: "OK",
    202: "Accepted",
    400: "Bad Request",
    401: "Unauthorized",
    403: "Forbidden",
    404: "Not Found",
    405: "Method Not Allowed",
    415: "Unsupported Media Type",
    420: "Bad Extension",
    422: "Session Interval Too Small",
    480: "Temporarily Unavailable",
    481: "Call/Transaction Does Not Exist",
    482: "Loop Detected",
    483: "Too Many Hops",
    485: "Ambiguous",
    486: "Busy Here",
    487: "Request Terminated",
    488: "Not Acceptable Here",
    489: "Bad Event",
    491: "Request Pending",
    500: "Server Internal Error",
    503: "Service Unavailable",
    603: "Decline",
}

type SipHeaders = Mapping[str, str]

_FOLD = re.compile(r"\r\n[ \t]+")
_SPACE_BEFORE_COLON = re.compile(r"(\r\n[\w-]+)[ \t]+:")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]|\r(?!\n)|(?<!\r)\n")
_LIST_ITEM = re.compile(r'(?:"(?:[^"\\]|\\.)*"?|<[^>]*>?|[^,"<])+')
_BRACKETED = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^"<])*<([^>]*)>')

parser_patches.apply_parser_patches()


def parse_message(data: bytes) -> Request | Response:
    """Parse one message, and validate its Via, From, To, Call-ID, CSeq, Contact and Record-Route.

    Raise SipParseError if no response can be routed, or SipMalformedMessageError for any other defect.
    """
    head, _, body = data.lstrip(b"\r\n").partition(b"\r\n\r\n")
    if len(data) > MAX_MESSAGE_BYTES:
        raise SipParseError(f"SIP message has {len(data)} bytes; the limit is {MAX_MESSAGE_BYTES}")
    if head.count(b"\n") > MAX_HEADER_COUNT:
        raise SipParseError(f"SIP message has more than {MAX_HEADER_COUNT} header lines")
    try:
        message = Message.parse(_normalize_head(head) + b"\r\n\r\n" + body)
        get_top_via(message)
    except ValueError, TypeError, IndexError:  # sipmessage raises TypeError for a parameter named "self".
        raise SipParseError("SIP start line, header syntax or top Via is invalid") from None
    try:
        _validate_message(message)
    except (ValueError, TypeError, KeyError) as error:
        raise SipMalformedMessageError(message, str(error)) from None
    message.body = body[: message.content_length]
    return message


def _normalize_head(head: bytes) -> bytes:
    """Return `head` as UTF-8 without folded lines, spaces before colons or control characters.

    RFC 3261 7.3.1 allows the first two, but sipmessage does not. Some peers send display names in Latin-1.
    """
    try:
        text = head.decode()
    except UnicodeDecodeError:
        text = head.decode("latin-1")
    text = _SPACE_BEFORE_COLON.sub(r"\1:", _FOLD.sub(" ", text.removesuffix("\r\n")))
    return _CONTROL.sub(" ", text).encode()


def _validate_message(message: Request | Response) -> None:
    cseq = message.cseq
    if isinstance(message, Request) and cseq.method != message.method:
        raise ValueError(f"CSeq method is {cseq.method}, but the request method is {message.method}")
    if not message.call_id:
        raise ValueError("Call-ID is empty")
    if cseq.sequence >= 2**32:
        raise ValueError(f"CSeq number {cseq.sequence} exceeds 32 bits")
    content_length = message.content_length or 0
    if not 0 <= content_length <= len(message.body):
        raise ValueError(f"SIP body has {len(message.body)} bytes, but Content-Length is {content_length}")
    addresses = [message.headers["From"], message.headers["To"], *get_header_values(message, "Record-Route")]
    if cseq.method != "REGISTER":  # Its Contact may be "*".
        addresses += get_header_values(message, "Contact")
    for address in addresses:
        Address.parse(address)


def get_header_values(message: Message, name: str) -> list[str]:
    """Return the raw values of the header `name`, from repeated lines and comma-separated lists."""
    return [item.strip() for line in message.headers.getlist(name) for item in _LIST_ITEM.findall(line)]


def get_header_token(message: Message, name: str) -> str:
    """Return the header `name` (such as Content-Type or Event) in lower case, without parameters."""
    return (message.headers.get(name) or "").partition(";")[0].strip().lower()


def get_parameter(parameters: Parameters, name: str) -> str | None:
    """Return the parameter `name`, ignoring case: None if it is absent, or "" if it has no value."""
    return next((value or "" for key, value in parameters.items() if key.lower() == name), None)


def get_top_via(message: Message) -> Via:
    return Via.parse(get_header_values(message, "Via")[0])


def get_tag(address: Address) -> str:
    return get_parameter(address.parameters, "tag") or ""


def extract_uri(address: str) -> str:
    """Return the raw URI text of a From, To, Contact or Route value."""
    match = _BRACKETED.match(address)
    return match[1] if match else address.partition(";")[0].strip()


def quote_string(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def parse_granted_expiry(response: Response, user: str) -> int:
    """Return the seconds that a registrar granted to the Contact of `user`, or 0 if it gave no expiry."""
    contacts = (contact for contact in get_header_values(response, "Contact") if user in contact)
    contact_parameters = next(contacts, "").rpartition(">")[2]
    # The Contact's parameter takes precedence over the Expires header.
    candidates = f"{contact_parameters};expires={response.headers.get('Expires')}"
    match = re.search(r"expires\s*=\s*(\d{1,9})", candidates, re.IGNORECASE)
    return int(match[1]) if match else 0


def create_response(request: Request, status: int, tag: str) -> Response:
    """Build a response to `request` (RFC 3261 8.2.6). Except in a 100, add `tag` to a To that has none."""
    response = Response(status, REASON_PHRASES[status])
    copied_headers = ["Via", "From", "To", "Call-ID", "CSeq"]
    if request.method == "INVITE" and 100 < status < 300:
        copied_headers.insert(1, "Record-Route")
    for name in copied_headers:
        response.headers.setlist(name, list(request.headers.getlist(name)))
    to_header = request.headers.get("To")
    if (
        to_header
        and status > 100
        and not re.search(r";\s*tag\s*=", to_header.rpartition(">")[2], re.IGNORECASE)
    ):
        response.headers.set("To", f"{to_header};tag={tag}")
    return response


def set_headers_and_body(message: Message, headers: SipHeaders | None, body: bytes) -> None:
    for name, value in (headers or {}).items():
        message.headers.set(name, value)
    message.body = body
    message.content_length = len(body)
