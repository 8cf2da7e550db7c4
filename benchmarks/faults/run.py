"""The fault scenarios, which the command line calls rows. Each starts its own hub."""

import shutil
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.faults import kills, outages, overload, soak
from benchmarks.faults.harness import FaultOptions, ScenarioContext
from benchmarks.faults.results import CheckResult
from benchmarks.load.speech import SpeechCorpus
from benchmarks.load.vendor import FaultMode


class FaultScenario(NamedTuple):
    title: str
    run: Callable[[ScenarioContext], Iterator[CheckResult]]


SCENARIOS = {
    "redis": FaultScenario("Redis down for {outage_seconds} s", outages.run_redis_outage),
    "database": FaultScenario("PostgreSQL down for {outage_seconds} s", outages.run_database_outage),
    "web": FaultScenario("Web killed", kills.run_web_kill),
    "workers": FaultScenario("Each worker killed during a job", kills.run_worker_kill),
    "media": FaultScenario("One of two media processes killed", kills.run_media_kill),
    "disk": FaultScenario("The disk full for {outage_seconds} s", outages.run_full_disk),
    "429": FaultScenario("A vendor returns 429", partial(overload.run_vendor_failure, FaultMode.RATE_LIMIT)),
    "stall": FaultScenario("A vendor stalls", partial(overload.run_vendor_failure, FaultMode.STALL)),
    "overload": FaultScenario("Twice the node's capacity offered", overload.run_overload),
    "soak": FaultScenario("{soak_calls:,} short calls", soak.run_soak_test),
}


def run_scenario(
    name: str, options: FaultOptions, speech: SpeechCorpus, log_directory: Path | None = None
) -> list[CheckResult]:
    """Run the scenario `name`. An exception becomes a failed check, so later scenarios still run."""
    results: list[CheckResult] = []
    with TemporaryDirectory(prefix="aihub-faults-") as directory:
        try:
            for result in SCENARIOS[name].run(ScenarioContext(Path(directory), options, speech)):
                results.append(result)
        except Exception as error:
            traceback.print_exc()
            results.append(CheckResult("The row runs to its end", repr(error)[:200].replace("|", " "), False))
        if log_directory:
            log_directory.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy(Path(directory, "hub.log"), log_directory / f"{name}.log")
    return results
