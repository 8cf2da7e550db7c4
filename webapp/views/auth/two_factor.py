"""Your account → Two-factor sign-in."""

import flask
import segno
from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from hub.core.crypto import decrypt_secret, encrypt_secret
from hub.db.tables import UserRow
from hub.schema.base import InvalidInputError, SingleLineStr, ValidationIssue
from hub.services.accounts import two_factor, users
from hub.services.accounts.users import Password
from webapp.auth import sessions
from webapp.auth.permissions import ALL_ROLES, ProtectedBlueprint, get_actor, get_current_user
from webapp.core.database import session
from webapp.forms.form import ModelForm
from webapp.views.auth.login import TotpCodeForm

blueprint = ProtectedBlueprint("two_factor", personal=ALL_ROLES)

PENDING_SECRET_KEY = "offered_secret"  # Its value is encrypted, since the session cookie is only signed.


class ReauthenticationForm(TotpCodeForm):
    password: Password = Field(min_length=1, title="Your password")


class TotpEnrollmentForm(ReauthenticationForm):
    current_code: SingleLineStr = Field(
        "", title="Code from your current app", description="Or a recovery code."
    )


@blueprint.route("/account/two-factor", methods=["GET", "POST"])
def edit_two_factor() -> ResponseReturnValue:
    form = ModelForm(ReauthenticationForm)
    user = get_current_user()
    if not user.totp_secret:
        return redirect(url_for(".set_up_two_factor"))
    if form.is_submitted:
        with form.catch_validation_errors():
            credentials = form.parse()
            _check_password(credentials)
            if request.form.get("_then") != "turn-off":
                return _render_recovery_codes(
                    two_factor.renew_recovery_codes(session, user, credentials.code)
                )
            two_factor.disable_two_factor(session, user, credentials.code)
            sessions.start_session(user)
            flash("Two-factor sign-in is off, and your other sessions have ended.")
            return redirect(url_for("account.edit_account"))
    remaining_count = two_factor.count_recovery_codes(session, user)
    return form.render(
        "two_factor/edit.html",
        recovery_code_count=remaining_count,
        is_required=two_factor.is_two_factor_required(user),
    )


@blueprint.route("/account/two-factor/set-up", methods=["GET", "POST"])
def set_up_two_factor() -> ResponseReturnValue:
    form = ModelForm(TotpEnrollmentForm)
    user = get_current_user()
    secret = decrypt_secret(
        flask.session.setdefault(PENDING_SECRET_KEY, encrypt_secret(two_factor.generate_totp_secret()))
    )
    if form.is_submitted:
        with form.catch_validation_errors():
            credentials = form.parse()
            _check_password(credentials)
            codes = two_factor.enable_two_factor(
                session, user, secret, credentials.code, credentials.current_code
            )
            sessions.start_session(user)
            return _render_recovery_codes(codes)
    qr_code = segno.make(two_factor.build_provisioning_uri(user, secret), error="m")
    qr_code_url = qr_code.svg_data_uri(scale=4, light="#fff")
    return form.render(
        "two_factor/set_up.html",
        secret=secret,
        qr_code_url=qr_code_url,
        is_required=two_factor.is_enrollment_pending(user),
    )


@blueprint.app_template_global()
def can_reset_two_factor(row: UserRow) -> bool:
    return bool(row.totp_secret) and two_factor.can_reset_two_factor(get_actor(), row)


def _check_password(credentials: ReauthenticationForm) -> None:
    if not users.verify_password(get_current_user(), credentials.password):
        raise InvalidInputError(ValidationIssue(("password",), "This is not your password."))


def _render_recovery_codes(codes: list[str]) -> str:
    return render_template("two_factor/recovery_codes.html", codes=codes, next_url=sessions.get_next_url())
