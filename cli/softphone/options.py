"""The options of `aihub call`, separate from its implementation, which is slow to import."""

from collections.abc import Iterator
from pathlib import Path

import click

from hub.core import gc_tuning


class _OrderedOptionsCommand(click.Command):
    """Records the order of options, since click groups the values of --say and --play separately."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        ctx.meta["order"] = [option.name for option in order]
        return super().parse_args(ctx, args)


@click.command("call", cls=_OrderedOptionsCommand)
@click.argument("number")
@click.option("--tenant", default="demo", show_default=True, help="The tenant whose number it is.")
@click.option("--from", "caller", default="", metavar="NUMBER", help="Call from this number.")
@click.option("--say", multiple=True, metavar="TEXT", help="Say this, in the built-in provider's voice.")
@click.option(
    "--play",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Play this audio file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.pass_context
def place_call(
    context: click.Context,
    number: str,
    tenant: str,
    caller: str,
    say: tuple[str, ...],
    play: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Call the running hub over SIP, and print the transcript.

    Repeat and mix --say and --play. Each waits for the agent to finish speaking.
    """
    with gc_tuning.suspend_gc():
        from cli.softphone.command import run_call

    values_by_option: dict[str, Iterator[str | Path]] = {"say": iter(say), "play": iter(play)}
    utterances = [next(values_by_option[name]) for name in context.meta["order"] if name in values_by_option]
    run_call(number, tenant, utterances, caller=caller, as_json=as_json)
