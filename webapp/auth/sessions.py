"""Cookie sessions with Flask-Login, and rate limits on failed sign-in attempts."""

import hashlib
import hmac
import re
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import flask
from flask import Flask, Response, request, url_for
from flask.sessions import SecureCookieSessionInterface
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_login import LoginManager, UserMixin, current_user, login_user
from itsdangerous import URLSafeTimedSerializer

from hub.core.crypto import derive_key
from hub.core.redis_client import get_redis
from hub.db.tables import UserRow
from hub.text.input_normalization import normalize_user_name
from webapp.core.database import session

FAILURE_LIMIT_PER_ADDRESS = "30 per 10 minutes"
FAILURE_LIMIT_PER_USER = "10 per 10 minutes"
PENDING_LOGIN_KEY = "awaited"
PENDING_LOGIN_TIMEOUT_SECONDS = 300  # Between the password and the TOTP code.


@dataclass
class SessionUser(UserMixin):  # type: ignore[misc]
    row: UserRow

    def get_id(self) -> str:
        """Return an ID signed over the password hash and session stamp. Changing either ends all sessions."""
        credential_state = self.row.password_hash + self.row.session_stamp
        signature = hmac.digest(derive_key("password seal"), credential_state.encode(), "sha256")
        return f"{self.row.id}:{signature.hex()}"


class _CookieSessionInterface(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure

    def get_signing_serializer(self, app: Flask) -> URLSafeTimedSerializer | None:
        app.secret_key = derive_key("sessions")  # The master key may have been rotated since startup.
        return super().get_signing_serializer(app)


def start_session(user: UserRow) -> None:
    flask.session.clear()
    login_user(SessionUser(user))


def start_pending_login(user: UserRow) -> None:
    """Record that `user` passed the password check. The session is anonymous until the TOTP code."""
    flask.session.clear()
    flask.session[PENDING_LOGIN_KEY] = [
        SessionUser(user).get_id(),
        time.time() + PENDING_LOGIN_TIMEOUT_SECONDS,
    ]


def get_pending_user() -> UserRow | None:
    """Return the user from `start_pending_login`, or None if there is none or it expired."""
    session_user_id, expires_at = flask.session.get(PENDING_LOGIN_KEY, ("", 0))
    session_user = _load_user(session_user_id) if time.time() < expires_at else None
    return session_user.row if session_user else None


def get_next_url() -> str:
    """Return the `next` parameter if it is a local path, and otherwise the home page."""
    next_url = request.args.get("next", "")
    return (
        next_url if re.fullmatch(r"/(?!/)[^\\\s\0-\x1f]*", next_url) else url_for("account.redirect_to_home")
    )


def init_app(app: Flask) -> None:
    app.session_interface = _CookieSessionInterface()
    app.config.update(
        SECRET_KEY=derive_key("sessions"),
        SESSION_COOKIE_NAME="aihub_session",
        SESSION_COOKIE_SAMESITE="Lax",
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
        WTF_CSRF_TIME_LIMIT=None,  # A CSRF token is valid for as long as its session.
    )
    # No context processor: it would load the user for error pages, which must work without the database.
    LoginManager(app, add_context_processor=False).user_loader(_load_user)


def limit_login_attempts(app: Flask, *endpoints: str) -> None:
    """Rate-limit failed POSTs to `endpoints`, per client address and per user.

    The counters are in Redis, with an in-process fallback while Redis is down.
    """
    limiter = Limiter(
        get_remote_address,
        app=app,
        storage_uri="redis://",
        storage_options={"connection_pool": get_redis().connection_pool},  # type: ignore[dict-item]
        in_memory_fallback_enabled=True,
    )
    for endpoint in endpoints:
        for limit, key_function in (
            (FAILURE_LIMIT_PER_ADDRESS, get_remote_address),
            (FAILURE_LIMIT_PER_USER, _get_user_rate_limit_key),
        ):
            apply_limit: Any = limiter.limit(
                limit, key_func=key_function, methods=["POST"], deduct_when=_is_failed_attempt
            )
            app.view_functions[endpoint] = apply_limit(app.view_functions[endpoint])


def _load_user(session_user_id: str) -> SessionUser | None:
    row = session.get(UserRow, int(session_user_id.partition(":")[0]))
    return (
        SessionUser(row) if row and hmac.compare_digest(SessionUser(row).get_id(), session_user_id) else None
    )


def _get_user_rate_limit_key() -> str:
    """Return the user name, hashed because people type passwords into that field."""
    is_login = request.blueprint == "sign_in"
    usernames = request.form.getlist("username")[-1:] if is_login else [current_user.row.username]
    return hashlib.sha256(normalize_user_name("".join(usernames)).encode()).hexdigest()


def _is_failed_attempt(response: Response) -> bool:
    return response.status_code == 422
