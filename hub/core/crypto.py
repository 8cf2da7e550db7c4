"""Key derivation, encryption of stored secrets, secret redaction and signed tokens."""

import hmac
import json
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from itsdangerous import BadData, URLSafeTimedSerializer

from hub.core import keyring
from hub.core.settings import get_settings

SIGNED_TOKEN_TTL_SECONDS = 60
_CIPHERTEXT_PATTERN = re.compile(r"[A-Za-z0-9_-]{22,}={0,2}")
_MIN_UNANCHORED_SECRET_CHARS = 8


class WrongKeyError(Exception):
    """A secret was encrypted with a key that is not in the keyring."""


def ensure_secret_key() -> None:
    """Generate the key file, unless it exists or AIHUB_SECRET_KEY is set."""
    if not get_settings().secret_key and not keyring.get_key_file_path().exists():
        keyring.write_key_file(keyring.generate_key())


def derive_key(purpose: str) -> bytes:
    """Derive the current subkey for `purpose`, so that a signature is valid for one purpose only."""
    return _derive_subkey(keyring.read_keyring().current, purpose)


def derive_accepted_keys(purpose: str) -> list[bytes]:
    """Derive the subkeys for `purpose` from every accepted key.

    The current key comes last, which is the order that itsdangerous expects.
    """
    return [_derive_subkey(key, purpose) for key in reversed(keyring.read_keyring().accepted_keys)]


def derive_stable_key(purpose: str) -> bytes:
    """Derive a subkey for `purpose` that changes only when a key rotation finishes.

    Use it for values that users have copied into other systems.
    """
    keys = keyring.read_keyring()
    return _derive_subkey(keys.old or keys.current, purpose)


@cache
def _derive_subkey(key: str, purpose: str) -> bytes:
    return hmac.digest(key.encode(), purpose.encode(), "sha512")


def encrypt_secret(secret: str) -> str:
    """Encrypt `secret`. AES-SIV is deterministic, so saving the same secret again is not a change."""
    return urlsafe_b64encode(AESSIV(derive_key("secrets")).encrypt(secret.encode(), None)).decode()


def decrypt_secret(ciphertext: str) -> str:
    """Decrypt `ciphertext` with any accepted key. Raise WrongKeyError if none authenticates it."""
    for key in reversed(derive_accepted_keys("secrets")):
        with suppress(InvalidTag):
            return AESSIV(key).decrypt(urlsafe_b64decode(ciphertext), None).decode()
    raise WrongKeyError("The secret was saved under another secret key. Enter it again.")


def reencrypt_secrets(value: Any) -> Any:
    """Return the JSON `value` with every encrypted secret in it re-encrypted with the current key.

    Only real ciphertext passes authentication, so secrets are recognized at any position.
    """
    if isinstance(value, dict):
        return {name: reencrypt_secrets(element) for name, element in value.items()}
    if isinstance(value, list):
        return [reencrypt_secrets(element) for element in value]
    if isinstance(value, str) and _CIPHERTEXT_PATTERN.fullmatch(value):
        with suppress(WrongKeyError, ValueError):
            return encrypt_secret(decrypt_secret(value))
    return value


def build_redactor(secrets: Iterable[str], *patterns: str) -> Callable[[str], str]:
    """Build a function that replaces `secrets` and matches of the regular expressions `patterns` in a text.

    It also matches the JSON-escaped and percent-encoded forms of each secret.
    """
    forms = {form for secret in secrets if secret for form in _get_escaped_forms(secret)}
    # A short secret, such as the "none" that local servers accept, also occurs inside ordinary words.
    secret_patterns = [
        re.escape(form) if len(form) >= _MIN_UNANCHORED_SECRET_CHARS else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in sorted(forms, key=len, reverse=True)
    ]
    combined_pattern = "|".join([*secret_patterns, *patterns]) or "(?!)"  # The latter never matches.
    return partial(re.compile(combined_pattern).sub, "[hidden]")


def _get_escaped_forms(secret: str) -> tuple[str, ...]:
    json_escaped = json.dumps(secret)[1:-1]
    return secret, json_escaped, json_escaped.replace("/", r"\/"), quote(secret, safe="")


def issue_signed_token(purpose: str, claim: Any) -> str:
    """Sign `claim` for another process of the hub. The token expires after SIGNED_TOKEN_TTL_SECONDS."""
    return URLSafeTimedSerializer(derive_key(f"ticket {purpose}")).dumps(claim)


def verify_signed_token(purpose: str, token: str) -> Any:
    """Return the claim in `token`, or None if its signature is invalid for `purpose` or it has expired."""
    serializer = URLSafeTimedSerializer(derive_accepted_keys(f"ticket {purpose}"))
    try:
        return serializer.loads(token, max_age=SIGNED_TOKEN_TTL_SECONDS)
    except BadData:
        return None
