"""Fixtures for all tests: an empty data directory, and a real Redis and database on request."""

import gc
import os
import subprocess
from pathlib import Path

import hypothesis
import pytest

from hub.core import gc_tuning, keyring
from hub.core.redis_client import get_redis
from hub.db import engine
from hub.db.tables import Base
from tests.support import databases, postgres, xdist_scheduler
from tests.support.environment import clear_settings_caches, is_hub_variable
from tests.support.programs import require_redis
from tests.support.vendor_sdks import set_vendor_sdks_enabled
from tests.support.waiting import wait_until

# Property tests use the same examples on every run, and have no deadline that a busy machine could miss.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--postgresql", action="store_true", help="run the tests that use a database, on PostgreSQL"
    )


def pytest_xdist_make_scheduler(config, log):
    return xdist_scheduler.TwoEndedScheduler(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    if worker := getattr(session.config, "workerinput", None):
        xdist_scheduler.lower_worker_priority(worker["workerid"])
    gc.set_threshold(20_000)  # At the default threshold, garbage collection takes 10% of a test's time.
    with gc_tuning.suspend_gc():
        return (yield)


def pytest_collection_modifyitems(config, items):
    items[:] = filter(_is_for_postgresql if config.getoption("postgresql") else _is_for_sqlite, items)


def _is_for_sqlite(item):
    return not item.get_closest_marker("postgresql")


def _is_for_postgresql(item):
    fixtures = set(item.fixturenames)
    selects_own_database = item.get_closest_marker("sqlite") or fixtures & {
        "any_database",
        "postgres_cluster",
    }
    has_database = fixtures & {"session", "create_hub", "_create_module_hub", "_create_package_hub"}
    return item.get_closest_marker("postgresql") or (has_database and not selects_own_database)


def pytest_sessionfinish(session):
    """Fail the run if CI skipped a test, since CI installs every program that the tests need."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nCI allows no skipped tests.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def set_env(tmp_path, monkeypatch):
    """Give each test default settings and an empty data directory, and yield a setter of environment
    variables.
    """

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        clear_settings_caches()

    for name in list(os.environ):
        if is_hub_variable(name):
            monkeypatch.delenv(name)
    # When a CLI command runs in this process, gc.freeze() would keep the test's sockets open forever.
    monkeypatch.setattr(gc, "freeze", lambda: None)
    (tmp_path / "data").mkdir()
    key_file = tmp_path / "data" / "secret.key"
    key_file.touch(mode=0o600)
    key_file.write_text(keyring.generate_key())  # Written directly, to skip the hub's fsync.
    set_variables(AIHUB_DATA_DIR=tmp_path / "data")
    yield set_variables
    clear_settings_caches()


@pytest.fixture(autouse=True)
def _select_vendor_sdks(request):
    """Use the vendors' SDKs in the tests of the processes that enable them, whichever test ran before."""
    test_directory = request.path.relative_to(Path(__file__).parent).parts[0]
    set_vendor_sdks_enabled(test_directory in {"webapp", "workers", "cli"})


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    socket = tmp_path_factory.mktemp("redis") / "redis.sock"
    command = [require_redis(), "--port", "0", "--unixsocket", socket, "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        wait_until(socket.exists)
        yield f"unix://{socket}"
        server.terminate()


@pytest.fixture
def redis(set_env, redis_url):
    set_env(REDIS_URL=redis_url)
    get_redis().flushall()
    return get_redis()


def create_tables():
    Base.metadata.create_all(engine.get_engine())


@pytest.fixture
def session(request, redis, set_env):
    with databases.open_test_session(request, set_env, create_tables) as session:
        yield session


@pytest.fixture(scope="session")
def postgres_cluster():
    with postgres.run_postgres_cluster() as cluster:
        yield cluster


@pytest.fixture(params=databases.DATABASE_BACKENDS)
def any_database(request, set_env):
    """Provide an empty database of the run's backend, and yield its name. Request it before `session`."""
    if request.param == "postgresql":
        set_env(DATABASE_URL=request.getfixturevalue("postgres_cluster").create_database())
    yield request.param
    engine.get_engine().dispose()


@pytest.fixture(scope="session")
def s3_server():
    from tests.support.s3_server import run_s3_server  # Deferred: botocore is slow to import.

    with run_s3_server() as server:
        yield server
