"""Copy the filter columns of calls to `call_extensions`, so that its indexes cover the filters."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

TABLE = "call_extensions"
COPIED = ("direction", "outcome", "caller", "callee")
INDEXES = (("tenant_id", "number", "started_at", "call_id"), ("extension_id", "started_at", "call_id"))


def upgrade() -> None:
    for columns in INDEXES:
        op.drop_index(op.f("_".join(("ix", TABLE, *columns))), TABLE)
    for name in COPIED:
        op.add_column(TABLE, sa.Column(name, sa.String(), nullable=False, server_default=""))
    names = ", ".join(COPIED)
    op.execute(f"UPDATE {TABLE} SET ({names}) = (SELECT {names} FROM calls WHERE id = call_id)")
    for columns in INDEXES:
        op.create_index(f"ix_{TABLE}_by_{columns[-3]}", TABLE, [*columns, *COPIED])
    op.create_index(op.f(f"ix_{TABLE}_call_id_extension_id"), TABLE, ["call_id", "extension_id"], unique=True)
