# mypy: allow-untyped-calls
"""Starts a hub on its own core, and reads its CPU time and recordings."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import psutil

from tests.system.hub_process import HubProcess

INGEST_TIMEOUT_SECONDS = 60


def require_two_cores() -> None:
    if len(os.sched_getaffinity(0)) < 2:
        raise click.ClickException("This needs two cores: one for the hub, and one for the load.")


@contextmanager
def pin_children_to_core(stack: ExitStack) -> Iterator[None]:
    """Pin processes started in the block to one core, then this process to another.

    This process stays pinned until `stack` is closed.
    """
    cores = os.sched_getaffinity(0)
    stack.callback(os.sched_setaffinity, 0, cores)
    os.sched_setaffinity(0, {max(cores)})  # Child processes inherit the affinity.
    yield
    os.sched_setaffinity(0, {min(cores)})


@contextmanager
def run_pinned_hub(directory: Path, call_count: int, **variables: object) -> Iterator[HubProcess]:
    with ExitStack() as stack:
        hub = HubProcess(
            directory, AIHUB_RTP_PORTS="25000-29999", AIHUB_CALLS_PER_NODE=call_count, **variables
        )
        stack.callback(hub.stop)
        with pin_children_to_core(stack):
            hub.start("--no-demo", "--no-models")
        yield hub


def get_hub_processes(hub: HubProcess) -> tuple[psutil.Process, list[psutil.Process]]:
    """Return the media process, and a list of all the hub's processes."""
    media = hub.find_child("-m media")
    supervisor = media.parent()
    return media, [supervisor, *supervisor.children(recursive=True)]


def get_cpu_seconds(*processes: psutil.Process) -> float:
    """Return the user and system time of `processes`, including their terminated children."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def get_machine_cpu_seconds() -> float:
    """Return the busy time of all cores, including time stolen by the hypervisor."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + times.irq + times.softirq + times.steal)


def wait_for_recordings(hub: HubProcess, call_count: int) -> list[Path]:
    """Return the stored recordings once there are `call_count`, or after the timeout."""
    deadline = time.monotonic() + INGEST_TIMEOUT_SECONDS
    while (
        len(paths := list(hub.data_dir.glob("files/**/*.wav"))) < call_count and time.monotonic() < deadline
    ):
        time.sleep(0.2)
    return paths
