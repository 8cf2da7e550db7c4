"""SIP digest authentication, with replay protection and a lockout against password guessing."""

import hashlib
import hmac
import secrets
import time
from collections import deque
from typing import NamedTuple

from cachetools import TTLCache
from sipmessage import Request

from hub.core.crypto import WrongKeyError, decrypt_secret, derive_key
from media.call.config_index import ConfigIndex, SipAccount
from media.call.rejections import CallRejectedError
from media.sip import digest

REALM = "aihub"
NONCE_TTL_SECONDS = 60
LOCKOUT_MINUTES = 10
MAX_FAILURES_PER_USER = 5  # Per source address.
MAX_FAILURES_PER_ADDRESS = 50
MAX_CACHE_ENTRIES = 100_000
MAX_UNPUBLISHED_ATTEMPTS = 1000


class AuthAttempt(NamedTuple):
    source: str
    user: str
    digest_response: str = ""  # Empty if the attempt failed.
    request_fingerprint: str = ""  # Of the request that carried `digest_response`.


class AuthChallengeError(CallRejectedError):
    """A 401 digest challenge. `reason` is logged only if the peer does not retry."""

    def __init__(self, source: str, reason: str, tenant: str = "", *, stale: bool = False) -> None:
        super().__init__(401, reason, tenant)
        timestamp_and_salt = f"{int(time.time())}.{secrets.token_hex(4)}"
        self.headers = digest.build_challenge(REALM, _build_nonce(timestamp_and_salt, source), stale=stale)


class DigestAuthenticator:
    """Verifies credentials. Nonces are bound to the source address, so spoofing cannot cause a lockout."""

    def __init__(self, config_index: ConfigIndex) -> None:
        self._config_index = config_index
        self._failure_counts: TTLCache[tuple[str, ...], int] = TTLCache(
            MAX_CACHE_ENTRIES, LOCKOUT_MINUTES * 60
        )
        self._authenticated_users: TTLCache[tuple[str, str], bool] = TTLCache(MAX_CACHE_ENTRIES, 24 * 3600)
        self._used_responses: TTLCache[str, str] = TTLCache(MAX_CACHE_ENTRIES, NONCE_TTL_SECONDS + 1)
        # `AuthAttemptSync` sends these to the other nodes.
        self.unpublished_attempts: deque[AuthAttempt] = deque(maxlen=MAX_UNPUBLISHED_ATTEMPTS)

    def authenticate_request(self, request: Request, source: str) -> SipAccount | None:
        """Return the account that `request` authenticates as, or None if it has no credentials.

        Raise CallRejectedError if the credentials are invalid or stale, or the user is locked out at
        `source`.
        """
        if not (fields := digest.get_authorization_fields(request, REALM)):
            return None
        user = fields.get("username", "")[:100]
        digest_response = fields.get("response", "").lower()
        accounts = self._config_index.find_accounts(user, request.from_address.uri.host)
        tenant = accounts[0].config.tenant if len(accounts) == 1 else ""
        fingerprint = _compute_fingerprint(request)
        # A response used at another node is valid here for the same request, since a proxy may fail over.
        is_replay = self._used_responses.get(digest_response, fingerprint) != fingerprint
        if not _is_nonce_valid(fields["nonce"], source) or is_replay:
            raise AuthChallengeError(source, f"{user} did not renew its sign-in.", tenant, stale=True)
        if self._is_locked_out(source, user):
            raise CallRejectedError(
                403, f"{user} is locked out for {LOCKOUT_MINUTES} minutes after wrong passwords.", tenant
            )
        valid_accounts = [
            account
            for account in accounts
            if _is_response_valid(account, fields, request.method, digest_response)
        ]
        if not valid_accounts:
            self.record_attempt(AuthAttempt(source, user))
            self.unpublished_attempts.append(AuthAttempt(source, user))
            reason = (
                f"The password of {user} is wrong."
                if accounts
                else f"No extension or trunk signs in as {user}."
            )
            raise CallRejectedError(403, reason, tenant)
        if len(valid_accounts) > 1:
            raise CallRejectedError(
                485, f"Several trunks or extensions have the user name {user} and its password."
            )
        self.record_attempt(AuthAttempt(source, user, digest_response))
        self.unpublished_attempts.append(AuthAttempt(source, user, digest_response, fingerprint))
        return valid_accounts[0]

    def record_attempt(self, attempt: AuthAttempt) -> None:
        source, user, digest_response, fingerprint = attempt
        if digest_response:
            self._used_responses.setdefault(digest_response, fingerprint)
            self._authenticated_users[source, user] = True
            self._failure_counts.pop((source, user), None)
        else:
            for key in (source,), (source, user):
                self._failure_counts[key] = self._failure_counts.get(key, 0) + 1

    def _is_locked_out(self, source: str, user: str) -> bool:
        """Return whether `user` is locked out at the address `source`.

        Phones behind one NAT share an address, so its lockout exempts users that have already
        authenticated from it.
        """
        is_address_locked = self._failure_counts.get((source,), 0) >= MAX_FAILURES_PER_ADDRESS
        is_user_locked = self._failure_counts.get((source, user), 0) >= MAX_FAILURES_PER_USER
        return is_user_locked or (is_address_locked and (source, user) not in self._authenticated_users)


def _is_response_valid(
    account: SipAccount, fields: digest.DigestFields, method: str, digest_response: str
) -> bool:
    try:
        expected = digest.compute_digest_response(fields, method, decrypt_secret(account.owner.password))
    except WrongKeyError as error:
        raise CallRejectedError(403, str(error), account.config.tenant) from None
    return hmac.compare_digest(expected.encode(), digest_response.encode())


def _compute_fingerprint(request: Request) -> str:
    """Hash the parts of `request` that a proxy preserves and that a replay attack would have to change."""
    header_names = "Call-ID", "CSeq", "From", "To", "Contact", "Expires"
    header_values = [request.headers.getlist(name) for name in header_names]
    return hashlib.sha256(repr([request.uri.user, header_values, request.body]).encode()).hexdigest()


def _build_nonce(timestamp_and_salt: str, source: str) -> str:
    signature = hmac.digest(derive_key("nonces"), f"{timestamp_and_salt} {source}".encode(), "sha256")
    return f"{timestamp_and_salt}.{signature[:16].hex()}"


def _is_nonce_valid(nonce: str, source: str) -> bool:
    expected_nonce = _build_nonce(nonce.rpartition(".")[0], source)
    if not hmac.compare_digest(nonce.encode(), expected_nonce.encode()):
        return False
    issued_at = int(nonce.partition(".")[0])
    return time.time() - issued_at < NONCE_TTL_SECONDS
