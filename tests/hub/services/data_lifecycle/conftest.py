import pytest
from click.testing import CliRunner

from cli.main import run_cli
from hub.db.engine import migrate_database
from hub.services.privacy import call_deletion
from tests.support.databases import open_test_session
from tests.support.stored_data import create_two_tenants


@pytest.fixture
def session(request, redis, set_env):
    """Open a database that the migrations created, since CLI commands check its revision."""
    with open_test_session(request, set_env, migrate_database) as session:
        yield session


@pytest.fixture
def tenants(session, monkeypatch):
    monkeypatch.setattr(call_deletion, "YIELD_SECONDS", 0)
    return create_two_tenants(session)


@pytest.fixture
def tenant_scope(tenants):
    return tenants[0]


@pytest.fixture
def aihub(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda *arguments, **options: CliRunner().invoke(
        run_cli, [*map(str, arguments)], catch_exceptions=False, **options
    )
