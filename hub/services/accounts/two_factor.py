"""Two-factor authentication with TOTP codes (RFC 6238) and recovery codes."""

import hashlib
import hmac
import re
from datetime import timedelta

import pyotp
from sqlalchemy import Update, delete, func, or_, select, update
from sqlalchemy.orm import Session

from hub.core.crypto import WrongKeyError, decrypt_secret, encrypt_secret
from hub.core.settings import get_settings
from hub.db.tables import RecoveryCodeRow, Role, UserRow, generate_nonce, get_utc_now
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR, Actor, record_audit_entry
from hub.services.common.errors import PermissionDeniedError
from hub.text.input_normalization import normalize_digits

TOTP_ISSUER = "AI Hub"
RECOVERY_CODE_COUNT = 10
MAX_CODE_ATTEMPTS = 5
LOCKOUT_DURATION = timedelta(minutes=15)
WRONG_CODE_MESSAGE = "This code is wrong, or has been used. Wait for the app's next one."


def is_two_factor_required(user: UserRow) -> bool:
    return get_settings().require_two_factor and user.role is not Role.END_USER


def is_enrollment_pending(user: UserRow) -> bool:
    """Return whether `user` must set up two-factor sign-in before doing anything else."""
    return is_two_factor_required(user) and not user.totp_secret


def generate_totp_secret() -> str:
    return pyotp.random_base32()


def build_provisioning_uri(user: UserRow, secret: str) -> str:
    return pyotp.TOTP(secret).provisioning_uri(user.username, issuer_name=TOTP_ISSUER)


def enable_two_factor(
    session: Session, user: UserRow, secret: str, code: str, current_code: str = ""
) -> list[str]:
    """Store the TOTP `secret` after checking `code` against it, and return new recovery codes.

    Replacing an existing secret also requires `current_code`, from the current authenticator.
    """
    if (step := _find_time_step(secret, _normalize_code(code))) is None:
        raise _create_code_error(
            "This is not the code that the app shows. Check that the phone's clock is right."
        )
    action = "turned on two-factor sign-in for"
    if user.totp_secret:
        verify_code(session, user, current_code, field="current_code")
        action = "replaced the authenticator app of"
    user.totp_secret = encrypt_secret(secret)
    user.totp_step = step
    user.session_stamp = generate_nonce()
    return _issue_recovery_codes(session, user, action)


def disable_two_factor(session: Session, user: UserRow, code: str) -> None:
    if is_two_factor_required(user):
        raise InvalidInputError(
            ValidationIssue((), "The operator requires two-factor sign-in of all admins.")
        )
    verify_code(session, user, code)
    _clear_two_factor(session, users.get_user_actor(user), user, "turned off two-factor sign-in for")


def renew_recovery_codes(session: Session, user: UserRow, code: str) -> list[str]:
    verify_code(session, user, code)
    return _issue_recovery_codes(session, user, "renewed the recovery codes of")


def can_reset_two_factor(actor: Actor, user: UserRow) -> bool:
    """Return whether `actor` outranks `user`. Otherwise one compromised admin could take over the others."""
    if user.role is Role.SYSTEM_ADMIN:
        return actor is OPERATOR_ACTOR
    return actor.is_system_admin or user.role is Role.END_USER


def reset_two_factor(session: Session, actor: Actor, user: UserRow) -> None:
    """Turn off two-factor sign-in for a user who has lost all their codes, and end their sessions."""
    if not can_reset_two_factor(actor, user):
        required_role = "the operator" if user.role is Role.SYSTEM_ADMIN else "a system admin"
        raise PermissionDeniedError(f"Only {required_role} can reset this user's two-factor sign-in.")
    if user.totp_secret:
        _clear_two_factor(session, actor, user, "reset two-factor sign-in for")


