"""Measures the latency of a saved change, a new job, `aihub --help` and a second `aihub up`."""

import os
import random
import sys
import time
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import psutil
from sqlalchemy import select

from benchmarks.pages import tenants
from hub.cluster import node_registry
from hub.db.engine import open_session
from hub.db.tables import JobRow
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs import queue as job_queue
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.environment import clear_settings_caches, is_hub_variable
from tests.support.lookups import find_resource_row
from tests.system.hub_process import HubProcess

REPEAT_COUNT = 20
RESTART_COUNT = 3
IDLE_SECONDS = 5


@click.command(help=__doc__)
@click.option("--tenants", "tenant_count", default=500, type=click.IntRange(2), show_default=True)
@click.option("--no-models", is_flag=True, help="Start without the built-in models.")
def main(tenant_count, no_models):
    options = ["--no-models"] if no_models else []
    with TemporaryDirectory(dir="/tmp") as directory, _run_hub(Path(directory), options) as hub:
        with open_session() as session:
            tenant_scope, _ = tenants.create_large_tenant(session)
            tenants.add_small_tenants(session, tenant_count - 2)
            tenants.add_extensions(tenant_scope, tenants.EXTENSION_COUNT)
            session.execute(JobRow.__table__.delete())
            session.commit()
            restart_times = [_time_restart(hub, options) for _ in range(RESTART_COUNT)]
            change_times = _time_repeatedly(_save_config_change, tenant_scope)
            job_times = _time_repeatedly(_enqueue_and_wait_for_job, tenant_scope)
        idle_percent = _measure_idle_cpu_percent(hub)
        help_times = [_time_action(hub.run_command, "--help") for _ in range(REPEAT_COUNT // 2)]
    rows = {
        "A saved change reaches media": (change_times, 1000),
        "An idle worker starts a job": (job_times, 100),
        "`aihub --help`": (help_times, 300),
        "A second `aihub up` is ready": (restart_times, 5000),
    }
    print(f"| With {tenant_count} tenants | p50 | p95 | Target |\n|---|---|---|---|")
    for name, (times, target) in rows.items():
        print(f"| {name} | {median(times):,.0f} ms | {_compute_p95(times):,.0f} ms | {target:,} ms |")
    print(f"\nThe idle hub's processes together take {idle_percent:.1f}% of a core.")
    sys.exit(any(_compute_p95(times) > target for times, target in rows.values()))


@contextmanager
def _run_hub(directory, options):
    """Start a hub in `directory`, and point this process at its database and Redis."""
    hub = HubProcess(directory)
    for name in list(filter(is_hub_variable, os.environ)):
        del os.environ[name]
    os.environ["AIHUB_DATA_DIR"] = str(hub.data_dir)
    clear_settings_caches()
    try:
        yield hub.start(*options)
    finally:
        hub.stop()


def _time_restart(hub, options):
    hub.stop()
    return _time_action(hub.start, *options)


def _time_repeatedly(action, tenant_scope):
    """Time `action` repeatedly, at random intervals so that runs do not align with a poll."""
    rng = random.Random(1)
    times = []
    for _ in range(1 + REPEAT_COUNT):
        time.sleep(rng.uniform(0.05, 0.3))
        times.append(_time_action(action, tenant_scope))
    return times[1:]  # The first run may have waited for a worker to start.


def _save_config_change(tenant_scope):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        row = find_resource_row(tenant_scope, "+15550100")
        transaction.save_resource(
            row.resource.model_copy(update={"name": f"Line {tenant_scope.tenant.revision}"}), row
        )
    assert node_registry.list_running_nodes()
    assert not node_registry.wait_for_revision("acme", tenant_scope.tenant.revision)


def _enqueue_and_wait_for_job(tenant_scope):
    job_queue.enqueue_job(tenant_scope.session, tenant_scope.tenant.id, "retention")
    tenant_scope.session.commit()
    unclaimed_job = select(JobRow.id).filter_by(kind="retention", attempts=0, progress="")
    deadline = time.monotonic() + 20
    while tenant_scope.session.scalar(unclaimed_job):
        assert time.monotonic() < deadline, "No worker claimed the job within 20 s."
        time.sleep(0.002)


def _measure_idle_cpu_percent(hub):
    supervisor = psutil.Process(hub.process.pid)
    processes = [supervisor, *supervisor.children(recursive=True)]
    cpu_before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(IDLE_SECONDS)
    return 100 * (sum(sum(process.cpu_times()[:2]) for process in processes) - cpu_before) / IDLE_SECONDS


def _time_action(action, *arguments):
    """Call `action` with `arguments`, and return the elapsed milliseconds."""
    started_at = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - started_at)


def _compute_p95(times):
    return sorted(times)[ceil(0.95 * len(times)) - 1]


if __name__ == "__main__":
    main()
