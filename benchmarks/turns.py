"""Compares endpointing methods on the running hub: `python -m benchmarks.turns MANIFEST SET`."""

import re
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
import numpy as np
import yaml

from benchmarks.clips import Clip, build_clip_command
from benchmarks.softphone_calls import place_calls
from cli.commands import tenants
from hub.audio import g711
from hub.db.tables import CallRow
from hub.services.calls import queries as call_queries

TENANT_FILE = Path(__file__).with_suffix(".yaml")
PAUSE_SECONDS = (0.4, 0.7)


class TurnResult(NamedTuple):
    is_false_endpoint: bool  # The agent started to reply before the sentence ended.
    latency: float


@build_clip_command
def main(clips: list[Clip], concurrency: int) -> None:
    """Play each one-sentence clip whole, and with a pause."""
    sentences = [clip.ulaw for clip in clips if _is_one_sentence(clip.text)]
    tenants.run_apply(TENANT_FILE, prune=False)
    for agent in yaml.safe_load(TENANT_FILE.read_text())["agents"]:
        for pause in (0, *PAUSE_SECONDS):
            audio = [_insert_pause(sentence, pause) for sentence in sentences]
            turns = place_calls(
                "turns",
                agent["number"],
                audio,
                _evaluate_turn,
                concurrency=concurrency,
                agent_speaks_first=False,
            )
            false_endpoints = sum(turn.is_false_endpoint for turn in turns)
            click.echo(
                f"{agent['name']}, caller's pause {pause} s: false endpoints on {false_endpoints} "
                f"of {len(turns)}, median response latency {median(turn.latency for turn in turns):.2f} s"
            )


def _is_one_sentence(text: str) -> bool:
    return bool(re.fullmatch(r"([\w'-]+ ){4,14}[\w'-]+[.?]", text))


def _insert_pause(ulaw: bytes, seconds: float) -> bytes:
    """Insert `seconds` of silence at the quietest frame of the middle third, usually between words."""
    frames = g711.decode(ulaw[: len(ulaw) // g711.FRAME_BYTES * g711.FRAME_BYTES]).reshape(
        -1, g711.FRAME_BYTES
    )
    third = len(frames) // 3
    pause_offset = (third + int(np.argmin(frames[third : 2 * third].std(axis=1)))) * g711.FRAME_BYTES
    return ulaw[:pause_offset] + g711.SILENCE * round(seconds / g711.FRAME_SECONDS) + ulaw[pause_offset:]


def _evaluate_turn(call: CallRow) -> TurnResult:
    utterances = call_queries.list_utterances(call.legs[0])
    latencies = [utterance.delay for utterance in utterances if utterance.delay is not None]
    return TurnResult(
        sum(utterance.speaker == "caller" for utterance in utterances) > 1,
        latencies[-1] if latencies else float("inf"),
    )


if __name__ == "__main__":
    main()
