"""The demo tenant, which gives a new installation an agent to call."""

from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.db.tables import TenantRow
from hub.services import tenant_file

DEMO_TENANT_FILE = Path(__file__).with_name("demo.yaml")


def create_demo_tenant(session: Session) -> None:
    """Create the demo tenant unless it exists, so that an admin's changes are never overwritten."""
    if not session.scalar(select(TenantRow).filter_by(slug="demo")):
        tenant_file.apply_tenant_file(session, DEMO_TENANT_FILE, demo=True)
