"""Index the lists' filters, so that a rare value needs no table scan."""

from alembic import op

revision = "0014"
down_revision = "0013"

INDEXES = {
    "calls": [
        ("tenant_id", "test", "started_at", "id", "caller", "callee"),
        ("tenant_id", "test", "outcome", "started_at", "id"),
        ("tenant_id", "test", "direction", "started_at", "id"),
    ],
    "transcripts": [("tenant_id", "source", "id")],
    "voicemails": [("tenant_id", "heard", "left_at", "id")],
    "tickets": [("tenant_id", name, "id") for name in ("status", "queue", "category", "priority")],
    "webhook_deliveries": [("tenant_id", name, "created_at", "id") for name in ("status", "event")],
    "audit": [("tenant_id", "kind", "at", "id"), ("kind", "at", "id"), ("address", "at", "id")],
}


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":  # its indexes take no endless text
        op.execute(
            "UPDATE calls SET caller = substr(caller, 1, 200), callee = substr(callee, 1, 200) "
            "WHERE octet_length(caller || callee) > 2400"
        )
    for table, indexes in INDEXES.items():
        for columns in indexes:
            op.create_index(op.f("_".join(("ix", table, *columns))), table, list(columns))
