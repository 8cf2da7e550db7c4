"""System admin operations across tenants: listing their resources, and assigning one to a tenant."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, contains_eager

from hub.config.provider import Provider
from hub.config.telephony.destination import Destination
from hub.config.telephony.trunks import Did, Trunk
from hub.core.crypto import WrongKeyError
from hub.core.errors import ProviderError
from hub.db.tables import ResourceRow, TenantRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import InvalidInputError, Resource, ValidationIssue
from hub.services.audit.log import Actor
from hub.services.tenant_config.transaction import edit_tenant_config


def get_resource_row(session: Session, resource_class: type[Resource], row_id: int) -> ResourceRow:
    """Return a resource of any tenant, or raise `NotFoundError`."""
    row = session.scalar(select_resources(resource_class).where(ResourceRow.id == row_id))
    if row is None:
        raise NotFoundError
    return row


def assign_resource(
    tenant_scope: TenantScope, actor: Actor, resource: Resource, row: ResourceRow | None = None
) -> None:
    """Save `resource` in the tenant. A `row` of another tenant is moved, unless that tenant uses it."""
    assigned = isinstance(resource, Provider)
    if row is None or row.tenant_id == tenant_scope.tenant.id:
        with edit_tenant_config(tenant_scope, actor) as transaction:
            transaction.save_resource(resource, row, assigned=assigned)
        return
    # Both edits share one database transaction, which the inner one commits or rolls back.
    with edit_tenant_config(TenantScope(tenant_scope.session, row.tenant), actor) as source:
        resource = _prepare_for_move(resource, row.resource)
        source.delete_resources(row)
        with edit_tenant_config(tenant_scope, actor) as target:
            target.save_resource(resource, assigned=assigned)


def select_resources(resource_class: type[Resource]) -> Select[ResourceRow]:
    return (
        select(ResourceRow)
        .filter_by(kind=resource_class.kind)
        .join(TenantRow)
        .options(contains_eager(ResourceRow.tenant))
    )


def _prepare_for_move(resource: Resource, previous: Resource) -> Resource:
    """Drop references to the old tenant and decrypt the secrets, since the new tenant has none saved."""
    if isinstance(resource, Did):
        return resource.model_copy(update=Destination().to_json_object() | {"rating_extension": ""})
    if isinstance(resource, Trunk) and isinstance(previous, Trunk):
        try:
            return resource.encrypt_secrets(previous).decrypt_secrets()
        except WrongKeyError as error:
            raise InvalidInputError(ValidationIssue(("password",), str(error))) from None
    if isinstance(resource, Provider) and isinstance(previous, Provider):
        try:
            return resource.model_copy(
                update={
                    "credentials": dict(resource.encrypt_secrets(previous).create_client().client.secrets)
                }
            )
        except ProviderError as error:
            raise InvalidInputError(ValidationIssue(("credentials",), str(error))) from None
    return resource
