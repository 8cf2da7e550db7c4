"""System → API tokens: a tenant's, or at system level the system tokens."""

from flask import flash, redirect, url_for
from flask.typing import ResponseReturnValue

from hub.services.accounts import api_tokens
from webapp.auth.permissions import (
    ADMIN_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_actor,
    get_current_tenant,
)
from webapp.core.database import session
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("tokens", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)


@blueprint.route("/tokens", methods=["GET", "POST"])
def manage_tokens() -> ResponseReturnValue:
    form = ModelForm(api_tokens.TokenSettings)
    token = None
    if form.is_submitted:
        with form.catch_validation_errors():
            _, token = api_tokens.issue_api_token(session, get_actor(), get_current_tenant(), form.parse())
            form.set_value("name", "")
    rows = session.scalars(api_tokens.select_api_tokens(get_current_tenant())).all()
    return form.render(
        "tokens.html",
        rows=rows,
        token=token,
        is_system_level=not get_current_tenant(),
        ACCESS_LABELS=api_tokens.ACCESS_LABELS,
    )


@blueprint.post("/tokens/<id:id>/revoke")
def revoke_token(id: int) -> ResponseReturnValue:
    api_tokens.revoke_api_token(session, get_actor(), get_current_tenant(), id)
    flash(f"Token {id} is revoked.")
    return redirect(url_for(".manage_tokens"))
