"""Users and password authentication. Each function that changes a user audits and commits the change."""

import secrets
from functools import cache
from typing import Annotated, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import AfterValidator, Field, StringConstraints
from sqlalchemy import Select, select, sql
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, contains_eager

from hub.config.telephony.extensions import Extension
from hub.db.tables import Role, TenantRow, UserRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import ConfigModel, InvalidInputError, Name, ValidationIssue, require_pattern
from hub.services.audit.log import (
    OPERATOR_ACTOR,
    Actor,
    commit_or_log,
    record_audit_entry,
    record_sign_in_failure,
)
from hub.services.common.errors import PermissionDeniedError
from hub.services.tenant_config.transaction import ConfigTransaction, edit_tenant_config
from hub.text import input_normalization

FIRST_ADMIN_USERNAME = "admin"
MIN_PASSWORD_CHARS = 10
_PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # Without characters that are easily confused.
_hasher = PasswordHasher()

Username = Annotated[
    str,
    Field(min_length=1, max_length=100),
    AfterValidator(input_normalization.normalize_user_name),
    require_pattern(r"[\w.@+-]+", "Use letters, digits and dots, or an e-mail address."),
]
Password = Annotated[str, StringConstraints(strip_whitespace=False, max_length=1000)]


class UserAccount(ConfigModel):
    name: Name = Field(title="Full name")
    username: Username = Field(title="User name", description="What they sign in with.")
    role: Role = Field(
        Role.TENANT_ADMIN,
        title="Role",
        description="A tenant admin manages one tenant. "
        "An end user sees their extensions' calls and voicemail.",
    )


class _OwnerChange(NamedTuple):
    """A change of the owner of an end user's extensions. An empty `new_username` removes the owner."""

    tenant: TenantRow
    old_username: str
    new_username: str


def create_first_admin(session: Session) -> tuple[str, str] | None:
    """Create a system admin if there are no users, and return the user name and one-time password."""
    if session.scalar(select(UserRow).limit(1)):
        return None
    account = UserAccount(username=FIRST_ADMIN_USERNAME, name="Administrator", role=Role.SYSTEM_ADMIN)
    return FIRST_ADMIN_USERNAME, create_user(session, OPERATOR_ACTOR, account, tenant=None)


def create_user(session: Session, actor: Actor, account: UserAccount, tenant: TenantRow | None) -> str:
    """Add a user, and return their one-time password."""
    _authorize_roles(actor, account.role)
    _validate_tenant(account, tenant)
    password = generate_password()
    user = UserRow(password_hash=_hasher.hash(password), must_change_password=True)
    _apply_account(session, user, account, tenant)
    _commit_with_audit(session, actor, user, "created", account.role.replace("_", " "))
    return password


def update_user(
    session: Session, actor: Actor, user: UserRow, account: UserAccount, tenant: TenantRow | None
) -> None:
    _authorize_roles(actor, user.role, account.role)
    changed_fields = [name for name, value in account if getattr(user, name) != value]
    if user.tenant != tenant:
        changed_fields.append("tenant")
    _validate_tenant(account, tenant)
    if "role" in changed_fields:
        _require_other_system_admin(session, user)
    if changed_fields:
        keeps_extensions = "role" not in changed_fields and "tenant" not in changed_fields
        owner_change = _build_owner_change(user, account.username if keeps_extensions else "")
        _apply_account(session, user, account, tenant)
        _commit_with_audit(session, actor, user, "changed", ", ".join(changed_fields), owner_change)


def delete_user(session: Session, actor: Actor, user: UserRow) -> None:
    _authorize_roles(actor, user.role)
    _require_other_system_admin(session, user)
    owner_change = _build_owner_change(user, "")
    session.delete(user)
    _commit_with_audit(session, actor, user, "deleted", owner_change=owner_change)


def reset_password(session: Session, actor: Actor, user: UserRow) -> str:
    """End the user's sessions, and return a password that they must change when they sign in."""
    _authorize_roles(actor, user.role)
    password = generate_password()
    user.password_hash = _hasher.hash(password)
    user.must_change_password = True
    _commit_with_audit(session, actor, user, "reset the password of")
    return password


def change_password(session: Session, user: UserRow, password: str) -> None:
    if len(password) < MIN_PASSWORD_CHARS:
        raise InvalidInputError(
            ValidationIssue(("password",), f"Use at least {MIN_PASSWORD_CHARS} characters.")
        )
    if verify_password(user, password):
        raise InvalidInputError(
            ValidationIssue(("password",), "Choose a password that differs from the current one.")
        )
    user.password_hash = _hasher.hash(password)
    user.must_change_password = False
    _commit_with_audit(session, get_user_actor(user), user, "changed the password of")


def list_users(session: Session, tenant: TenantRow | None) -> list[UserRow]:
    """List the users of `tenant`, or all users if it is None."""
    return list(session.scalars(select_users(tenant)))


