"""Builds the benchmark's data set. One day is generated in Python, and SQL copies it to the others."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from math import ceil

from sqlalchemy import Integer, func, insert, literal_column, select, text

from benchmarks.pages import tenants
from benchmarks.pages.call_generator import CallDayGenerator
from hub.core import crypto
from hub.db import engine, search_ddl, tables
from hub.db.tables import UsageRow, UsageTotalRow, UtcDateTime, get_utc_now
from hub.services.agent_report.aggregation import floor_to_quarter_hour
from hub.services.usage.ledger import AMOUNT_COLUMNS, KEY_COLUMNS
from tests.support import postgres
from tests.support.environment import is_hub_variable
from tests.support.programs import require_redis
from tests.support.waiting import wait_until

DAYS = 62  # The maximum report range, plus the period that it is compared with.
# The time column of each table that grows with calls. None means that rows use their call's time.
TIME_COLUMNS = {
    tables.CallRow: "started_at",
    tables.LegRow: None,
    tables.TranscriptRow: None,
    tables.PassageRow: None,
    tables.CallExtensionRow: "started_at",
    tables.VoicemailRow: "left_at",
    tables.AgentCallRow: "started_at",
    tables.AgentTotalRow: "started_at",
    tables.TicketRow: "created_at",
    tables.UsageRow: "at",
    tables.AuditRow: "at",
    tables.DeliveryRow: "created_at",
}
ADD_DAYS_SQL = {
    "sqlite": "datetime({0}, '+{1} days') || substr({0}, 20)",
    "postgresql": "{0} + interval '{1} days'",
}
BULK_LOAD_SQL = {
    "sqlite": ("PRAGMA foreign_keys = OFF", "PRAGMA journal_mode = OFF", "PRAGMA cache_size = -1000000"),
    "postgresql": ("SET session_replication_role = replica", "SET maintenance_work_mem = '1GB'"),
}


@contextmanager
def open_data_set(directory, database, calls):
    """Point this process at the data set, building it if needed, and yield its metadata."""
    directory = directory.resolve() / f"{database}-{calls}"
    metadata_file = directory / "stock.json"  # Written last, so it marks a complete data set.
    if not metadata_file.exists():
        shutil.rmtree(directory, ignore_errors=True)
    with _run_services(directory, database):
        if not metadata_file.exists():
            crypto.ensure_secret_key()
            engine.migrate_database()
            metadata_file.write_text(json.dumps(_populate_database(calls)))
        engine.migrate_database()
        yield json.loads(metadata_file.read_text())


@contextmanager
def _run_services(directory, database):
    for name in filter(is_hub_variable, list(os.environ)):
        del os.environ[name]
    directory.mkdir(parents=True, exist_ok=True)
    socket = directory / "redis.sock"
    os.environ.update(AIHUB_DATA_DIR=str(directory), REDIS_URL=f"unix://{socket}")
    with ExitStack() as stack:
        socket.unlink(missing_ok=True)
        command = [require_redis(), "--port", "0", "--unixsocket", socket, "--save", ""]
        redis_process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        stack.callback(redis_process.terminate)
        wait_until(socket.exists)
        if database == "postgresql":
            cluster_directory = directory / "cluster"
            cluster_directory.mkdir(exist_ok=True)
            cluster = stack.enter_context(postgres.run_postgres_cluster(cluster_directory))
            os.environ["DATABASE_URL"] = cluster.get_url("postgres")
        yield


def _populate_database(calls):
    start = floor_to_quarter_hour(get_utc_now()) - timedelta(days=DAYS)
    with engine.open_session() as session:
        tenant_scope, ids = tenants.create_large_tenant(session)
        tenants.add_small_tenants(session, tenants.TENANT_COUNT - 2)
        tenants.add_extensions(tenant_scope, tenants.EXTENSION_COUNT)
        session.commit()
        long_call = tenants.create_hour_long_call()
        CallDayGenerator(tenant_scope, start).insert_calls(ceil(calls / DAYS))
        session.commit()
    engine.get_engine().dispose()
    with engine.get_engine().connect() as connection:
        for statement in BULK_LOAD_SQL[connection.dialect.name]:
            connection.exec_driver_sql(statement)
        with _suspend_indexes(connection):
            for model, time_column in TIME_COLUMNS.items():
                _copy_day(connection, model.__table__, time_column, start)
        _rebuild_usage_totals(connection)
        connection.commit()
        if connection.dialect.name == "postgresql":  # Autovacuum would do this in production.
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")
    engine.get_engine().dispose()
    return {"ids": ids, "long_call": long_call, "start": start.isoformat()}


@contextmanager
def _suspend_indexes(connection):
    """Drop the indexes during the block, because one rebuild is much faster than row updates."""
    indexes = [index for model in TIME_COLUMNS for index in model.__table__.indexes]
    for index in indexes:
        index.drop(connection)
    is_sqlite = connection.dialect.name == "sqlite"
    if is_sqlite:
        triggers = connection.scalars(text("SELECT name FROM sqlite_master WHERE type = 'trigger'"))
        search_objects = [f"TABLE {search_ddl.INDEX_NAME}", *(f"TRIGGER {name}" for name in triggers)]
    else:
        functions = connection.scalars(text("SELECT tgfoid::regproc FROM pg_trigger WHERE NOT tgisinternal"))
        search_objects = [
            f"INDEX {search_ddl.INDEX_NAME}",
            *(f"FUNCTION {name} CASCADE" for name in functions),
        ]
    for search_object in search_objects:
        connection.exec_driver_sql(f"DROP {search_object}")
    yield
    for index in indexes:
        index.create(connection)
    search_ddl.create_search_index(connection)
    if is_sqlite:
        connection.exec_driver_sql(
            f"INSERT INTO {search_ddl.INDEX_NAME} ({search_ddl.INDEX_NAME}) VALUES ('rebuild')"
        )


def _copy_day(connection, table, time_column, start):
    """Copy the first day's rows of `table` to each other day, appending the day number to call IDs."""
    first_day = (table.c[time_column] if time_column else tables.CallRow.started_at).between(
        start, start + timedelta(days=1, microseconds=-1)
    )
    if not time_column:
        first_day = table.c.call_id.in_(select(tables.CallRow.id).where(first_day))
    columns = [column for column in table.c if not (column.name == "id" and isinstance(column.type, Integer))]
    day = select(*columns).where(first_day).compile(connection, compile_kwargs={"literal_binds": True})
    connection.exec_driver_sql(f"CREATE TEMPORARY TABLE day AS {day}")
    for days in range(1, DAYS):
        expressions = (
            literal_column(_build_copy_expression(column, days, connection.dialect.name))
            for column in columns
        )
        connection.execute(insert(table).from_select(columns, select(*expressions).select_from(text("day"))))
    connection.exec_driver_sql("DROP TABLE day")


def _build_copy_expression(column, days, database):
    if column.name == "month":
        return f"substr(CAST({ADD_DAYS_SQL[database].format('at', days)} AS text), 1, 7)"
    if isinstance(column.type, UtcDateTime):
        return ADD_DAYS_SQL[database].format(column.name, days)
    return f"{column.name} || '{days:02}'" if column.name in ("id", "call_id") else column.name


def _rebuild_usage_totals(connection):
    connection.execute(UsageTotalRow.__table__.delete())
    key_columns = [UsageRow.__table__.c[name] for name in KEY_COLUMNS]
    amount_columns = UsageRow.__table__.c[AMOUNT_COLUMNS]
    totals = select(*key_columns, *map(func.sum, amount_columns)).group_by(*key_columns)
    connection.execute(insert(UsageTotalRow).from_select([*KEY_COLUMNS, *AMOUNT_COLUMNS], totals))
