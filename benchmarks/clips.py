"""Recorded speech clips. The manifest has one JSON line per clip, with its set, file and text."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

from cli.softphone.caller_audio import load_utterance


class Clip(NamedTuple):
    text: str
    ulaw: bytes


def build_clip_command(run: Callable[[list[Clip], int], None]) -> click.Command:
    """Wrap `run` in a command that takes MANIFEST, SET and --at-once."""

    @click.command(help=run.__doc__, epilog=__doc__)
    @click.argument("manifest", type=click.Path(exists=True, dir_okay=False, path_type=Path))
    @click.argument("set_name", metavar="SET")
    @click.option("--at-once", "concurrency", default=4, help="Concurrent calls.")
    def main(manifest: Path, set_name: str, concurrency: int) -> None:
        entries = (
            entry for entry in map(json.loads, manifest.read_text().splitlines()) if entry["set"] == set_name
        )
        run(
            [Clip(entry["text"], load_utterance(manifest.parent / entry["file"])) for entry in entries],
            concurrency,
        )

    return main
