"""Digest authentication for clients and servers (RFC 3261 22, RFC 7616 and RFC 8760)."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from typing import NamedTuple

from sipmessage import Request, Response

from media.sip.message import SipHeaders, quote_string

type DigestFields = Mapping[str, str]

_HASH_ALGORITHMS = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}
_AUTHORIZATION_HEADERS = {"WWW-Authenticate": "Authorization", "Proxy-Authenticate": "Proxy-Authorization"}
_FIELD = re.compile(r'([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*))')
_UNQUOTED_FIELDS = ("algorithm", "qop", "nc")


class DigestCredentials(NamedTuple):
    username: str
    password: str


def parse_digest_fields(header: str) -> DigestFields:
    """Parse a Digest challenge or authorization. Return {} if it is incomplete or unsupported."""
    scheme, _, rest = header.strip().partition(" ")
    fields = {
        name.lower(): re.sub(r"\\(.)", r"\1", value) or token
        for name, value, token in _FIELD.findall(rest[:2000])
    }
    is_supported = scheme.lower() == "digest" and fields.get("algorithm", "MD5").upper() in _HASH_ALGORITHMS
    return fields if is_supported and {"realm", "nonce"} <= fields.keys() else {}


def compute_digest_response(fields: DigestFields, method: str, password: str) -> str:
    """Compute the `response` field for a request with `method` (RFC 7616 3.4.1)."""
    algorithm = _HASH_ALGORITHMS[fields.get("algorithm", "MD5").upper()]

    def hash_parts(*parts: str) -> str:
        return hashlib.new(algorithm, ":".join(parts).encode()).hexdigest()

    qop_parts = [fields.get(name, "") for name in ("nc", "cnonce", "qop")] if "qop" in fields else []
    ha1 = hash_parts(fields.get("username", ""), fields["realm"], password)
    ha2 = hash_parts(method, fields.get("uri", ""))
    return hash_parts(ha1, fields["nonce"], *qop_parts, ha2)


def build_challenge(realm: str, nonce: str, *, stale: bool = False) -> SipHeaders:
    """Build a WWW-Authenticate header. Only MD5 is offered: many phones fail if given several algorithms."""
    value = f'Digest realm="{realm}", nonce="{nonce}", algorithm=MD5, qop="auth"'
    return {"WWW-Authenticate": value + (", stale=true" if stale else "")}


def get_authorization_fields(request: Request, realm: str) -> DigestFields:
    """Return the fields of the Authorization header for `realm`, or {} if there is none."""
    authorizations = map(parse_digest_fields, request.headers.getlist("Authorization"))
    return next((fields for fields in authorizations if fields.get("realm") == realm), {})


class DigestClient:
    """Answers the 401 and 407 challenges to one request.

    A second challenge from the same realm means that the password is wrong, unless it is marked stale.
    """

    MAX_CHALLENGES = 4

    def __init__(self, credentials: DigestCredentials | None) -> None:
        self.headers: dict[str, str] = {}
        self._credentials = credentials
        self._answered_challenges: list[tuple[str, str]] = []

    def answer_challenge(self, response: Response, request: Request) -> bool:
        """Update `headers` for the challenges in `response`. Return whether to resend `request` with them."""
        if (
            response.code not in (401, 407)
            or not self._credentials
            or len(self._answered_challenges) >= self.MAX_CHALLENGES
        ):
            return False
        is_answered = False
        for challenge_header, authorization_header in _AUTHORIZATION_HEADERS.items():
            challenges = map(parse_digest_fields, response.headers.getlist(challenge_header))
            challenge = next(filter(None, challenges), None)
            if not challenge:
                continue
            key = challenge_header, challenge["realm"]
            is_stale = challenge.get("stale", "").lower() == "true"
            if is_stale or key not in self._answered_challenges:
                self._answered_challenges.append(key)
                self.headers[authorization_header] = _build_authorization(
                    challenge, request, self._credentials
                )
                is_answered = True
        return is_answered


def _build_authorization(challenge: DigestFields, request: Request, credentials: DigestCredentials) -> str:
    fields = {"username": credentials.username, "uri": str(request.uri)}
    fields |= {
        name: challenge[name] for name in ("realm", "nonce", "opaque", "algorithm") if name in challenge
    }
    if "qop" in challenge:
        fields |= {"qop": "auth", "nc": "00000001", "cnonce": secrets.token_hex(8)}
    fields["response"] = compute_digest_response(fields, request.method, credentials.password)
    return "Digest " + ", ".join(
        f"{name}={value if name in _UNQUOTED_FIELDS else quote_string(value)}"
        for name, value in fields.items()
    )
