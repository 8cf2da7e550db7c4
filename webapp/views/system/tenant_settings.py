"""System → Settings: a tenant's name, time zone, language and policies."""

from functools import cache
from zoneinfo import available_timezones

from flask import flash, redirect, url_for
from flask.typing import ResponseReturnValue

from hub.config.model_deprecations import list_model_shutdowns
from hub.config.tenant import TenantProfile
from hub.db.tenant_scope import TenantScope
from hub.providers.registry import VENDORS
from hub.schema.base import ValidationIssue
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tenant_config.transaction import edit_tenant_config
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("profile", tenant=ADMIN_ROLES)


@blueprint.route("/settings", methods=["GET", "POST"])
def edit_settings() -> ResponseReturnValue:
    return handle_settings_form(get_tenant_scope(), next_url=url_for(".edit_settings"))


def handle_settings_form(tenant_scope: TenantScope, next_url: str) -> ResponseReturnValue:
    form = ModelForm(TenantProfile, tenant_scope.tenant.document)
    if form.is_submitted:
        with form.catch_validation_errors():
            with edit_tenant_config(tenant_scope, get_actor()) as transaction:
                transaction.save_profile(form.parse())
            flash(f"The tenant {tenant_scope.tenant.slug} is saved.")
            return redirect(next_url)
    config = build_snapshot(tenant_scope)
    form.warnings = [
        ValidationIssue(shutdown.field_path, shutdown.message)
        for shutdown in list_model_shutdowns(config)
        if shutdown.field_path[0] == "embeddings"
    ]
    embedding_providers = [
        provider.name for provider in config.providers if VENDORS[provider.vendor].supports_embeddings()
    ]
    return form.render(
        "tenants/edit.html",
        row=tenant_scope.tenant,
        time_zones=list_time_zones(),
        embedding_providers=embedding_providers,
    )


@cache
def list_time_zones() -> list[str]:
    return sorted(available_timezones())
