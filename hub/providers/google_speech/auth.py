"""Authentication with an API key, or with a service account's JSON key.

A service account signs its own JWT, as Google's SDKs do, so no URL in its JSON is ever requested.
"""

import threading
import time
from base64 import urlsafe_b64encode
from typing import NamedTuple

import orjson
from cachetools import TTLCache, cached
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_private_key

TOKEN_TTL_SECONDS = 3600
MAX_PEM_CHARS = 3500  # Fits a 4096-bit key. Signing with a longer one would be slow.


class InvalidGoogleKeyError(Exception):
    def __init__(self) -> None:
        super().__init__("Paste an API key, or the whole JSON key file of a service account.")


class _ServiceAccount(NamedTuple):
    email: str
    key_id: str
    private_key: rsa.RSAPrivateKey


def validate_key(key: str) -> None:
    """Raise `InvalidGoogleKeyError` if `key` is malformed.

    RSA key validation is too slow for the media process, so it runs only here, when the key is saved.
    """
    if is_service_account(key):
        _parse_service_account(key, skip_rsa_validation=False)
    elif set(key) & set(' "'):
        raise InvalidGoogleKeyError


def is_service_account(key: str) -> bool:
    return key.startswith("{")


def build_auth_metadata(key: str, service: str) -> dict[str, str]:
    """Build the gRPC metadata for `service`, which is named as in its host name, such as `speech`."""
    if is_service_account(key):
        return {"authorization": f"Bearer {_sign_jwt(key, service)}"}
    return {"x-goog-api-key": key}


@cached(TTLCache[object, str](1000, TOKEN_TTL_SECONDS / 2, timer=time.time), lock=threading.Lock())
def _sign_jwt(key: str, service: str) -> str:
    account = _parse_service_account(key, skip_rsa_validation=True)
    now = int(time.time())
    header = {"alg": "RS256", "typ": "JWT", "kid": account.key_id}
    claims = {
        "iss": account.email,
        "sub": account.email,
        "aud": f"https://{service}.googleapis.com/",
        "iat": now,
        "exp": now + TOKEN_TTL_SECONDS,
    }
    signing_input = b".".join(_encode_base64url(orjson.dumps(part)) for part in (header, claims))
    signature = account.private_key.sign(signing_input, padding.PKCS1v15(), SHA256())
    return (signing_input + b"." + _encode_base64url(signature)).decode()


def _parse_service_account(key: str, *, skip_rsa_validation: bool) -> _ServiceAccount:
    try:
        fields = orjson.loads(key)
        email = fields["client_email"].strip()
        key_id = fields["private_key_id"].strip()
        pem = fields["private_key"].strip()
        if fields["type"] == "service_account" and len(pem) <= MAX_PEM_CHARS:
            private_key = load_pem_private_key(
                pem.encode(), None, unsafe_skip_rsa_key_validation=skip_rsa_validation
            )
            if isinstance(private_key, rsa.RSAPrivateKey):
                return _ServiceAccount(email, key_id, private_key)
    except ValueError, KeyError, TypeError, AttributeError, UnsupportedAlgorithm:
        pass
    raise InvalidGoogleKeyError


def _encode_base64url(data: bytes) -> bytes:
    return urlsafe_b64encode(data).rstrip(b"=")
