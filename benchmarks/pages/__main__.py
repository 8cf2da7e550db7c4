"""Times every GET page and API list, with 500 tenants and two numbers of calls."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.pages import timing
from benchmarks.pages.views import TARGETS_MS

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
TITLES = {
    "page": "Pages and API lists",
    "search": "Searches",
    "report": "The 31-day report",
    "export": "Exports, to the first rows",
}
MAX_SLOWDOWN_RATIO = 2
NOISE_MS = 10  # A smaller increase does not count as a slowdown.


@click.command(help=__doc__)
@click.option(
    "--stock",
    "directory",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIRECTORY",
    help="Where the data sets are stored.",
)
@click.option("--database", type=click.Choice(list(DATABASES)), help="By default, both.")
@click.option("--calls", nargs=2, type=int, default=(100_000, 1_000_000), show_default=True)
@click.option("--only", default="", help="Time only the views whose path contains this text.")
@click.option("--worst", default=25, show_default=True, help="How many views to list.")
def main(directory, database, calls, only, worst):
    summary = []
    targets_met = True
    for dialect in [database] if database else DATABASES:
        small, large = (_run_in_new_process(directory, dialect, count, only) for count in calls)
        accessible = {key: view_timing for key, view_timing in large.items() if key[1]}
        slowed_down = {
            key for key, view_timing in accessible.items() if _has_slowed_down(small[key], view_timing)
        }
        print(f"\n{DATABASES[dialect]}, {calls[1]:,} calls, in milliseconds")
        _print_views(small, accessible, slowed_down, worst)
        for (name, user), view_timing in large.items():
            if not user:
                print(f"Not timed, since it returns {view_timing.status}: {name}")
        summary += _iter_summary_rows(DATABASES[dialect], small, accessible, slowed_down)
        # No media node is running, so /readyz always fails.
        has_server_error = any(
            view_timing.status >= 500 for (name, _), view_timing in large.items() if name != "/readyz"
        )
        targets_met &= not (has_server_error or slowed_down or any(map(_is_slow, accessible.values())))
    print(f"\n| | Views | Median p95 | Worst p95 | Target | Over it | Over twice the time at {calls[0]:,} |")
    print("|---" * 7 + "|", *summary, sep="\n")
    sys.exit(0 if targets_met else 1)


def _run_in_new_process(*arguments):
    """Time the views in a new process, so that no cache survives from another data set."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(timing.time_views, *arguments).result()


def _is_slow(view_timing):
    return view_timing.p95 > TARGETS_MS[view_timing.kind]


def _has_slowed_down(small, large):
    return large.p50 > max(MAX_SLOWDOWN_RATIO * small.p50, small.p50 + NOISE_MS)


def _print_views(small, large, slowed_down, worst):
    print(f"{'p95':>7}{'p50':>7}{'CPU':>7}{'first':>7}{'ratio':>7}{'queries':>8}")
    sorted_keys = sorted(large, key=lambda key: -large[key].p95 / TARGETS_MS[large[key].kind])
    for index, key in enumerate(sorted_keys):
        view_timing = large[key]
        if index < worst or key in slowed_down or view_timing.rows or _is_slow(view_timing):
            times = "".join(
                f"{time_ms:7.0f}"
                for time_ms in (view_timing.p95, view_timing.p50, view_timing.cpu_ms, view_timing.first_ms)
            )
            export = (
                f"  ({view_timing.rows:,} rows took {view_timing.memory_growth_mb:.1f} MB)"
                if view_timing.rows
                else ""
            )
            slowdown = view_timing.p50 / small[key].p50
            print(f"{times}{slowdown:7.1f}{view_timing.query_count:8}  {key[1]:6}{key[0]}{export}")


def _iter_summary_rows(database, small, large, slowed_down):
    for kind, title in TITLES.items():
        if keys := [key for key, view_timing in large.items() if view_timing.kind == kind]:
            times = sorted(large[key].p95 for key in keys)
            time_cells = (
                f"{time_ms:.0f} ms" for time_ms in (times[len(times) // 2], times[-1], TARGETS_MS[kind])
            )
            miss_counts = sum(_is_slow(large[key]) for key in keys), len(slowed_down.intersection(keys))
            cells = (f"{title}, {database}", len(keys), *time_cells, *miss_counts)
            yield f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    main()
