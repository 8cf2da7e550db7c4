"""`aihub token`, `aihub password` and `aihub reset-two-factor`."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from cli.common.bootstrap import open_existing_session
from hub.db.tables import UserRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.services.accounts import api_tokens, two_factor, users
from hub.services.audit.log import OPERATOR_ACTOR


def create_api_token(tenant: str | None, name: str, access: str) -> str:
    """Issue and return an API token for `tenant`, or a system token if `tenant` is None."""
    with open_existing_session() as session:
        tenant_row = None if tenant is None else TenantScope.from_slug(session, tenant).tenant
        token_settings = api_tokens.TokenSettings.parse({"name": name, "access": access})
        _, token = api_tokens.issue_api_token(session, OPERATOR_ACTOR, tenant_row, token_settings)
        return token


def reset_user_password(username: str) -> str:
    """Give the user a generated password, and return it."""
    with open_existing_session() as session:
        return users.reset_password(session, OPERATOR_ACTOR, _get_user(session, username))


def reset_user_two_factor(username: str) -> None:
    with open_existing_session() as session:
        two_factor.reset_two_factor(session, OPERATOR_ACTOR, _get_user(session, username))


def _get_user(session: Session, username: str) -> UserRow:
    user = session.scalar(select(UserRow).filter_by(username=username.lower()))
    if user is None:
        raise NotFoundError(f"There is no user named {username}.")
    return user
