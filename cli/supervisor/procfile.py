"""The child processes of one host: those in the Procfile, and a private Redis."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from cli.supervisor.process_manager import ChildProcess
from hub.core.paths import get_package_data_path
from hub.core.settings import get_settings

# Media stops first, so that the worker can ingest its last calls. All others need Redis, so it stops last.
STOP_ORDER = {
    "media": 0,
    "web": 1,
    "models": 1,
    "worker": 1,
    "jobs": 1,
    "batches": 1,
    "batch-models": 1,
    "redis": 2,
}
EARLY_START_TYPES = {"web", "models"}  # Slow to start, so they load while config snapshots are published.
LATE_START_TYPES = {"jobs", "batches"}  # Started once calls are accepted, so as not to compete for the CPU.


def build_private_redis_process() -> ChildProcess:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise click.ClickException(
            "Redis is missing. Install the package redis-server or valkey-server, or set REDIS_URL."
        )
    options = {
        "port": "0",
        "unixsocket": str(get_settings().get_socket_path("redis")),
        "unixsocketperm": "600",
        "save": "",  # No persistence: its data is rebuilt from the database and by the nodes.
        "loglevel": "warning",
        "logfile": str(get_settings().run_dir / "redis.log"),
    }
    arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
    return ChildProcess("redis", [str(Path(program).absolute()), *arguments], os.environ)


def iter_procfile_processes(process_types: set[str]) -> Iterator[tuple[str, ChildProcess]]:
    """Yield (type, process) for each of `process_types`, with one process for each media node."""
    environment = os.environ | {
        "AIHUB_DATA_DIR": str(get_settings().data_dir),
        "AIHUB_MODELS_DIR": str(get_settings().models_dir),
        "AIHUB_HTTP_BIND": str(get_settings().http_bind),
        "AIHUB_RUNS_MODELS": str("models" in process_types),
        "OPENBLAS_NUM_THREADS": "1",  # Idle BLAS threads would spin on the cores that calls need.
    }
    environment.pop("NOTIFY_SOCKET", None)  # Otherwise gunicorn would notify systemd for the whole hub.
    for line in get_package_data_path("Procfile").read_text().splitlines():
        process_type, _, arguments = line.partition(": python ")
        command = f"exec {shlex.quote(sys.executable)} {arguments}"
        if process_type not in process_types:
            continue
        if process_type == "media":
            for node_index in range(get_settings().media_processes):
                yield (
                    process_type,
                    ChildProcess(
                        f"media {node_index}", ["/bin/sh", "-c", f"{command} {node_index}"], environment
                    ),
                )
        else:
            yield process_type, ChildProcess(process_type, ["/bin/sh", "-c", command], environment)
