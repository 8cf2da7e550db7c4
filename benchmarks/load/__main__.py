"""Command line of the load test: `python -m benchmarks.load DIRECTORY`."""

from pathlib import Path

import click

from benchmarks.load.harness import require_two_cores
from benchmarks.load.report import print_rows
from benchmarks.load.run import ENGINES, run_load_test
from benchmarks.load.speech import SpeechCorpus


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--calls", type=click.IntRange(1, 900), default=150, show_default=True)
@click.option(
    "--seconds", type=click.IntRange(1), default=60, show_default=True, help="Duration at full load."
)
@click.option("--engine", "engines", type=click.Choice(list(ENGINES)), multiple=True, help="[default: both]")
def main(directory: Path, calls: int, seconds: int, engines: tuple[str, ...]) -> None:
    """Load a hub with SIP calls whose callers play the WAV files in DIRECTORY.

    Exits with 1 unless every run is valid and meets the targets.
    """
    require_two_cores()
    speech = SpeechCorpus(directory)
    passed = True
    for engine in engines or ENGINES:
        click.secho(f"\n{engine}: {calls} calls for {seconds} s", bold=True)
        measurements = run_load_test(engine, speech, calls, seconds)
        print_rows(measurements.iter_rows())
        passed &= measurements.is_on_schedule and not measurements.missed_targets
    raise SystemExit(not passed)


main()
