"""Sign-in: a password, then a TOTP or recovery code for users with two-factor authentication."""

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from hub.db.tables import UserRow
from hub.schema.base import ConfigModel, InvalidInputError, SingleLineStr, ValidationIssue
from hub.services.accounts import two_factor, users
from hub.services.accounts.users import Password, Username
from hub.services.audit import log as audit_log
from webapp.auth import sessions
from webapp.core.database import session
from webapp.forms.form import ModelForm

blueprint = Blueprint("sign_in", __name__)


class LoginForm(ConfigModel):
    username: Username = Field(title="User name")
    password: Password = Field(min_length=1, title="Password")


class TotpCodeForm(ConfigModel):
    code: SingleLineStr = Field(
        min_length=1, title="Code", description="From your authenticator app, or one of your recovery codes."
    )


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    form = ModelForm(LoginForm)
    if form.is_submitted:
        with form.catch_validation_errors():
            credentials = form.parse()
            user = users.authenticate_user(session, credentials.username, credentials.password)
            if user is None:
                raise InvalidInputError(ValidationIssue((), "The user name or password is wrong."))
            if not user.totp_secret:
                return _complete_login(user, "password")
            sessions.start_pending_login(user)
            return redirect(url_for(".verify_code", next=request.args.get("next")))
    return form.render("sign_in.html")


@blueprint.route("/sign-in/code", methods=["GET", "POST"])
def verify_code() -> ResponseReturnValue:
    if not (user := sessions.get_pending_user()):
        return redirect(url_for(".sign_in", next=request.args.get("next")))
    form = ModelForm(TotpCodeForm)
    if form.is_submitted:
        with form.catch_validation_errors():
            used_recovery_code = two_factor.verify_code(session, user, form.parse().code)
            response = _complete_login(
                user, "password and recovery code" if used_recovery_code else "password and code"
            )
            if used_recovery_code:
                remaining_count = two_factor.count_recovery_codes(session, user)
                flash(f"That recovery code is used up. You have {remaining_count} left.", "warning")
            return response
        audit_log.record_sign_in_failure(session, user, "right password, refused code")
    return form.render("two_factor/code.html")


def _complete_login(user: UserRow, method: str) -> ResponseReturnValue:
    users.record_session_event(session, user, "signed in as", method)
    sessions.start_session(user)
    return redirect(sessions.get_next_url())
