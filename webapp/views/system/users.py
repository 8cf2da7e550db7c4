"""System → Users."""

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from hub.db.tables import TenantRow, UserRow
from hub.services.accounts import two_factor, users
from hub.services.accounts.users import UserAccount
from webapp.auth.permissions import (
    ADMIN_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_actor,
    get_current_tenant,
    get_current_user,
    get_tenant_scope,
    is_tenant_request,
)
from webapp.core import validation_errors
from webapp.core.database import session
from webapp.forms.form import ModelForm
from webapp.ui import pagination
from webapp.views.crud import get_selected_tenant

blueprint = ProtectedBlueprint("users", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)


@blueprint.get("/users")
def list_users() -> str:
    page = pagination.paginate_query(users.select_users(get_current_tenant()), UserRow.username, UserRow.name)
    return render_template("users/index.html", page=page)


@blueprint.route("/users/new", methods=["GET", "POST"])
def create_user() -> ResponseReturnValue:
    form = ModelForm(UserAccount)
    if form.is_submitted:
        with form.catch_validation_errors():
            account = form.parse()
            password = users.create_user(session, get_actor(), account, _get_target_tenant())
            return render_template("users/password.html", username=account.username, password=password)
    return form.render("users/edit.html", row=None)


@blueprint.route("/users/<id:id>", methods=["GET", "POST"])
def edit_user(id: int) -> ResponseReturnValue:
    row = _get_user_row(id)
    form = ModelForm(UserAccount, {name: getattr(row, name) for name in UserAccount.model_fields})
    if form.is_submitted:
        with form.catch_validation_errors():
            users.update_user(session, get_actor(), row, form.parse(), _get_target_tenant())
            flash(f"The user {row.username} is saved.")
            return redirect(
                url_for("account.redirect_to_home" if row is get_current_user() else ".list_users")
            )
    return form.render("users/edit.html", row=row)


@blueprint.post("/users/<id:id>/reset")
def reset_password(id: int) -> ResponseReturnValue:
    row = _get_user_row(id)
    # Resetting one's own password would let anyone at an open session bypass the current password.
    if row is get_current_user():
        return redirect(url_for("account.edit_account"))
    password = users.reset_password(session, get_actor(), row)
    return render_template("users/password.html", username=row.username, password=password)


@blueprint.post("/users/<id:id>/reset-two-factor")
def reset_two_factor(id: int) -> ResponseReturnValue:
    row = _get_user_row(id)
    two_factor.reset_two_factor(session, get_actor(), row)
    flash(f"The user {row.username} can now sign in with their password alone.")
    return redirect(url_for(".list_users"))


@blueprint.post("/users/<id:id>/delete")
def delete_user(id: int) -> ResponseReturnValue:
    row = _get_user_row(id)
    username = row.username
    with validation_errors.flash_validation_error():
        users.delete_user(session, get_actor(), row)
        flash(f"The user {username} is deleted.")
    return redirect(url_for(".list_users"))


def _get_user_row(id: int) -> UserRow:
    return users.get_user(session, get_current_tenant(), id)


def _get_target_tenant() -> TenantRow | None:
    tenant_scope = get_tenant_scope() if is_tenant_request() else get_selected_tenant()
    return tenant_scope.tenant if tenant_scope else None
