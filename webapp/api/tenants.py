"""Tenants and their settings."""

from flask import url_for
from pydantic import Field
from sqlalchemy import select

from hub.config.speech_features import SPEECH_FEATURE_FIELDS
from hub.config.tenant import TenantProfile
from hub.db.tables import TenantRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import ConfigModel, InvalidInputError, Name, Slug, ValidationIssue
from hub.services.tenant_config import speech_settings
from hub.services.tenant_config.transaction import create_tenant, edit_tenant_config
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, set_location_header
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.core.database import session

blueprint = ApiBlueprint("tenants", "Tenants", tenant=False, system=True)
settings_blueprint = ApiBlueprint("settings", "Settings")


class SettingsPatchRequest(TenantProfile):
    tenant: Slug = Field(default_factory=str, description="It cannot change.")
    name: Name = Field(default_factory=str)


def resolve_tenant_field(slug: str) -> TenantScope:
    """Return the tenant that a body's `tenant` field names, or raise a validation error for it."""
    try:
        return TenantScope.from_slug(session, slug)
    except NotFoundError as error:
        raise InvalidInputError(ValidationIssue(("tenant",), str(error))) from None


@blueprint.get("/tenants", operation_id="tenants_index")
def list_tenants(query: PaginationQuery) -> PageResponse[TenantProfile]:
    """List the tenants."""
    return paginate_by_id(query, select(TenantRow), TenantRow.id, lambda row: row.profile)


@blueprint.post("/tenants", operation_id="tenants_create", status=201)
def add_tenant(body: TenantProfile) -> TenantProfile:
    """Add a tenant."""
    with create_tenant(session, get_actor(), body):
        set_location_header(url_for("api.settings.get_settings", tenant=body.tenant))
    return body


@settings_blueprint.get("/settings", operation_id="settings_show")
def get_settings() -> TenantProfile:
    """Read the tenant's settings."""
    return get_tenant_scope().tenant.profile


@settings_blueprint.patch("/settings", operation_id="settings_edit", errors=[403])
def update_settings(body: SettingsPatchRequest) -> TenantProfile:
    """Change the tenant's settings.

    One that is left out stays as it is, and a group that is sent is replaced whole. Changing limits or
    prices takes a system token.
    """
    fields = body.model_dump(mode="json", include=body.model_fields_set)
    with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
        transaction.save_profile(TenantProfile.parse(get_tenant_scope().tenant.document | fields))
    return get_settings()


def _register_feature_routes(feature: str) -> None:
    field = TenantProfile.model_fields[feature]
    model = field.annotation
    docstring_values = {"group": field.title}

    @settings_blueprint.get(
        f"/{feature}",
        endpoint=f"get_{feature}",
        operation_id=f"settings_{feature}",
        type_overrides={"return": model},
        docstring_values=docstring_values,
    )
    def get_feature_settings() -> ConfigModel:
        """Read the settings of {group}."""
        settings: ConfigModel = getattr(get_tenant_scope().tenant.profile, feature)
        return settings

    @settings_blueprint.put(
        f"/{feature}",
        endpoint=f"replace_{feature}",
        operation_id=f"settings_replace_{feature}",
        type_overrides={"body": model, "return": model},
        docstring_values=docstring_values,
    )
    def replace_feature_settings(body: ConfigModel) -> ConfigModel:
        """Replace the settings of {group}."""
        speech_settings.save_speech_settings(get_tenant_scope(), get_actor(), feature, body)
        return get_feature_settings()


for _feature in SPEECH_FEATURE_FIELDS:
    _register_feature_routes(_feature)
