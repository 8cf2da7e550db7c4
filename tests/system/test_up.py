"""The `aihub up` command: startup, supervision and shutdown."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import psutil
import psycopg
import pytest

from hub.cluster import config_snapshots, node_registry
from tests.support.factories.spool import write_spooled_call
from tests.support.waiting import wait_until

PROJECT_ROOT = Path(__file__).parents[2]
TENANT_YAML = "tenant: acme\nname: Acme\n"


def list_descendants(hub):
    return psutil.Process(hub.process.pid).children(recursive=True)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.sqlite
def test_first_start_stop_and_restart_from_database_backup(create_hub, set_env, tmp_path):
    hub = create_hub().start("--no-models")
    assert hub.is_ready()
    assert [path for path in (hub.data_dir, *hub.data_dir.iterdir()) if path.stat().st_mode & 0o077] == []
    assert "A hub is already running" in hub.run_command("up", check=False).stderr
    with closing(sqlite3.connect(hub.data_dir / "aihub.db")) as database:
        database.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    assert hub.apply_yaml("tenant: demo\nname: Renamed").stdout.startswith("changed tenant demo: name")
    key = (hub.data_dir / "secret.key").read_text()
    processes = list_descendants(hub)

    hub.stop()
    assert hub.process.returncode == 0
    wait_until(lambda: not any(map(is_alive, processes)))

    for path in hub.data_dir.glob("aihub.db*"):
        path.unlink()
    shutil.copy(tmp_path / "backup.db", hub.data_dir / "aihub.db")
    hub.start("--no-models")
    set_env(AIHUB_DATA_DIR=hub.data_dir)
    assert [node.revisions for node in node_registry.list_running_nodes()] == [{"demo": 1}]
    assert hub.log.count("Password:") == 1
    assert (hub.data_dir / "secret.key").read_text() == key
    assert not re.search("Traceback|WARNING|ERROR", hub.log)


def test_killed_processes_restart_and_exit_with_supervisor(start_hub, set_env):
    hub = start_hub()
    hub.apply_yaml(TENANT_YAML)
    names = "-m media", "-m gunicorn", "-m workers"
    killed_processes = [hub.find_child(name) for name in names]
    orphans = killed_processes[1].children()
    for process in killed_processes:
        process.kill()
    write_spooled_call(hub.data_dir, "orphaned")
    wait_until(lambda: not any(map(is_alive, killed_processes + orphans)))
    wait_until(lambda: all(map(hub.find_child, names)) and hub.is_ready() and hub.list_calls("acme"), 60)
    assert "The web process was killed by signal 9." in hub.log

    next(process for process in list_descendants(hub) if process.name().endswith("-server")).kill()
    write_spooled_call(hub.data_dir, "without-redis")
    wait_until(lambda: len(hub.list_calls("acme")) == 2, 60)
    set_env(AIHUB_DATA_DIR=hub.data_dir)
    wait_until(lambda: config_snapshots.get_snapshot_revisions() == {"acme": 1} and hub.is_ready())

    processes = list_descendants(hub)
    hub.process.kill()
    wait_until(lambda: not any(map(is_alive, processes)))


@pytest.mark.sqlite
def test_runs_from_wheel_with_long_data_path_and_special_characters(create_hub, tmp_path):
    build_command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build_command, cwd=PROJECT_ROOT, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    data_directory = tmp_path / ("it's 100%41 é?#$HOME " * 8).strip()
    hub = create_hub(PYTHONPATH=tmp_path / "site", AIHUB_DATA_DIR=data_directory).start("--no-models")
    assert hub.list_calls("demo") == []
    assert b"password" in hub.get("/")
    assert (data_directory / "aihub.db").exists()
    print_static_path_command = [
        sys.executable,
        "-c",
        "from hub.core.paths import get_package_data_path; print(get_package_data_path('static'))",
    ]
    static = subprocess.check_output(
        print_static_path_command, env=hub.build_environment(), cwd=tmp_path, text=True
    ).strip()
    assert static == str(tmp_path / "site" / "webapp" / "static")
    assert {path.name for path in Path(static).rglob("*")} == {
        path.name for path in PROJECT_ROOT.glob("static/**/*")
    }


def test_on_postgresql_a_change_is_live_on_every_node_when_apply_returns(
    create_hub, postgres_cluster, redis, redis_url
):
    hub = create_hub(
        DATABASE_URL=postgres_cluster.create_database(), REDIS_URL=redis_url, AIHUB_MEDIA_PROCESSES=2
    ).start("--no-demo", "--no-models")
    assert hub.apply_yaml(TENANT_YAML).stdout.endswith("Saved acme. It is live.\n")
    assert [node.revisions for node in node_registry.list_running_nodes()] == [{"acme": 1}] * 2
    assert not (hub.data_dir / "aihub.db").exists()

    # An invalid tenant config must not block ingestion.
    with psycopg.connect(hub.variables["DATABASE_URL"]) as database:
        database.execute("INSERT INTO tenants VALUES (9, 'damaged', '{}', 1, false, '')")
    with postgres_cluster.simulate_outage(hub.variables["DATABASE_URL"]):
        call_directory = write_spooled_call(hub.data_dir)
        wait_until((call_directory / "problem.txt").exists, 60)
        assert not hub.is_ready()
    os.utime(call_directory / "problem.txt", (0, 0))  # Expires the retry backoff.
    wait_until(lambda: hub.is_ready() and hub.list_calls("acme"))


class ForbiddenHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(403)

    do_HEAD = do_GET  # noqa: N815


def test_failed_model_download_prints_one_error_line(create_hub, tmp_path):
    hub = create_hub(AIHUB_MODELS_DIR=tmp_path / "models", HF_HOME=tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), ForbiddenHandler) as mirror:
        Thread(target=mirror.serve_forever, daemon=True).start()
        result = hub.run_command("up", check=False, HF_ENDPOINT=f"http://127.0.0.1:{mirror.server_port}")
        mirror.shutdown()
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith("Error: Cannot download")
    assert "--no-models" in line
