"""Lookups of rows and audit entries for assertions, and a helper that writes a lease."""

import time

from sqlalchemy import select

from hub.cluster import leases
from hub.db.tables import AuditRow, UserRow


def find_user_row(session, username):
    return session.scalar(select(UserRow).filter_by(username=username))


def find_resource_row(tenant_scope, key):
    tenant_scope.session.expire_all()
    return next((row for row in tenant_scope.list_resources() if row.key == key), None)


def get_last_audit_entry(session, kind="change"):
    row = session.scalar(select(AuditRow).filter_by(kind=kind).order_by(AuditRow.id.desc()))
    return f"{row.actor} {row.action} {row.subject} {row.detail}".strip()


def write_lease(key, value):
    leases.write_leases([(key, "member", leases.Lease(value.model_dump_json(), time.time() + 60))])
