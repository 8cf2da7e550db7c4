"""Every route that changes the database writes an audit log entry."""

import re
from collections import defaultdict

import pytest
from sqlalchemy import Engine, event, func, select, update

from hub.db.tables import AuditRow, JobRow, get_utc_now
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR

# Playback marks a voicemail as heard, and a preview modifies no sound file.
UNAUDITED_RULES = re.compile(r".*/(voicemail/<id>/mark|sounds/previews/.*)")


@pytest.fixture
def committed_tables():
    """Provide the set of tables to which rows have been written and committed."""
    pending_tables = defaultdict(set)
    initial_counts = {}
    tables = set()

    def get_total_changes(connection):
        """Return SQLite's change count, since `rowcount` is unset until RETURNING rows are fetched."""
        return getattr(connection.connection, "total_changes", None)

    def record_write(connection, cursor, statement, *_):
        write_match = re.match(r"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)", statement)
        if write_match and (cursor.rowcount or get_total_changes(connection) is not None):
            pending_tables[connection].add(write_match[1])

    def on_begin(connection):
        pending_tables[connection] = set()
        initial_counts[connection] = get_total_changes(connection)

    def on_commit(connection):
        if get_total_changes(connection) is None or get_total_changes(connection) != initial_counts.get(
            connection
        ):
            tables.update(pending_tables[connection])

    listeners = {
        "after_cursor_execute": record_write,
        "begin": on_begin,
        "commit": on_commit,
    }
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    yield tables
    for name, listener in listeners.items():
        event.remove(Engine, name, listener)


@pytest.mark.parametrize("interface", ["pages", "API"])
def test_every_database_write_is_audited_with_its_actor(
    route_requests, system_admin_client, session, committed_tables, interface
):
    token, secret = api_tokens.issue_api_token(session, OPERATOR_ACTOR, None, api_tokens.TokenSettings())
    token.last_used_at = get_utc_now()
    headers = {"Authorization": f"Bearer {secret}"}
    form = {"csrf_token": system_admin_client.get_csrf_token()}
    last_audit_id = session.scalar(select(func.max(AuditRow.id)))
    audited = []
    unaudited = []
    for rule, method, path in route_requests:
        if (
            method == "GET"
            or rule.startswith("/api/") != (interface == "API")
            or UNAUDITED_RULES.fullmatch(rule)
        ):
            continue
        # Mark every job as failed, so that the retry routes write to the database.
        session.execute(update(JobRow).values(due_at=None))
        session.commit()
        committed_tables.clear()
        system_admin_client.client.open(path, method=method, data=form, headers=headers)
        if committed_tables:
            (audited if "audit" in committed_tables else unaudited).append((method, path, *committed_tables))
    assert unaudited == []
    assert len(audited) > (20 if interface == "pages" else 5)
    actors = session.execute(select(AuditRow.actor, AuditRow.address).where(AuditRow.id > last_audit_id))
    assert set(actors) == {("root" if interface == "pages" else f"system API token {token.id}", "127.0.0.1")}
