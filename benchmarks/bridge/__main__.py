"""Command line of the bridged call benchmark: `python -m benchmarks.bridge`."""

import click

from benchmarks.bridge.run import run_bridge_benchmark
from benchmarks.load.harness import require_two_cores
from benchmarks.load.report import print_rows


@click.command()
@click.option("--calls", type=click.IntRange(1, 450), default=200, show_default=True)
@click.option(
    "--seconds", type=click.IntRange(1), default=60, show_default=True, help="Duration at full load."
)
def main(calls: int, seconds: int) -> None:
    """Load a hub with SIP calls that it bridges and records.

    Exits with 1 unless the run is valid and meets the targets.
    """
    require_two_cores()
    click.secho(f"{calls} bridged calls for {seconds} s", bold=True)
    measurements = run_bridge_benchmark(calls, seconds)
    print_rows(measurements.iter_rows())
    raise SystemExit(not measurements.is_on_schedule or bool(measurements.missed_targets))


main()
