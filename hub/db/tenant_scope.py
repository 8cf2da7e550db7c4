"""Tenant isolation. Every query for a tenant's rows goes through `TenantScope`."""

from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from hub.config.agent.agent import Agent
from hub.db.tables import ResourceRow, TenantOwnedRow, TenantRow
from hub.schema.base import Resource


class NotFoundError(LookupError):
    """The row does not exist or belongs to another tenant. The two cases are deliberately identical."""


@dataclass(frozen=True)
class TenantScope:
    """A database session whose queries are restricted to `tenant`."""

    session: Session
    tenant: TenantRow

    @classmethod
    def from_slug(cls, session: Session, slug: str) -> TenantScope:
        tenant = session.scalar(select(TenantRow).filter_by(slug=slug))
        if tenant is None:
            raise NotFoundError(f"There is no tenant named {slug}.")
        return cls(session, tenant)

    def select[R: TenantOwnedRow](self, table: type[R]) -> Select[R]:
        return select(table).where(table.tenant_id == self.tenant.id)

    def find_row[R: TenantOwnedRow](self, table: type[R], **columns: object) -> R | None:
        return self.session.scalar(self.select(table).filter_by(**columns))

    def get_row[R: TenantOwnedRow](self, table: type[R], **columns: object) -> R:
        """Return the tenant's row that has these `columns` values, or raise `NotFoundError`."""
        if (row := self.find_row(table, **columns)) is None:
            raise NotFoundError
        return row

    def list_resources(self, resource_class: type[Resource] | None = None) -> list[ResourceRow]:
        """List the resources of `resource_class`, or all, by key. Unpublished agents are excluded."""
        query = self.select(ResourceRow).where(ResourceRow.version > 0).order_by(ResourceRow.key)
        return list(
            self.session.scalars(query.filter_by(kind=resource_class.kind) if resource_class else query)
        )

    def list_agents(self) -> list[ResourceRow]:
        """List the agents by slug, including unpublished ones."""
        query = self.select(ResourceRow).filter_by(kind=Agent.kind).order_by(ResourceRow.key)
        return list(self.session.scalars(query))
