from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text
from sqlalchemy.exc import IntegrityError

from hub.config.telephony.trunks import Did
from hub.config.tenant import TenantProfile
from hub.db.engine import NewerDatabaseError, get_engine, migrate_database, open_session
from hub.db.search_ddl import is_managed_by_alembic
from hub.db.tables import AuditRow, Base, ResourceRow, TenantRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import create_tenant, edit_tenant_config


@pytest.fixture
def migrated_session(any_database, redis):
    migrate_database()
    with open_session() as session:
        for slug in "one", "two":
            with create_tenant(session, OPERATOR_ACTOR, TenantProfile(tenant=slug, name=slug)):
                pass
        yield session


def build_did_row(tenant_id, number):
    return ResourceRow(tenant_id=tenant_id, kind="dids", key=number, document={"number": number})


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # The duplicate DID test covers that index.
def test_the_migrated_schema_matches_the_orm_models(migrated_session):
    context = MigrationContext.configure(
        migrated_session.connection(), opts={"include_name": is_managed_by_alembic}
    )
    assert compare_metadata(context, Base.metadata) == []


def test_migration_is_idempotent(migrated_session):
    migrate_database()
    assert sorted(migrated_session.scalars(select(TenantRow.slug))) == ["one", "two"]


def test_a_database_from_a_newer_version_is_rejected(migrated_session):
    with get_engine().begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(NewerDatabaseError):
        migrate_database()


@pytest.mark.parametrize("row", [(2, "15550100"), (99, "5")], ids=["a DID twice", "no such tenant"])
def test_database_constraints_reject_an_invalid_row(migrated_session, row):
    migrated_session.add(build_did_row(1, "+15550100"))
    migrated_session.commit()
    migrated_session.add(build_did_row(*row))
    with pytest.raises(IntegrityError):
        migrated_session.commit()


def test_a_timestamp_round_trips_across_time_zones(migrated_session):
    timestamp = datetime(2027, 7, 1, 12, 0, 0, 5, tzinfo=ZoneInfo("Asia/Kathmandu"))
    migrated_session.add(AuditRow(at=timestamp, actor="clock", action="", subject=""))
    migrated_session.commit()
    assert migrated_session.scalar(select(AuditRow.at).filter_by(actor="clock")) == timestamp


def test_a_tenant_scope_hides_other_tenants_rows(migrated_session):
    migrated_session.add(build_did_row(1, "5"))
    assert TenantScope.from_slug(migrated_session, "one").get_row(ResourceRow, key="5")
    assert TenantScope.from_slug(migrated_session, "two").list_resources() == []
    with pytest.raises(NotFoundError):
        TenantScope.from_slug(migrated_session, "two").get_row(ResourceRow, key="5")


def test_concurrent_config_transactions_all_take_effect(migrated_session):
    def add_did(number):
        with (
            open_session() as session,
            edit_tenant_config(TenantScope.from_slug(session, "one"), OPERATOR_ACTOR) as transaction,
        ):
            transaction.save_resource(Did(number=str(number)))

    with ThreadPoolExecutor(6) as executor:
        list(executor.map(add_did, range(12)))
    tenant_scope = TenantScope.from_slug(migrated_session, "one")
    assert (len(tenant_scope.list_resources()), tenant_scope.tenant.revision) == (12, 13)
