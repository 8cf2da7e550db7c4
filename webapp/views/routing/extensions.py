"""Routing → Extensions."""

import re
from contextlib import suppress
from itertools import count

from flask import render_template, request
from flask.typing import ResponseReturnValue
from redis import RedisError

from hub.cluster import leases
from hub.config.telephony.extensions import Extension, build_sip_username
from hub.core.settings import get_settings
from hub.db.tables import ResourceRow, Role
from hub.schema.base import JsonObject, ValidationIssue, strip_number_formatting
from hub.services.accounts.users import generate_password, list_users
from hub.services.tenant_config.publisher import build_snapshot
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope
from webapp.core.database import session
from webapp.forms.form import ModelForm
from webapp.views import crud
from webapp.views.telephony.public_addresses import get_sip_address

blueprint = ProtectedBlueprint("extensions", tenant=ADMIN_ROLES)

FIRST_NUMBER = 201
LOCATION_LABELS = {"phone": "A phone registered here", "trunk": "A number behind a trunk"}


def _render_list() -> str:
    rows = sorted(crud.list_rows(Extension), key=lambda row: (len(row.key), row.key))
    return render_template("extensions/index.html", rows=rows, phones=_get_registered_phones(rows))


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    form = crud.build_form(Extension, row, None if row else _build_defaults())
    location = _resolve_location(form)
    lacks_password = form.target == "_place" and not (row and row.document["password"])
    if location == "phone" and (form.action == "fill" or lacks_password):
        form.set_value("password", generate_password())
    form.controlling_fields.add("voicemail.enabled")
    if not form.get_value("voicemail.enabled"):
        for name in ("greeting", "max_seconds", "transcribe", "email"):
            form.hide_field(f"voicemail.{name}")
    users = list_users(session, get_tenant_scope().tenant)
    return crud.handle_form(
        form,
        row,
        "extensions/edit.html",
        location=location,
        location_labels=LOCATION_LABELS,
        owners={
            user.username: f"{user.name} ({user.username})" for user in users if user.role is Role.END_USER
        },
        phones=_get_registered_phones([row] if row else []),
        server=get_sip_address(),
        tls_address=get_settings().sip_tls_bind,
        sip_user=build_sip_username(
            get_tenant_scope().tenant.slug, strip_number_formatting(form.get_value("number") or "") or "…"
        ),
    )


crud.register_crud_views(blueprint, Extension, "/extensions", list_view=_render_list, edit_view=_handle_edit)


def _build_defaults() -> JsonObject:
    """Suggest the next free extension number and a random password."""
    config = build_snapshot(get_tenant_scope())
    numbers = (extension.number for extension in config.extensions)
    max_number = max((int(number) for number in numbers if re.fullmatch(r"[0-9]{1,6}", number)), default=0)
    candidates = map(str, count(max_number + 1 if max_number else FIRST_NUMBER))
    free_number = next(candidate for candidate in candidates if candidate not in config.number_plan)
    return {"number": free_number, "password": generate_password()}


def _resolve_location(form: ModelForm[Extension]) -> str:
    is_behind_trunk = request.form.get("_place", "trunk" if form.get_value("trunk") else "") == "trunk"
    for name in ("password", "srtp") if is_behind_trunk else ("trunk", "dial"):
        form.hide_field(name)
    if is_behind_trunk and form.is_submitted and not form.get_value("trunk"):
        form.issues.append(ValidationIssue(("trunk",), "Choose the trunk that reaches this number."))
    return "trunk" if is_behind_trunk else "phone"


def _get_registered_phones(rows: list[ResourceRow]) -> dict[str, list[leases.PhoneBinding]] | None:
    """Return the phone bindings by extension number, or None while Redis is down."""
    with suppress(RedisError):
        return leases.get_phone_bindings(
            get_tenant_scope().tenant.slug, [Extension.parse(row.document) for row in rows]
        )
    return None
