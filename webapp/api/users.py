"""Users: a tenant's, or all of them at system level."""

from flask import abort, url_for
from pydantic import Field
from sqlalchemy import select

from hub.db.tables import Role, TenantRow, UserRow
from hub.schema.base import InvalidInputError, Slug, ValidationIssue
from hub.services.accounts import two_factor, users
from webapp.api import tenants
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, ResponseModel, set_location_header
from webapp.auth.permissions import get_actor, get_current_tenant
from webapp.core.database import session

blueprint = ApiBlueprint("users", "Users", system=True)


class UserRequest(users.UserAccount):
    id: int | None = Field(None, description="Ignored, so that a user can be sent back.")
    tenant: Slug | None = Field(None, description="Needed at system level, except for a system admin.")

    @property
    def account(self) -> users.UserAccount:
        return users.UserAccount.parse(self.model_dump(exclude={"id", "tenant"}))


class UserResponse(ResponseModel):
    id: int
    name: str
    username: str
    role: Role
    tenant: str | None


class UserWithPasswordResponse(UserResponse):
    password: str = Field(description="Shown once. They must change it when they sign in.")


@blueprint.get("/users", operation_id="users_index")
def list_users(query: PaginationQuery) -> PageResponse[UserResponse]:
    """List the users."""
    return paginate_by_id(query, users.select_users(get_current_tenant()), UserRow.id, _serialize_user)


@blueprint.post("/users", operation_id="users_create", status=201, errors=[403])
def create_user(body: UserRequest) -> UserWithPasswordResponse:
    """Add a user."""
    password = users.create_user(session, get_actor(), body.account, _resolve_tenant(body))
    row = session.scalars(select(UserRow).filter_by(username=body.username)).one()
    set_location_header(url_for(".get_user", id=row.id))
    return UserWithPasswordResponse(**dict(_serialize_user(row)), password=password)


@blueprint.get("/users/<id:id>", operation_id="users_show")
def get_user(id: int) -> UserResponse:
    """Read a user."""
    return _serialize_user(_get_user_row(id))


@blueprint.put("/users/<id:id>", operation_id="users_replace", errors=[403])
def replace_user(id: int, body: UserRequest) -> UserResponse:
    """Replace a user's name, role and tenant."""
    users.update_user(session, get_actor(), _get_user_row(id), body.account, _resolve_tenant(body))
    return get_user(id)


@blueprint.post("/users/<id:id>/reset", operation_id="users_reset")
def reset_password(id: int) -> UserWithPasswordResponse:
    """Reset a user's password, and end their sessions."""
    password = users.reset_password(session, get_actor(), _get_user_row(id))
    return UserWithPasswordResponse(**dict(get_user(id)), password=password)


@blueprint.post("/users/<id:id>/reset-two-factor", operation_id="users_reset_two_factor", errors=[403])
def reset_two_factor(id: int) -> None:
    """Turn off a user's two-factor sign-in, and end their sessions.

    A tenant admin's takes a system token, and a system admin's the command line.
    """
    two_factor.reset_two_factor(session, get_actor(), _get_user_row(id))


@blueprint.delete("/users/<id:id>", operation_id="users_delete", errors=[409])
def delete_user(id: int) -> None:
    """Delete a user, unless they are the last system admin."""
    try:
        users.delete_user(session, get_actor(), _get_user_row(id))
    except InvalidInputError as error:
        abort(409, str(error))


def _get_user_row(id: int) -> UserRow:
    return users.get_user(session, get_current_tenant(), id)


def _resolve_tenant(body: UserRequest) -> TenantRow | None:
    if not (current_tenant := get_current_tenant()):
        return tenants.resolve_tenant_field(body.tenant).tenant if body.tenant else None
    if body.tenant not in (None, current_tenant.slug):
        raise InvalidInputError(
            ValidationIssue(("tenant",), "A user moves to another tenant at system level.")
        )
    return current_tenant


def _serialize_user(row: UserRow) -> UserResponse:
    tenant = row.tenant.slug if row.tenant else None
    return UserResponse(id=row.id, name=row.name, username=row.username, role=row.role, tenant=tenant)