def verify_code(session: Session, user: UserRow, user_input: str, *, field: str = "code") -> bool:
    """Consume a TOTP or recovery code in the caller's transaction, or raise `InvalidInputError`.

    Return True if it was a recovery code.
    """
    code = _normalize_code(user_input)
    if not code:
        raise _create_code_error("This is required.", field)
    # A recovery code cannot be guessed, so it is exempt from the lockout.
    if not re.fullmatch(r"[0-9]{6}", code):
        consume_code = delete(RecoveryCodeRow).filter_by(user_id=user.id, digest=_hash_recovery_code(code))
        if session.scalar(consume_code.returning(RecoveryCodeRow.user_id)) is None:
            session.rollback()
            raise _create_code_error("This is neither six digits nor an unused recovery code.", field)
        return True
    if not _count_attempt(session, user):
        minutes = LOCKOUT_DURATION // timedelta(minutes=1)
        raise _create_code_error(
            f"There were too many wrong codes. Wait {minutes} minutes, or use a recovery code.", field
        )
    try:
        step = _find_time_step(decrypt_secret(user.totp_secret), code)
    except WrongKeyError:
        raise _create_code_error("The hub's secret key has changed. Use a recovery code.", field) from None
    # Compare-and-set on the time step, so that only one of two concurrent requests can use a code.
    unused_step = update(UserRow).filter_by(id=user.id).where(UserRow.totp_step < (step or 0))
    if not (step and _execute_update(session, unused_step.values(totp_step=step, code_attempts=0))):
        session.rollback()
        raise _create_code_error(WRONG_CODE_MESSAGE, field)
    return False


def count_recovery_codes(session: Session, user: UserRow) -> int:
    return session.scalar(select(func.count(RecoveryCodeRow.digest)).filter_by(user_id=user.id)) or 0


def _count_attempt(session: Session, user: UserRow) -> bool:
    """Count an attempt and commit. Return False if the user is locked out.

    This runs before the code is checked, so neither concurrent requests nor a restart allow more guesses.
    """
    user_update = update(UserRow).filter_by(id=user.id)
    lockout_expired = or_(
        UserRow.code_tried_at.is_(None), UserRow.code_tried_at <= get_utc_now() - LOCKOUT_DURATION
    )
    session.execute(user_update.where(lockout_expired).values(code_attempts=0))
    increment = user_update.values(code_attempts=UserRow.code_attempts + 1, code_tried_at=get_utc_now())
    is_allowed = _execute_update(session, increment.where(UserRow.code_attempts < MAX_CODE_ATTEMPTS))
    session.commit()
    return is_allowed


def _execute_update(session: Session, statement: Update) -> bool:
    """Execute `statement`, and return whether it matched a row."""
    return session.scalar(statement.returning(UserRow.id)) is not None


def _find_time_step(secret: str, code: str) -> int | None:
    """Return the 30-second time step that `code` is valid for, allowing one step of clock skew."""
    totp = pyotp.TOTP(secret)
    current_step = totp.timecode(get_utc_now())
    steps = (current_step + 1, current_step, current_step - 1)
    return next((step for step in steps if hmac.compare_digest(totp.generate_otp(step), code)), None)


def _issue_recovery_codes(session: Session, user: UserRow, action: str) -> list[str]:
    codes = [users.generate_password() for _ in range(RECOVERY_CODE_COUNT)]
    session.execute(delete(RecoveryCodeRow).filter_by(user_id=user.id))
    session.add_all(
        RecoveryCodeRow(user_id=user.id, digest=_hash_recovery_code(_normalize_code(code))) for code in codes
    )
    _commit_with_audit(session, users.get_user_actor(user), user, action)
    return codes


def _clear_two_factor(session: Session, actor: Actor, user: UserRow, action: str) -> None:
    user.totp_secret = ""
    user.code_attempts = 0
    user.session_stamp = generate_nonce()
    session.execute(delete(RecoveryCodeRow).filter_by(user_id=user.id))
    _commit_with_audit(session, actor, user, action)


def _commit_with_audit(session: Session, actor: Actor, user: UserRow, action: str) -> None:
    record_audit_entry(session, actor, user.tenant_id, action, f"user {user.username}")
    session.commit()


def _normalize_code(user_input: str) -> str:
    return re.sub(r"[^0-9a-z]", "", normalize_digits(user_input).lower())


def _hash_recovery_code(code: str) -> str:
    """Hash `code`. It has 99 random bits, so a fast hash is sufficient. Unkeyed, it survives key loss."""
    return hashlib.sha256(code.encode()).hexdigest()


def _create_code_error(message: str, field: str = "code") -> InvalidInputError:
    return InvalidInputError(ValidationIssue((field,), message))
