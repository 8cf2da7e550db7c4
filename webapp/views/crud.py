"""List, edit and delete views for tenant resources, inside a tenant and at system level.

A resource's blueprint is named after its `kind`, and its views are always called `list_resources`,
`edit_resource` and `delete_resource`, so that a link can be built from the kind.
"""

from collections.abc import Callable

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hub.config.connection import ConnectionResource
from hub.config.snapshot import ConfigSnapshot
from hub.config.tenant import RESOURCE_CLASSES
from hub.db.tables import ResourceRow, TenantRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import InvalidInputError, JsonObject, Resource, ValidationIssue
from hub.services.tenant_config import assignments, credentials
from hub.services.tenant_config.publisher import build_snapshot, build_snapshot_documents
from hub.services.tenant_config.transaction import edit_tenant_config
from webapp.auth.permissions import ProtectedBlueprint, get_actor, get_tenant_scope, is_tenant_request
from webapp.core import validation_errors
from webapp.core.database import session
from webapp.forms.form import ModelForm
from webapp.ui import pagination


def register_crud_views(
    blueprint: ProtectedBlueprint,
    resource_class: type[Resource],
    path: str,
    *,
    list_view: Callable[[], ResponseReturnValue] | None = None,
    edit_view: Callable[[ResourceRow | None], ResponseReturnValue] | None = None,
    write_blueprint: ProtectedBlueprint | None = None,
) -> None:
    """Register the list, edit and delete views of `resource_class` under `path`.

    They render `<kind>/index.html` and `<kind>/edit.html`, unless `list_view` or `edit_view` is given.
    `edit_view` gets the row, or None for a new resource. The edit and delete views go on `write_blueprint`
    if they need other roles than the list.
    """
    write_blueprint = write_blueprint or blueprint

    @blueprint.get(path)
    def list_resources() -> ResponseReturnValue:
        return list_view() if list_view else render_list(resource_class)

    @write_blueprint.route(f"{path}/new", methods=["GET", "POST"])
    @write_blueprint.route(f"{path}/<id:id>", methods=["GET", "POST"])
    def edit_resource(id: int | None = None) -> ResponseReturnValue:
        row = get_optional_row(resource_class, id)
        if edit_view:
            return edit_view(row)
        return handle_form(build_form(resource_class, row), row, f"{resource_class.kind}/edit.html")

    @write_blueprint.post(f"{path}/<id:id>/delete")
    def delete_resource(id: int) -> ResponseReturnValue:
        return delete_row(get_row(resource_class, id))


def render_list(resource_class: type[Resource], **context: object) -> str:
    """Render `<kind>/index.html` with the tenant's `rows` and the resources that each is `used_by`."""
    rows = list_rows(resource_class)
    return render_template(
        f"{resource_class.kind}/index.html", rows=rows, used_by=find_referrers(rows), **context
    )


def list_rows(resource_class: type[Resource]) -> list[ResourceRow]:
    return get_tenant_scope().list_resources(resource_class)


def paginate_rows(resource_class: type[Resource]) -> pagination.ListPage[ResourceRow]:
    """Return all of a tenant's rows, or at system level one page of every tenant's."""
    if is_tenant_request():
        return pagination.ListPage(list_rows(resource_class))
    return pagination.paginate_query(
        assignments.select_resources(resource_class).order_by(TenantRow.slug, ResourceRow.key),
        ResourceRow.key,
    )


def get_row(resource_class: type[Resource], id: int) -> ResourceRow:
    """Return the row with `id` in the request's tenant, or at system level in any tenant."""
    if is_tenant_request():
        return get_tenant_scope().get_row(ResourceRow, kind=resource_class.kind, id=id)
    return assignments.get_resource_row(session, resource_class, id)


def get_optional_row(resource_class: type[Resource], id: int | None) -> ResourceRow | None:
    """Return the row with `id`, or None on the page of a new resource, whose URL has no ID."""
    return None if id is None else get_row(resource_class, id)


