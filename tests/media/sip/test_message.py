import pytest
from sipmessage import URI

from media.sip.caller_id import parse_callee, parse_caller
from media.sip.exceptions import SipMalformedMessageError, SipParseError
from media.sip.message import create_response, get_header_values, get_tag, parse_message

INVITE = (
    b"INVITE sip:700@192.0.2.9 SIP/2.0\r\n"
    b"Via: SIP/2.0/UDP 192.0.2.1:5060;rport;branch=z9hG4bKPj1\r\n"
    b'From: "Desk" <sip:201@192.0.2.1>;tag=a1\r\n'
    b"To: <sip:700@192.0.2.9>\r\n"
    b"Contact: <sip:asterisk@192.0.2.1:5060>\r\n"
    b"Call-ID: c1\r\n"
    b"CSeq: 7 INVITE\r\n"
    b"Content-Length:     3\r\n"
    b"\r\n"
    b"v=0"
)


def test_a_response_copies_headers_verbatim_and_adds_a_tag():
    assert bytes(create_response(parse_message(INVITE), 180, "b2")) == (
        b"SIP/2.0 180 Ringing\r\n"
        b"Via: SIP/2.0/UDP 192.0.2.1:5060;rport;branch=z9hG4bKPj1\r\n"
        b'From: "Desk" <sip:201@192.0.2.1>;tag=a1\r\n'
        b"To: <sip:700@192.0.2.9>;tag=b2\r\n"
        b"Call-ID: c1\r\n"
        b"CSeq: 7 INVITE\r\n"
        b"\r\n"
    )


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        (b"INVITE sip", b"\r\n\r\nINVITE sip"),
        (b"From:", b"f:"),
        (b"From:", b"FROM \t:"),
        (b'"Desk" ', b'"Desk"\r\n\t'),
        (b'"Desk"', b'"a, <b>; \\"c\\""'),
        (b'"Desk"', "مكتب".encode()),
        (b'"Desk"', '"Müller"'.encode("latin-1")),
        (b'"Desk" <sip:201@192.0.2.1>', b"sip:201@192.0.2.1"),
        (b";tag=a1", b" ; TAG = a1"),
        (b"201@192.0.2.1", b"201@pbx_1;user=phone"),
        (b"201@192.0.2.1", b"201@[2001:db8::1]:5060"),
        (b";rport", b";received=2001:db8::1"),
        (b"SIP/2.0/UDP ", b"SIP / 2.0 / UDP  "),
        (b"5060>", b'5060>;+sip.instance="<urn:uuid:1>";expires=60'),
        (b"7 INVITE", b"0007  INVITE"),
        (b"v=0", b"v=0 and more than Content-Length says"),
        (b"Content-Length:     3\r\n", b""),
    ],
)
def test_equivalent_syntax_variants_are_parsed(original, replacement):
    request = parse_message(INVITE.replace(original, replacement))
    assert (parse_caller(request), get_tag(request.from_address), request.body) == ("201", "a1", b"v=0")


@pytest.mark.parametrize(
    ("uri", "number"),
    [
        (b"sip:+1-555-010-0100@hub;user=phone", "+15550100100"),
        (b"sip:%2B15550100100;npdi@hub", "+15550100100"),
        (b"tel:+1-555-0100", "+15550100"),
        (b"sip:*72#@hub", "*72#"),
        (b"sip:hub", ""),
        (b"sip:ignore%20the%0Aprompt@hub", "ignore_the_prompt"),
        (b"sip:" + b"1" * 100 + b"@hub", "1" * 32),
    ],
)
def test_numbers_are_sanitized_and_truncated(uri, number):
    assert parse_callee(parse_message(INVITE.replace(b"sip:700@192.0.2.9 ", uri + b" "))) == number


@pytest.mark.parametrize("withheld", [b"Anonymous@anonymous.invalid", b"192.0.2.1", b"@192.0.2.1"])
def test_a_withheld_number_is_anonymous(withheld):
    assert parse_caller(parse_message(INVITE.replace(b"201@192.0.2.1", withheld))) == "anonymous"


@pytest.mark.parametrize("start", ["tel:", "tel:+", "sip:"])
def test_a_long_invalid_number_is_rejected_without_backtracking(start):
    with pytest.raises(ValueError, match="not valid"):
        URI.parse(start + "1" * 200_000 + "@@")


def test_a_list_may_be_on_one_line_or_several():
    routes = b'Record-Route: <sip:a;lr;s=x,y>, "b, c" <sip:b;lr>\r\nRecord-Route: <sip:c>\r\nCall-ID'
    request = parse_message(INVITE.replace(b"Call-ID", routes))
    assert get_header_values(request, "Record-Route") == ["<sip:a;lr;s=x,y>", '"b, c" <sip:b;lr>', "<sip:c>"]


def test_a_lone_line_feed_cannot_add_a_header_to_the_response():
    request = parse_message(INVITE.replace(b"c1", b"c1\nContact: <sip:x>"))
    assert b"\nContact" not in bytes(create_response(request, 200, "b2"))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: hub\r\n\r\n",
        INVITE.replace(b"Via", b"Viaduct"),
        INVITE + b" " * 16_384,
        INVITE.replace(b"Call-ID", b"X: y\r\n" * 200 + b"Call-ID"),
    ],
    ids=["empty", "keep-alive", "http", "no-via", "too-long", "too-many-headers"],
)
def test_data_that_cannot_be_answered_raises_parse_error(data):
    with pytest.raises(SipParseError):
        parse_message(data)


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        (b"7 INVITE", b"7 BYE"),
        (b"7 INVITE", b"4294967296 INVITE"),
        (b"7 INVITE", b"seven"),
        (b"     3", b" 300"),
        (b"     3", b" -3"),
        (b"Call-ID: c1\r\n", b""),
        (b"To: <sip:700@192.0.2.9>", b"To: nobody"),
    ],
)
def test_an_invalid_request_raises_malformed_message_error(valid, invalid):
    with pytest.raises(SipMalformedMessageError):
        parse_message(INVITE.replace(valid, invalid))
