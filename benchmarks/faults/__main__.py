"""Command line of the fault injection benchmark: `python -m benchmarks.faults [ROW]...`."""

import gc
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.faults.harness import FaultOptions
from benchmarks.faults.results import TABLE_HEADER, format_table_rows
from benchmarks.faults.run import SCENARIOS, run_scenario
from benchmarks.load.speech import synthesize_corpus


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option(
    "--calls", type=click.IntRange(2, 400), default=100, show_default=True, help="Concurrent calls."
)
@click.option(
    "--outage", type=click.IntRange(1), default=30, show_default=True, help="Outage duration, in seconds."
)
@click.option(
    "--soak", type=click.IntRange(20), default=10_000, show_default=True, help="Calls in the soak test."
)
@click.option(
    "--rate", type=click.IntRange(1), default=50, show_default=True, help="Soak test calls per second."
)
@click.option("--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep each hub's log here.")
def main(rows: tuple[str, ...], calls: int, outage: int, soak: int, rate: int, logs: Path | None) -> None:
    """Inject each fault, or those named, and print a Markdown table.

    Exits with 1 unless all checks pass.
    """
    # Raise KeyboardInterrupt on SIGTERM, so that cleanup stops the hub and unmounts the tmpfs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The load generator's thread must not wait for the GIL while the main thread runs checks.
    sys.setswitchinterval(0.0005)
    with TemporaryDirectory() as directory:
        speech = synthesize_corpus(Path(directory))
    gc.freeze()
    options = FaultOptions(calls, outage, soak, rate)
    all_passed = True
    started_at = time.monotonic()
    click.echo(TABLE_HEADER)
    for name in rows or SCENARIOS:
        results = run_scenario(name, options, speech, logs)
        click.echo(format_table_rows(SCENARIOS[name].title.format(**options._asdict()), results))
        all_passed &= all(result.passed for result in results)
    click.echo(f"The run took {time.monotonic() - started_at:.0f} s.", err=True)
    raise SystemExit(not all_passed)


main()