def select_users(tenant: TenantRow | None) -> Select[UserRow]:
    query = select(UserRow).outerjoin(TenantRow).options(contains_eager(UserRow.tenant))
    return (query.where(UserRow.tenant_id == tenant.id) if tenant else query).order_by(UserRow.username)


def get_user(session: Session, tenant: TenantRow | None, user_id: int) -> UserRow:
    """Return the user, or raise `NotFoundError` if they do not exist or are outside `tenant`."""
    user = session.get(UserRow, user_id)
    if user is None or (tenant and user.tenant_id != tenant.id):
        raise NotFoundError
    return user


def authenticate_user(session: Session, username: str, password: str) -> UserRow | None:
    """Return the user with these credentials, or audit the failure and return None."""
    user = session.scalar(select(UserRow).filter_by(username=username))
    if verify_password(user, password):
        return user
    record_sign_in_failure(session, user, "wrong password" if user else "no such user name")
    return None


def record_session_event(session: Session, user: UserRow, action: str, detail: str = "") -> None:
    """Audit a sign-in or sign-out, and commit."""
    subject = f"user {user.username}"
    row = record_audit_entry(
        session, get_user_actor(user), user.tenant_id, action, subject, detail, kind="sign_in"
    )
    if user.totp_secret:  # The TOTP code is consumed in this transaction, so the commit must succeed.
        session.commit()
    else:
        commit_or_log(session, row)


def verify_password(user: UserRow | None, password: str) -> bool:
    """Check `password`. A missing `user` takes as long, so that timing does not reveal which users exist."""
    if user and user.must_change_password:  # A generated password has no whitespace, and was probably pasted.
        password = input_normalization.strip_invisible(password)
    try:
        return _hasher.verify(user.password_hash if user else _get_dummy_hash(), password)
    except VerificationError:
        return False


def get_user_actor(user: UserRow) -> Actor:
    return Actor(user.username, is_system_admin=user.role is Role.SYSTEM_ADMIN)


@cache
def _get_dummy_hash() -> str:
    return _hasher.hash(secrets.token_bytes())


def generate_password() -> str:
    """Generate a password with about 99 bits of entropy that is easy to dictate and type."""
    return "-".join("".join(secrets.choice(_PASSWORD_ALPHABET) for _ in range(5)) for _ in range(4))


def _authorize_roles(actor: Actor, *roles: Role) -> None:
    if Role.SYSTEM_ADMIN in roles and not actor.is_system_admin:
        raise PermissionDeniedError("Only a system admin can manage system admins.")


def _validate_tenant(account: UserAccount, tenant: TenantRow | None) -> None:
    if account.role is Role.SYSTEM_ADMIN and tenant:
        raise InvalidInputError(ValidationIssue(("tenant",), "A system admin belongs to no tenant."))
    if account.role is not Role.SYSTEM_ADMIN and not tenant:
        raise InvalidInputError(ValidationIssue(("tenant",), "Choose the tenant that this user belongs to."))


def _apply_account(session: Session, user: UserRow, account: UserAccount, tenant: TenantRow | None) -> None:
    user.tenant_id = tenant.id if tenant else None
    user.username = account.username
    user.name = account.name
    user.role = account.role
    session.add(user)


def _require_other_system_admin(session: Session, user: UserRow) -> None:
    # A no-op UPDATE locks the rows, so that two admins cannot remove each other concurrently.
    admins = sql.update(UserRow).filter_by(role=Role.SYSTEM_ADMIN).values(role=Role.SYSTEM_ADMIN)
    if set(session.scalars(admins.returning(UserRow.id))) == {user.id}:
        session.rollback()
        raise InvalidInputError(ValidationIssue((), "This is the last system admin. Add another one first."))


def _build_owner_change(user: UserRow, new_username: str) -> _OwnerChange | None:
    if user.tenant and user.role is Role.END_USER and new_username != user.username:
        return _OwnerChange(user.tenant, user.username, new_username)
    return None


def _commit_with_audit(
    session: Session,
    actor: Actor,
    user: UserRow,
    action: str,
    detail: str = "",
    owner_change: _OwnerChange | None = None,
) -> None:
    entry = record_audit_entry(session, actor, user.tenant_id, action, f"user {user.username}", detail)
    try:
        # In the same transaction, or a later user with the old name could inherit the extensions.
        if owner_change:
            session.flush()
            with edit_tenant_config(TenantScope(session, owner_change.tenant), actor) as transaction:
                transaction.audit_entries.append(entry)
                _replace_extension_owner(transaction, owner_change)
        else:
            session.commit()
    except IntegrityError:
        session.rollback()
        raise InvalidInputError(
            ValidationIssue(("username",), "Someone has this user name already.")
        ) from None


def _replace_extension_owner(transaction: ConfigTransaction, owner_change: _OwnerChange) -> None:
    for row in transaction.tenant_scope.list_resources(Extension):
        if row.document["owner"] == owner_change.old_username:
            row.document = row.document | {"owner": owner_change.new_username}
            transaction.record_action("changed", f"{Extension.noun} {row.key}", "owner")
