"""Command line of the framework comparison: `python -m benchmarks.peers [DIRECTORY]`."""

import platform
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import orjson

from benchmarks.load.harness import require_two_cores
from benchmarks.load.speech import SpeechCorpus
from benchmarks.peers import report, signals
from benchmarks.peers.frameworks import FRAMEWORK_NAMES, MAX_CALLS, PROJECT_ROOT, install_framework
from benchmarks.peers.run import run_framework
from benchmarks.peers.scenarios import SCENARIOS, RunOptions, ScenarioResult

CALL_COUNT_TYPE = click.IntRange(1, MAX_CALLS - 100)
DIRECTORY_TYPE = click.Path(file_okay=False, resolve_path=True, path_type=Path)
FILE_TYPE = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("directory", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--runs", type=click.IntRange(1), default=1)
@click.option("--row", "rows", type=click.Choice(list(SCENARIOS)), multiple=True, help="[default: all]")
@click.option(
    "--only", "keys", type=click.Choice(list(FRAMEWORK_NAMES)), multiple=True, help="[default: all]"
)
@click.option(
    "--calls", type=CALL_COUNT_TYPE, help="Concurrent calls, for every framework and row except ladder."
)
@click.option(
    "--seconds", type=click.IntRange(1), help="Duration of each CPU, latency and ladder measurement."
)
@click.option(
    "--rung", "ladder", type=CALL_COUNT_TYPE, multiple=True, help="Concurrent calls in a ladder step."
)
@click.option(
    "--environments",
    type=DIRECTORY_TYPE,
    default=PROJECT_ROOT / ".peers",
    help="Where the peers are installed.",
)
@click.option(
    "--json",
    "json_path",
    type=FILE_TYPE,
    default=PROJECT_ROOT / ".peers/figures.json",
    help="Output file for the raw figures.",
)
def main(
    directory: Path | None,
    runs: int,
    rows: tuple[str, ...],
    keys: tuple[str, ...],
    calls: int | None,
    seconds: int | None,
    ladder: tuple[int, ...],
    environments: Path,
    json_path: Path,
) -> None:
    """Measure AI Hub, Pipecat and LiveKit Agents with callers that play the WAV files in DIRECTORY.

    Without DIRECTORY, callers use the built-in voices. Exits with 1 if any measurement is invalid.
    """
    require_two_cores()
    json_path.parent.mkdir(parents=True, exist_ok=True)
    utterances = _load_corpus(directory).utterances
    options = RunOptions(calls, seconds, tuple(sorted({*ladder})))
    versions = {
        key: install_framework(key, environments)
        for key in FRAMEWORK_NAMES
        if key in (keys or FRAMEWORK_NAMES)
    }
    runs_by_framework: report.RunsByFramework = {key: [] for key in versions}
    metadata = {"python": platform.python_version(), "versions": versions, "sizes": options._asdict()}
    for _ in range(runs):
        for key in versions:
            runs_by_framework[key].append(
                run_framework(key, rows or SCENARIOS, utterances, options, environments)
            )
            json_options = orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS
            document = metadata | {"runs": runs_by_framework}
            json_path.write_bytes(orjson.dumps(document, default=ScenarioResult.to_json, option=json_options))
    table = report.iter_table_lines(runs_by_framework, versions)
    footnotes = report.iter_footnotes(runs_by_framework)
    click.echo("\n".join(["", *table, "", *footnotes]))
    click.echo(f"\nAll ran under Python {metadata['python']}. The raw figures are in {json_path}.")
    results = (
        result
        for framework_runs in runs_by_framework.values()
        for run_results in framework_runs
        for result in run_results.values()
    )
    raise SystemExit(not all(map(report.is_valid, results)))


def _load_corpus(directory: Path | None) -> SpeechCorpus:
    if directory:
        return SpeechCorpus(directory)
    with TemporaryDirectory() as temporary_directory:
        signals.write_questions(Path(temporary_directory))
        return SpeechCorpus(Path(temporary_directory))


main()
