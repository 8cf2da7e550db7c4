"""Command line of the live transcription benchmark: `python -m benchmarks.live`."""

import click

from benchmarks.live.run import run_live_benchmark
from benchmarks.load.harness import require_two_cores
from benchmarks.load.report import print_rows


@click.command()
@click.option("--calls", type=click.IntRange(1, 200), default=150, show_default=True)
@click.option(
    "--seconds", type=click.IntRange(3), default=60, show_default=True, help="Duration at full load."
)
@click.option("--stalled", type=click.IntRange(0), default=0, help="Calls whose receiver stops reading.")
def main(calls: int, seconds: int, stalled: int) -> None:
    """Load a hub with SIP calls that it bridges, records and transcribes live.

    Exits with 1 unless the run is valid and meets the targets.
    """
    if stalled >= calls:
        raise click.BadParameter("Leave at least one receiver that reads.", param_hint="--stalled")
    require_two_cores()
    click.secho(f"{calls} transcribed calls for {seconds} s, {stalled} receivers stalled", bold=True)
    measurements = run_live_benchmark(calls, seconds, stalled)
    print_rows(measurements.iter_rows())
    raise SystemExit(not measurements.is_on_schedule or bool(measurements.missed_targets))


main()
