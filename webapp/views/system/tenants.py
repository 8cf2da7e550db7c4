"""System → Tenants."""

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from hub.config.tenant import TenantProfile
from hub.db.tables import TenantRow
from hub.db.tenant_scope import TenantScope
from hub.services.tenant_config.transaction import create_tenant
from webapp.auth.permissions import SYSTEM_ADMIN_ROLES, ProtectedBlueprint, get_actor
from webapp.core.database import session
from webapp.forms.form import ModelForm
from webapp.ui import pagination
from webapp.views.system import tenant_settings

blueprint = ProtectedBlueprint("tenants", system=SYSTEM_ADMIN_ROLES)


@blueprint.get("/tenants")
def list_tenants() -> str:
    return render_template(
        "tenants/index.html", page=pagination.paginate_query(select(TenantRow).order_by(TenantRow.slug))
    )


@blueprint.route("/tenants/new", methods=["GET", "POST"])
def add_tenant() -> ResponseReturnValue:
    form = ModelForm(TenantProfile)
    if form.is_submitted:
        with form.catch_validation_errors():
            profile = form.parse()
            with create_tenant(session, get_actor(), profile):
                pass
            flash(f"The tenant {profile.name} is ready to set up.")
            return redirect(url_for("home.show_home", tenant=profile.tenant))
    return form.render("tenants/edit.html", row=None, time_zones=tenant_settings.list_time_zones())


@blueprint.route("/tenants/<slug>/edit", methods=["GET", "POST"])
def edit_tenant(slug: str) -> ResponseReturnValue:
    return tenant_settings.handle_settings_form(
        TenantScope.from_slug(session, slug), next_url=url_for(".list_tenants")
    )
