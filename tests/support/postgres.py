"""A temporary PostgreSQL cluster that listens only on a Unix socket."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict


def _get_database_name(url):
    return conninfo_to_dict(url)["dbname"]


class PostgresCluster:
    def __init__(self, directory):
        self.directory = directory
        self._database_counter = itertools.count()

    def get_url(self, database):
        return f"postgresql://postgres@/{database}?host={self.directory}"

    def create_database(self, template_url=None):
        """Create an empty database, or a copy of the one at `template_url`, and return its URL."""
        name = f"test_{next(self._database_counter)}"
        template = _get_database_name(template_url) if template_url else "template1"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.get_url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {_get_database_name(url)} WITH (FORCE)")

    @contextmanager
    def simulate_outage(self, url):
        """Terminate the connections to the database at `url`, and refuse new ones during the block."""
        name = _get_database_name(url)
        self._execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        self._execute(
            f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        yield
        self._execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    def _execute(self, statement):
        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def run_postgres_cluster(persistent_directory=None):
    """Run a cluster. If `persistent_directory` is given, its data is kept there for later runs."""
    # Debian installs the server's programs outside PATH.
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("initdb is missing: install the package postgresql")
    with (
        nullcontext(persistent_directory)
        if persistent_directory
        else tempfile.TemporaryDirectory(dir="/tmp") as directory
    ):
        options = {"cwd": directory, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(directory, "nobody")
            options["user"] = "nobody"
        initdb_options = [
            "--username=postgres",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]
        if not Path(directory, "data").exists():
            subprocess.run([initdb, "data", *initdb_options], check=True, **options)
        command = [Path(initdb).with_name("postgres"), "-D", "data", "-k", directory, "-h", "", "-F"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as server:
            assert any("ready to accept connections" in line for line in server.stderr)
            threading.Thread(target=server.stderr.read, daemon=True).start()
            try:
                yield PostgresCluster(directory)
            finally:
                server.send_signal(signal.SIGINT)
