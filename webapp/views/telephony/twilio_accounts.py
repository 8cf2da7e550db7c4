"""The editor of Twilio accounts. They are listed under Telephony → Connect → Twilio."""

from flask import redirect, url_for
from flask.typing import ResponseReturnValue

from hub.config.telephony.twilio import TwilioAccount
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint
from webapp.views import crud

blueprint = ProtectedBlueprint("twilio_accounts", tenant=ADMIN_ROLES)


def _redirect_to_setup() -> ResponseReturnValue:
    return redirect(url_for("connect.show_setup", system="twilio"))


crud.register_crud_views(blueprint, TwilioAccount, "/twilio-accounts", list_view=_redirect_to_setup)
