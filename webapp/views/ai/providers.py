"""AI Hub → AI Providers."""

from flask import render_template, request
from flask.typing import ResponseReturnValue

from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.db.tables import ResourceRow
from hub.providers.registry import VENDORS
from hub.schema.base import InvalidInputError
from hub.schema.provider_scopes import ProviderCapability
from hub.services import resource_tests
from hub.services.common.errors import PermissionDeniedError
from webapp.auth.permissions import (
    ADMIN_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_actor,
    get_tenant_scope,
    is_tenant_request,
)
from webapp.core.database import session
from webapp.forms.form import ModelForm
from webapp.forms.suggestions import ProviderSuggestions
from webapp.views import crud

blueprint = ProtectedBlueprint("providers", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)


def _render_list() -> str:
    page = crud.paginate_rows(Provider)
    return render_template("providers/index.html", page=page, used_by=crud.find_referrers(page.rows))


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    if row and _is_read_only(row) and request.method != "POST":
        return render_template("providers/assigned.html", row=row, used_by=crud.find_referrers([row])[row.id])
    form = _build_form(row)
    vendor = VENDORS.get(form.values.get("vendor", ""))
    if vendor and form.target == "vendor":
        form.values |= {"scopes": list(vendor.info.scopes), "url": ""}
    return crud.handle_form(
        form,
        row,
        "providers/edit.html",
        vendor=vendor,
        vendors={key: vendor_class.info.label for key, vendor_class in VENDORS.items()},
        scopes={
            capability.value: capability.label
            for capability in ProviderCapability
            if vendor and capability in vendor.info.scopes
        },
    )


crud.register_crud_views(blueprint, Provider, "/providers", list_view=_render_list, edit_view=_handle_edit)


@blueprint.post("/providers/<id:id>/test")
def check_saved_provider(id: int) -> str:
    return _render_credentials_test(Provider.parse(crud.get_row(Provider, id).document))


@blueprint.post("/providers/new/try")
@blueprint.post("/providers/<id:id>/try")
def check_unsaved_provider(id: int | None = None) -> str:
    row = crud.get_optional_row(Provider, id)
    form = _build_form(row)
    try:
        return _render_credentials_test(crud.parse_unsaved_connection(form, row.resource if row else None))
    except InvalidInputError as error:
        return crud.render_test_result(form.format_issue(error.issues[0]))


@blueprint.get("/providers/offer")
def list_suggestions() -> ResponseReturnValue:
    """Render a field's suggestions with the provider's catalog. On 204, the field keeps those it has."""
    if not is_tenant_request():
        return "", 204
    row = get_tenant_scope().find_row(ResourceRow, kind=Provider.kind, key=request.args.get("provider", ""))
    scope = request.args.get("scope", "")
    list_name = request.args.get("part", "")
    if not row or scope not in list(ProviderCapability) or list_name not in ProviderSuggestions.LIST_NAMES:
        return "", 204
    provider = Provider.parse(row.document)
    capability = ProviderCapability(scope)
    catalog = resource_tests.fetch_model_catalog(session, provider, capability)
    language = request.args.get("language", "")
    suggestions = ProviderSuggestions(VENDORS[provider.vendor], capability, language, catalog)
    return render_template("providers/suggestions.html", suggestions=getattr(suggestions, list_name))


def _is_read_only(row: ResourceRow) -> bool:
    return row.assigned and not get_actor().is_system_admin


def _build_form(row: ResourceRow | None) -> ModelForm[Provider]:
    if row and _is_read_only(row):
        raise PermissionDeniedError("Only a system admin can change an assigned provider.")
    form = crud.build_form(Provider, row)
    vendor = VENDORS.get(form.values.get("vendor", ""))
    if vendor and not vendor.info.accepts_url:
        form.values["url"] = ""
    return form


def _render_credentials_test(provider: Provider) -> str:
    try:
        return crud.render_test_result(resource_tests.check_provider(session, provider), succeeded=True)
    except ProviderError as error:
        return crud.render_test_result(str(error))
