"""The user's own account page, the only one that opens until a one-time password is changed."""

import flask
from flask import flash, redirect, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from hub.schema.base import ConfigModel, InvalidInputError, ValidationIssue
from hub.services.accounts import users
from hub.services.accounts.users import Password
from webapp.auth import sessions
from webapp.auth.permissions import ALL_ROLES, ProtectedBlueprint, get_current_user
from webapp.core.database import session
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("account", personal=ALL_ROLES)


class PasswordChange(ConfigModel):
    current: Password = Field("", title="Current password")
    password: Password = Field(
        title="New password", description=f"At least {users.MIN_PASSWORD_CHARS} characters."
    )
    again: Password = Field(title="New password again")


@blueprint.get("/")
def redirect_to_home() -> ResponseReturnValue:
    tenant = get_current_user().tenant
    return redirect(url_for("home.show_home", tenant=tenant.slug if tenant else None))


@blueprint.route("/account", methods=["GET", "POST"])
def edit_account() -> ResponseReturnValue:
    form = ModelForm(PasswordChange)
    user = get_current_user()
    if form.is_submitted:
        with form.catch_validation_errors():
            passwords = form.parse()
            if not (user.must_change_password or users.verify_password(user, passwords.current)):
                raise InvalidInputError(ValidationIssue(("current",), "This is not your current password."))
            if passwords.again != passwords.password:
                raise InvalidInputError(ValidationIssue(("again",), "The two passwords differ."))
            users.change_password(session, user, passwords.password)
            sessions.start_session(user)
            flash("Your password is changed, and your other sessions have ended.")
            return redirect(sessions.get_next_url())
    return form.render("first_password.html" if user.must_change_password else "account.html")


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    flask.session.clear()
    users.record_session_event(session, get_current_user(), "signed out as")
    return redirect(url_for("sign_in.sign_in"))
