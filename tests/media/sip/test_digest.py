import pytest
from hypothesis import given
from hypothesis import strategies as st
from sipmessage import URI, Request, Response

from media.sip.digest import (
    DigestClient,
    DigestCredentials,
    compute_digest_response,
    get_authorization_fields,
    parse_digest_fields,
)

# RFC 7616, 3.9.1.
RFC_EXAMPLE = (
    'Digest username="Mufasa", realm="http-auth@example.org", uri="/dir/index.html", algorithm={}, '
    'nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v", nc=00000001, '
    'cnonce="f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ", qop=auth'
)


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
        ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
    ],
)
def test_digest_response_matches_the_rfc_example(algorithm, expected):
    assert (
        compute_digest_response(parse_digest_fields(RFC_EXAMPLE.format(algorithm)), "GET", "Circle of Life")
        == expected
    )


def build_401(*challenges):
    response = Response(401, "Unauthorized")
    response.headers.setlist("WWW-Authenticate", list(challenges))
    return response


def test_a_challenge_is_answered_once_unless_it_is_stale():
    client, request = DigestClient(DigestCredentials("me", "secret")), Request("REGISTER", URI("sip", "pbx"))
    challenge = 'Digest realm="a \\"b\\"",nonce="1",opaque="o"'
    answered = [
        client.answer_challenge(build_401("Basic x", header), request)
        for header in (challenge, f"{challenge},stale=TRUE", challenge)
    ]
    assert answered == [True, True, False]
    request.headers.set("Authorization", client.headers["Authorization"])
    fields = get_authorization_fields(request, 'a "b"')
    assert (fields["opaque"], fields["response"]) == (
        "o",
        compute_digest_response(fields, "REGISTER", "secret"),
    )


@given(st.lists(st.sampled_from(["realm", "nonce", "qop", "algorithm", "MD5", "é", *'=,"\\ '])).map("".join))
def test_any_challenge_is_answered_or_ignored(text):
    client = DigestClient(DigestCredentials("me", "secret"))
    answered = client.answer_challenge(build_401(f"Digest {text}"), Request("INVITE", URI("sip", "pbx")))
    assert answered == bool(parse_digest_fields(client.headers.get("Authorization", "")))
