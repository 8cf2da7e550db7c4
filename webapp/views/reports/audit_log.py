"""Reports → Audit log."""

from collections.abc import Iterator

from flask import Response, render_template

from hub.db.tables import TenantRow
from hub.services.audit import queries as audit_queries
from hub.services.audit.queries import AuditQuery
from webapp.auth.permissions import ADMIN_ROLES, SYSTEM_ADMIN_ROLES, ProtectedBlueprint, get_current_tenant
from webapp.core import query_string
from webapp.core.database import session
from webapp.exports import csv_response
from webapp.ui.jinja import get_time_zone

blueprint = ProtectedBlueprint("audit", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES)

PAGE_SIZE = 50
KIND_LABELS = {"change": "Changes", "sign_in": "Sign-ins", "access": "Access to calls"}
CSV_COLUMNS = ("time", "tenant", "kind", "actor", "address", "action", "subject", "detail")


@blueprint.get("/audit")
def list_entries() -> str:
    search = query_string.parse_query_string(AuditQuery)
    page = audit_queries.search_audit_log(session, get_current_tenant(), search, PAGE_SIZE)
    return render_template("audit.html", page=page, search=search, kinds=KIND_LABELS)


@blueprint.get("/audit.csv")
def export_entries() -> Response:
    search = query_string.parse_query_string(AuditQuery)
    tenant = get_current_tenant()
    time_zone = get_time_zone()
    tenant_id = tenant.id if tenant else None

    def iter_rows() -> Iterator[list[csv_response.CsvCell]]:
        # The request's session has been closed by the time the response streams.
        reloaded_tenant = session.get_one(TenantRow, tenant_id) if tenant_id else None
        for row, slug in audit_queries.iter_audit_entries(session, reloaded_tenant, search):
            timestamp = row.at.astimezone(time_zone).isoformat(timespec="seconds")
            yield [timestamp, slug, *(getattr(row, name) for name in CSV_COLUMNS[2:])]

    return csv_response.send_csv(f"audit-{tenant.slug if tenant else 'system'}.csv", CSV_COLUMNS, iter_rows())
