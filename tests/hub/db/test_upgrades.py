"""Data that an earlier version stored is fully readable after an upgrade or a restore."""

from datetime import datetime

import pytest
from sqlalchemy import JSON, MetaData, select
from sqlalchemy.orm import undefer

from hub.cdr.events import CALL_EVENT_ADAPTER, UtteranceEvent
from hub.db.engine import get_engine, list_schema_revisions, migrate_database, open_session
from hub.db.tables import Base, CallRow, ResourceRow, TicketRow
from hub.db.tenant_scope import TenantScope
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.backup import create as backup_create
from hub.services.backup import restore
from hub.services.backup.table_dump import reflect_tables, set_id_counter
from hub.services.calls import queries as call_queries
from hub.services.installation import identity_check
from hub.services.tenant_config import publisher
from tests.support import databases
from tests.support.factories.sample_data import API_KEY, NOON, build_agent_joined_event
from tests.support.stored_data import (
    create_full_call,
    create_two_tenants,
    dump_all_rows,
    search_indexed_calls,
)
from webapp.app import create_app
from webapp.core.database import db

FIRST_LEG_EVENTS = [
    build_agent_joined_event("Reception", 0.5),
    UtteranceEvent(at=1, until=2, speaker="caller", text='مرحبا "😀"'),
]
SECOND_LEG_EVENTS = [build_agent_joined_event("Sales", 13)]


def insert_rows_at_revision(revision, rows):
    migrate_database(revision)
    with get_engine().begin() as connection:
        tables = MetaData()
        tables.reflect(connection, only=[name for name, _ in rows])
        for name, row in rows:
            connection.execute(tables.tables[name].insert(), row)


def build_initial_call_row(call_id, **columns):
    text_columns = dict.fromkeys(
        ("caller", "callee", "trunk", "outcome", "outcome_detail", "disconnected_by"), "x"
    )
    defaults = {"tenant_id": 1, "started_at": NOON, "seconds": 20, "test": False, "waveform": {}}
    return "calls", {"id": call_id, **text_columns, **defaults, **columns}


def build_initial_leg_row(position, events):
    agent = {"agent_slug": events[0].slug, "agent_name": events[0].name, "events": f"{position}.jsonl"}
    log = [CALL_EVENT_ADAPTER.dump_python(event, mode="json") for event in events]
    return "call_legs", {"call_id": "talk", "position": position, "log": log, **agent}


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_calls_from_the_initial_schema_keep_their_legs_and_tickets(any_database):
    tenant = {"id": 1, "slug": "acme", "document": {}, "revision": 1, "demo": False, "knowledge_stamp": ""}
    resource = {"tenant_id": 1, "kind": "dids", "key": "5", "document": {}, "assigned": False, "version": 1}
    ticket = dict.fromkeys(
        ("status", "caller", "variant", "subject", "queue", "category", "priority", "summary", "problem"), "x"
    ) | {"tenant_id": 1, "call_id": "talk", "created_at": NOON, "answers": []}
    call_rows = build_initial_call_row("talk", recording="talk.wav"), build_initial_call_row("bare")
    leg_rows = build_initial_leg_row(0, FIRST_LEG_EVENTS), build_initial_leg_row(1, SECOND_LEG_EVENTS)
    token = "api_tokens", {"tenant_id": 1, "digest": "x", "created_at": NOON}
    insert_rows_at_revision(
        "0001", [("tenants", tenant), token, ("items", resource), *call_rows, *leg_rows, ("tickets", ticket)]
    )
    migrate_database()
    with open_session() as session:
        tenant_scope = TenantScope.from_slug(session, "acme")
        full_call, empty_call = (tenant_scope.get_row(CallRow, id=call_id) for call_id in ("talk", "bare"))
        assert [(leg.key, leg.name, leg.start, leg.seconds, leg.events) for leg in full_call.agent_legs] == [
            ("reception", "Reception", 0.5, 12.5, "0.jsonl"),
            ("sales", "Sales", 13, 7, "1.jsonl"),
        ]
        assert all(leg.answered for leg in full_call.legs)
        assert (full_call.entries, full_call.recorded_seconds, full_call.direction) == (
            [*FIRST_LEG_EVENTS, *SECOND_LEG_EVENTS],
            20,
            "inbound",
        )
        assert (
            empty_call.entries,
            empty_call.recorded_seconds,
            empty_call.quality,
            empty_call.voicemail,
        ) == ([], 0, [], None)
        assert (tenant_scope.get_row(TicketRow).call_id, tenant_scope.get_row(ResourceRow).key) == (
            "talk",
            "5",
        )
        assert session.scalar(api_tokens.select_api_tokens(tenant_scope.tenant)).access == "read_calls"


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_an_extensions_earlier_calls_are_found_by_their_filters(any_database):
    tenant = {"id": 1, "slug": "acme", "revision": 1, "demo": False, "knowledge_stamp": ""}
    tenant["document"] = {"tenant": "acme", "name": "Acme"}
    missed = build_initial_call_row("missed", outcome="missed", caller="123", callee="456")
    insert_rows_at_revision("0001", [("tenants", tenant), missed, build_initial_call_row("other")])
    extension_link = {"tenant_id": 1, "number": "201", "started_at": NOON}
    insert_rows_at_revision(
        "0014",
        [("call_extensions", extension_link | {"call_id": call_id}) for call_id in ("missed", "other")],
    )
    migrate_database()
    with open_session() as session:
        tenant_scope = TenantScope.from_slug(session, "acme")
        for filters in ({"outcome": "missed", "direction": "inbound"}, {"number": "23"}, {"number": "45"}):
            calls = call_queries.search_calls(
                tenant_scope, call_queries.CallQuery(extension="201", **filters), 9
            ).items
            assert [call.id for call in calls] == ["missed"]


