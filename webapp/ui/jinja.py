"""Jinja globals and filters."""

import json
from datetime import datetime
from functools import cache
from hashlib import sha256
from typing import Any
from zoneinfo import ZoneInfo

from flask import Flask, url_for
from jinja2 import StrictUndefined
from sqlalchemy import select

from hub.config.telephony.destination import DESTINATION_TYPES
from hub.core.paths import get_package_data_path
from hub.db.tables import TenantRow
from hub.providers.registry import VENDORS
from webapp.auth import permissions
from webapp.core.database import session
from webapp.ui.navigation import build_menu


def init_app(app: Flask) -> None:
    # Flask ignores `jinja_options` once a blueprint has accessed the environment, so set these directly.
    app.jinja_env.undefined = StrictUndefined
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(
        permissions=permissions,
        build_menu=build_menu,
        asset_url=get_asset_url,
        get_tenant_names=get_tenant_names,
        get_time_zone=get_time_zone,
        DESTINATION_TYPES=DESTINATION_TYPES,
        VENDORS=VENDORS,
    )
    app.jinja_env.filters.update(
        local_time=format_local_time,
        duration=format_duration,
        pretty_json=format_json,
        humanize=humanize_name,
    )


def get_asset_url(name: str) -> str:
    """Return the URL of a static file, with a content hash so that browsers can cache it."""
    return url_for("static", filename=name, v=_hash_asset(name))


@cache
def _hash_asset(name: str) -> str:
    return sha256((get_package_data_path("static") / name).read_bytes()).hexdigest()[:8]


def get_tenant_names(limit: int | None = None) -> dict[str, str]:
    """Return the names of up to `limit` tenants by slug, for a system admin's pickers."""
    query = select(TenantRow.slug, TenantRow.document["name"].as_string())
    return dict(session.execute(query.order_by(TenantRow.slug).limit(limit)).all())


def get_time_zone() -> ZoneInfo:
    """Return the time zone of the request's tenant, or UTC at system level."""
    tenant = permissions.get_current_tenant()
    return ZoneInfo(tenant.profile.timezone if tenant else "UTC")


def format_local_time(timestamp: datetime) -> str:
    return timestamp.astimezone(get_time_zone()).strftime("%Y-%m-%d %H:%M:%S")


def format_duration(seconds: float) -> str:
    """Format `seconds` as minutes and seconds, such as "3:07"."""
    minutes, remaining_seconds = divmod(max(0, int(seconds)), 60)
    return f"{minutes}:{remaining_seconds:02}"


def format_json(value: Any) -> str:
    """Format `value` as indented JSON. A string that is not JSON is returned unchanged."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
        return json.dumps(parsed, indent=2, ensure_ascii=False)
    except ValueError, RecursionError:
        return str(value)


def humanize_name(name: str) -> str:
    """Convert an identifier such as `tenant_admin` to "Tenant admin"."""
    spaced = name.replace("_", " ")
    return spaced[:1].upper() + spaced[1:]
