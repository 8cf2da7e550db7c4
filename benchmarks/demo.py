"""Accuracy of the demo agent's actions: `python -m benchmarks.demo REQUESTS.yaml`."""

from itertools import cycle, islice
from pathlib import Path

import click
import yaml

from benchmarks.demo_calls import call_demo_agent, format_latency_summary
from benchmarks.demo_voices import DEVELOPMENT_VOICES, HELD_OUT_VOICES, synthesize_ulaw


def _get_action_category(action: str) -> str:
    if action in ("decline", "hang up"):
        return action
    return "transfer" if action.isdigit() else "answer"


@click.command()
@click.argument("requests", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--held-out-voices", is_flag=True, help="Use the voices that nothing was tuned on.")
@click.option("--rounds", default=1, help="Say each request this many times, in another voice each time.")
@click.option("--at-once", "concurrency", default=4, help="Concurrent calls.")
def main(requests: Path, held_out_voices: bool, rounds: int, concurrency: int) -> None:
    """Say each request on a separate call to the running hub. REQUESTS lists them by expected action."""
    requests_by_action = yaml.safe_load(requests.read_text())
    cases = [
        (str(action), text)
        for action, texts in requests_by_action.items()
        for text in texts
        for _ in range(rounds)
    ]
    voices = list(islice(cycle(HELD_OUT_VOICES if held_out_voices else DEVELOPMENT_VOICES), len(cases)))
    audio = [synthesize_ulaw(voice, text) for voice, (_, text) in zip(voices, cases, strict=True)]
    results = call_demo_agent(audio, concurrency)

    outcomes_by_group: dict[str, list[bool]] = {"all": []}
    for (action, text), voice, result in zip(cases, voices, results, strict=True):
        category = _get_action_category(action)
        for group in ("all", category, voice):
            outcomes_by_group.setdefault(group, []).append(result.action == action)
        if result.action != action:
            click.echo(
                f"{voice}: {text}\n  transcript: {result.transcript}\n"
                f"  expected {action}, got {result.action}"
            )
    for group, outcomes in sorted(outcomes_by_group.items()):
        click.echo(f"{group}: {sum(outcomes)} of {len(outcomes)}")
    click.echo(format_latency_summary(results))


if __name__ == "__main__":
    main()