@pytest.fixture
def current_rows(session):
    """Return the rows that this version writes for a sample hub. Its files and key remain for the test."""
    create_full_call(create_two_tenants(session)[0])
    identity_check.check_secret_key(session)
    return dump_all_rows()


def build_placeholder_value(column, stored_rows):
    """Return a valid value for a `column` that the current rows do not have."""
    for key in column.foreign_keys:
        return stored_rows[key.column.table.name][0][key.column.name]
    if isinstance(column.type, JSON):
        return {}
    if column.type.python_type is str:
        return {"role": "END_USER"}.get(column.name, "x")
    if column.type.python_type is datetime:
        return NOON.replace(tzinfo=None)
    return column.type.python_type()


def insert_downgraded_rows(revision, current_rows):
    """Insert `current_rows`, reduced to the schema `revision`, and a placeholder row in each empty table."""
    migrate_database(revision)
    stored_rows = {}
    with get_engine().begin() as connection:
        for table in reflect_tables(connection).values():
            rows = current_rows.get(table.name) or [{}]
            if table.name == "call_legs" and "kind" not in table.c:  # The first schema had only agent legs.
                rows = [row for row in rows if row["kind"] == "agent"]
            stored_rows[table.name] = [
                {
                    column.name: row[column.name]
                    if column.name in row
                    else build_placeholder_value(column, stored_rows)
                    for column in table.c
                }
                for row in rows
            ]
            connection.execute(table.delete())
            connection.execute(table.insert(), stored_rows[table.name])
            set_id_counter(connection, table, 0)
    return stored_rows


def assert_data_is_readable(stored_rows):
    upgraded_rows = dump_all_rows()
    for name in stored_rows.keys() & upgraded_rows.keys():
        shared_columns = stored_rows[name][0].keys() & upgraded_rows[name][0].keys() - {"revision"}
        before = [{column: row[column] for column in shared_columns} for row in stored_rows[name]]
        after = [{column: row[column] for column in shared_columns} for row in upgraded_rows[name]]
        assert [row for row in before if row not in after] == []
    [call_id] = search_indexed_calls("marmalade")
    with open_session() as session:
        for mapper in Base.registry.mappers:
            session.scalars(select(mapper).options(undefer("*"))).unique().all()
        tenant_scope = TenantScope.from_slug(session, "acme")
        provider = publisher.build_snapshot(tenant_scope).get_provider("Main")
        assert provider.create_client().client.secrets == {"api_key": API_KEY}
        headers = {"Authorization": f"Bearer {api_tokens.create_tenant_token(tenant_scope, OPERATOR_ACTOR)}"}
        create_full_call(tenant_scope, word="porridge")
    app = create_app()
    client = app.test_client()
    assert "marmalade" in client.get(f"/api/v1/tenants/acme/calls/{call_id}", headers=headers).text
    with client.get(f"/api/v1/tenants/acme/calls/{call_id}/recording", headers=headers) as recording:
        assert recording.data.startswith(b"RIFF")
    with app.app_context():
        db.engine.dispose()


@pytest.mark.parametrize("revision", list_schema_revisions()[:-1])
@pytest.mark.parametrize("database", databases.DATABASE_BACKENDS)
def test_each_earlier_schema_opens_after_an_upgrade_and_from_a_backup(
    current_rows, revision, database, set_env, postgres_cluster, tmp_path
):
    """The backup is restored into the other database backend."""
    urls = [f"sqlite:///{tmp_path}/earlier.db", postgres_cluster.create_database()]
    upgrade_url, restore_url = urls if database == "sqlite" else reversed(urls)
    set_env(DATABASE_URL=upgrade_url)
    stored_rows = insert_downgraded_rows(revision, current_rows)
    backup_create.create_backup(tmp_path / "hub.tar")
    migrate_database()
    assert_data_is_readable(stored_rows)
    get_engine().dispose()
    (tmp_path / "new").mkdir()
    set_env(DATABASE_URL=restore_url, AIHUB_DATA_DIR=tmp_path / "new")
    assert restore.restore_backup(tmp_path / "hub.tar").revision == revision
    assert_data_is_readable(stored_rows)
    get_engine().dispose()
