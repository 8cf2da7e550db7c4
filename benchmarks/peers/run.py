# mypy: allow-untyped-calls
"""One run of one framework, on its own core, with the callers and the vendor on another."""

import gc
import os
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.load.vendor import VendorProcess
from benchmarks.peers import frameworks
from benchmarks.peers.frameworks import FRAMEWORK_NAMES, HUB_KEY
from benchmarks.peers.harness import FrameworkHarness
from benchmarks.peers.scenarios import SCENARIOS, RunOptions, ScenarioResult, run_warm_up_call
from benchmarks.peers.vendor import PeerVendorServer
from tests.doubles.http_server import create_certificate


def run_framework(
    key: str, rows: Collection[str], speech: list[list[bytes]], options: RunOptions, environments: Path
) -> dict[str, ScenarioResult]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="aihub-peers-")))
        certificate = create_certificate(directory)
        server = PeerVendorServer()
        vendors = [
            stack.enter_context(closing(VendorProcess(engine, server, certificate)))
            for engine in ("realtime", "cascade")
        ]
        start_arguments = directory, certificate, *(vendor.url for vendor in vendors)
        framework = stack.enter_context(
            frameworks.run_hub(*start_arguments)
            if key == HUB_KEY
            else frameworks.run_peer(environments / key, *start_arguments)
        )
        for vendor in vendors:
            os.sched_setaffinity(vendor.pid, os.sched_getaffinity(0))
        _print_progress(f"{FRAMEWORK_NAMES[key]} handles its calls in process {framework.media_process.pid}.")
        idle_metrics = {
            "idle": framework.media_process.memory_info().rss / 1e6,
            "idle_all": sum(process.memory_full_info().pss for process in framework.processes) / 1e6,
        }
        gc.freeze()
        startup_log = framework.log_path.read_text()
        results = _run_scenarios(FrameworkHarness(framework, *vendors, speech), rows, options)
        if "speech" in results:
            results["speech"].metrics |= idle_metrics
        if key != HUB_KEY and (errors := framework.log_path.read_text().removeprefix(startup_log)):
            _print_progress(f"{FRAMEWORK_NAMES[key]} logged errors, which end:\n{errors[-2000:]}")
        return results


def _run_scenarios(
    harness: FrameworkHarness, rows: Collection[str], options: RunOptions
) -> dict[str, ScenarioResult]:
    results = dict[str, ScenarioResult]()
    warmed_up_modes = set()
    default_is_g711 = harness.framework.key == HUB_KEY and "shipped" in rows
    if default_is_g711:
        rows = {*rows, "speech"} - {"shipped"}
    for row, scenario in SCENARIOS.items():
        if row not in rows:
            continue
        if scenario.mode not in warmed_up_modes:
            run_warm_up_call(harness, scenario.mode)
            warmed_up_modes.add(scenario.mode)
        _print_progress(f"  {row}: ", newline=False)
        results[row] = scenario.run(harness, options)
        _print_progress(", ".join(f"{name} {value:.4g}" for name, value in results[row].metrics.items()))
    if default_is_g711:
        metrics = {
            name.replace("speech", "shipped"): value for name, value in results["speech"].metrics.items()
        }
        results["shipped"] = replace(results["speech"], metrics=metrics)
    return results


def _print_progress(message: str, *, newline: bool = True) -> None:
    click.echo(message, nl=newline, err=True)
