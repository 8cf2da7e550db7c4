"""System-level routes that assign providers, trunks and DIDs to tenants."""

from typing import Any

from pydantic import Field

from hub.config.provider import Provider
from hub.config.telephony.trunks import Did, Trunk
from hub.db.tables import ResourceRow
from hub.schema.base import ConfigModel, InvalidInputError, Resource, Slug
from hub.services.tenant_config import assignments, credentials
from webapp.api import resources, tenants
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.api.resources import Redacted
from webapp.auth.permissions import get_actor
from webapp.core.database import session

blueprint = ApiBlueprint("assignments", "Assignments", tenant=False, system=True)


class AssignmentRequest[ResourceT: Resource](ConfigModel):
    tenant: Slug
    item: ResourceT


class AssignmentResponse[ResourceT: Resource](ResponseModel):
    id: int = Field(description="It changes when the item moves to another tenant.")
    tenant: str
    read_only: bool = Field(description="To the tenant's admins, as an assigned provider is.")
    item: Redacted[ResourceT]


def _register_routes(resource_class: type[Resource]) -> None:
    name = resource_class.kind
    docstring_values = {"noun": resource_class.noun, "plural": resources.format_plural(resource_class)}
    response_class: Any = AssignmentResponse[resource_class]  # type: ignore[valid-type]
    type_overrides = {"body": AssignmentRequest[resource_class], "return": response_class}  # type: ignore[valid-type]

    def serialize_row(row: ResourceRow) -> Any:
        read_only = row.assigned or resource_class is Trunk
        return response_class(id=row.id, tenant=row.tenant.slug, read_only=read_only, item=row.resource)

    def save_assignment(body: AssignmentRequest[Resource], row: ResourceRow | None) -> Any:
        tenant_scope = tenants.resolve_tenant_field(body.tenant)
        try:
            credentials.validate_resource_url(body.item, row.resource if row else None)
            with resources.relativize_issues(resource_class, body.item.key):
                assignments.assign_resource(tenant_scope, get_actor(), body.item, row)
        except InvalidInputError as error:
            raise InvalidInputError(
                *(issue.with_prefix("item") if issue.field_path else issue for issue in error.issues)
            ) from None
        return serialize_row(tenant_scope.get_row(ResourceRow, kind=name, key=body.item.key))

    @blueprint.get(
        f"/{name}",
        endpoint=f"list_{name}",
        operation_id=f"assignments_{name}",
        type_overrides={"return": PageResponse[response_class]},
        docstring_values=docstring_values,
    )
    def list_assignments(query: PaginationQuery) -> Any:
        """List every tenant's {plural}."""
        return paginate_by_id(
            query, assignments.select_resources(resource_class), ResourceRow.id, serialize_row
        )

    @blueprint.post(
        f"/{name}",
        endpoint=f"add_{name}",
        operation_id=f"assignments_add_{name}",
        status=201,
        type_overrides=type_overrides,
        docstring_values=docstring_values,
    )
    def create_assignment(body: AssignmentRequest[Resource]) -> Any:
        """Give a new {noun} to a tenant."""
        return save_assignment(body, None)

    @blueprint.put(
        f"/{name}/<id:id>",
        endpoint=f"replace_{name}",
        operation_id=f"assignments_replace_{name}",
        type_overrides=type_overrides,
        docstring_values=docstring_values,
    )
    def replace_assignment(id: int, body: AssignmentRequest[Resource]) -> Any:
        """Replace a {noun}, or move it to another tenant.

        It cannot move while its tenant uses it. Secrets that are left out are kept.
        """
        return save_assignment(body, assignments.get_resource_row(session, resource_class, id))

    @blueprint.delete(
        f"/{name}/<id:id>",
        endpoint=f"delete_{name}",
        operation_id=f"assignments_delete_{name}",
        errors=[409],
        docstring_values=docstring_values,
    )
    def delete_assignment(id: int) -> None:
        """Delete a {noun}, unless it is in use."""
        resources.delete_resource_row(assignments.get_resource_row(session, resource_class, id))


for _resource_class in (Provider, Trunk, Did):
    _register_routes(_resource_class)