def find_referrers(rows: list[ResourceRow]) -> dict[int, list[Resource]]:
    """Return the resources that reference each of `rows`, by row ID."""
    documents = build_snapshot_documents(session, list({row.tenant for row in rows}))
    dependents = {
        tenant_id: ConfigSnapshot.parse(document).get_dependents()
        for tenant_id, document in documents.items()
    }
    return {row.id: dependents[row.tenant_id][row.kind, row.key] for row in rows}


def build_form[ResourceT: Resource](
    resource_class: type[ResourceT], row: ResourceRow | None, defaults: JsonObject | None = None
) -> ModelForm[ResourceT]:
    saved = dump_without_secrets(row.resource) if row else defaults
    config = build_snapshot(get_tenant_scope()) if is_tenant_request() else None
    return ModelForm(resource_class, saved, config)


def dump_without_secrets(saved: Resource | None) -> JsonObject | None:
    """Return the form values of `saved`. Stored secrets never reach a form."""
    stripped = saved.strip_secrets() if isinstance(saved, ConnectionResource) else saved
    return stripped.to_json_object() if stripped else None


def get_stored_secret_names(saved: Resource | None) -> set[str]:
    """Return the names of the secrets that `saved` has a value for."""
    if not isinstance(saved, ConnectionResource):
        return set()
    return {name for name, path in saved.get_secret_paths().items() if saved.get_secret_value(path)}


def parse_unsaved_connection[ConnectionT: ConnectionResource](
    form: ModelForm[ConnectionT], saved: Resource | None
) -> ConnectionT:
    """Parse `form` for a connection test, with the secrets of `saved`. It needs no name yet."""
    form.values["name"] = form.values.get("name") or "unnamed"
    return credentials.prepare_for_test(form.parse(), saved)


def render_test_result(message: str, *, succeeded: bool = False) -> str:
    return render_template("test_result.html", succeeded=succeeded, message=message)


def handle_form[ResourceT: Resource](
    form: ModelForm[ResourceT], row: ResourceRow | None, template: str, **context: object
) -> ResponseReturnValue:
    """Save `form` if it was submitted and is valid, and otherwise render `template`."""
    if form.is_submitted and not form.issues:
        with form.catch_validation_errors():
            resource = form.parse()
            credentials.validate_resource_url(resource, row.resource if row else None)
            _save_resource(resource, row)
            flash(f"The {resource.noun} {resource.key} is saved.")
            return _redirect_to_list(resource.kind)
    used_by = find_referrers([row])[row.id] if row else []
    stored_secrets = get_stored_secret_names(row.resource if row else None)
    return form.render(template, row=row, used_by=used_by, stored_secrets=stored_secrets, **context)


def delete_row(row: ResourceRow) -> ResponseReturnValue:
    resource_class = RESOURCE_CLASSES[row.kind]
    key = row.key
    with validation_errors.flash_validation_error():
        with edit_tenant_config(TenantScope(session, row.tenant), get_actor()) as transaction:
            transaction.delete_resources(row)
        flash(f"The {resource_class.noun} {key} is deleted.")
    return _redirect_to_list(resource_class.kind)


def get_selected_tenant() -> TenantScope | None:
    """Return the tenant in the Tenant field of a system-level form, or None."""
    try:
        return TenantScope.from_slug(session, request.form.get("tenant", "").replace("\0", ""))
    except NotFoundError:
        return None


def _save_resource(resource: Resource, row: ResourceRow | None) -> None:
    if is_tenant_request():
        with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
            transaction.save_resource(resource, row)
    elif tenant_scope := get_selected_tenant():
        assignments.assign_resource(tenant_scope, get_actor(), resource, row)
    else:
        raise InvalidInputError(ValidationIssue(("tenant",), "Choose a tenant."))


def _redirect_to_list(kind: str) -> ResponseReturnValue:
    return redirect(url_for(f"{kind}.list_resources"))
