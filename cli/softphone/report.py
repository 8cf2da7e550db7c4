"""Output of an ingested call, as text or JSON."""

import json

import click

from cli.common.terminal import sanitize_terminal_text
from hub.cdr.events import NoteEvent
from hub.db.tables import CallRow
from hub.services.calls.queries import list_utterances

_DISCONNECT_MESSAGES = {
    "caller": "The caller hung up.",
    "callee": "The person who answered hung up.",
    "agent": "The agent hung up.",
    "system": "The hub ended the call.",
}


def print_call_json(call: CallRow) -> None:
    transcript = [
        {"speaker": utterance.speaker, "text": utterance.text}
        for leg in call.legs
        for utterance in list_utterances(leg)
    ]
    result = {"outcome": call.outcome, "transferred_to": call.transferred_to, "transcript": transcript}
    click.echo(json.dumps(result, ensure_ascii=False))


def print_call_text(call: CallRow) -> None:
    for leg in call.legs:
        for utterance in list_utterances(leg):
            speaker = click.style(f"{utterance.speaker.capitalize()}:".ljust(7), bold=True)
            suffix = " (interrupted)" if utterance.interrupted else ""
            click.echo(f"{speaker} {sanitize_terminal_text(utterance.text)}{suffix}")
    if call.outcome != "failed":
        disconnect_message = _DISCONNECT_MESSAGES.get(call.disconnected_by, "The call was transferred.")
        click.secho(
            f"Transferred to {call.transferred_to}." if call.transferred_to else disconnect_message, dim=True
        )


def get_call_errors(call: CallRow) -> list[str]:
    """Return the reason that `call` was missed, if it was, and its error notes."""
    errors = []
    if call.outcome == "missed":
        errors.append(f"Nobody answered ({call.outcome_detail.replace('_', ' ')}).")
    for event in call.entries:
        if isinstance(event, NoteEvent) and event.problem:
            errors.append(sanitize_terminal_text(event.text))
    return errors
