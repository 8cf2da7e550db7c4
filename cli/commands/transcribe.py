"""`aihub transcribe`: uploads audio files, and prints their transcripts."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from cli.common.bootstrap import open_existing_session
from cli.common.terminal import sanitize_terminal_text
from hub.config.upload_metadata import UploadMetadata
from hub.core.redis_client import get_redis
from hub.db.tables import CallRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, JsonObject
from hub.services.calls import audio_import, post_processing
from hub.services.jobs.queue import find_job

POLL_INTERVAL_SECONDS = 0.1


class FileTranscriptionError(Exception):
    """One file could not be transcribed. The message has its name and the reason."""


def run_transcribe(tenant: str, files: Sequence[str], *, as_json: bool) -> None:
    with open_existing_session(with_files=True) as session:
        tenant_scope = TenantScope.from_slug(session, tenant)
        # Check with a placeholder call, so that nothing is stored if transcription is unavailable.
        if reason := post_processing.get_transcript_unavailable_reason(
            tenant_scope, CallRow(recording="to come")
        ):
            raise click.ClickException(f"{reason} See Call Transcription in the settings of {tenant}.")
        get_redis().ping()
        # Upload every file first, so that the workers do not idle while results are printed.
        calls = [_upload_file(tenant_scope, file) for file in files]
        successes = [
            _report_result(tenant_scope, file, call, as_json=as_json)
            for file, call in zip(files, calls, strict=True)
        ]
    if not all(successes):
        raise SystemExit(1)


def _upload_file(tenant_scope: TenantScope, file: str) -> CallRow | FileTranscriptionError:
    """Import `file` as a call and request its transcript. An error is returned, to be reported in order."""
    try:
        with Path(file).open("rb") as audio:
            call = audio_import.import_call_audio(
                tenant_scope, [audio_import.UploadedAudio(audio, file)], UploadMetadata(), is_interactive=True
            ).call
    except InvalidInputError as error:
        return FileTranscriptionError(str(error))
    except OSError as error:
        return FileTranscriptionError(f"Cannot use {error.filename or file}: {error.strerror or error}.")
    with suppress(post_processing.RequestNotAllowedError):  # A duplicate that already has a transcript.
        post_processing.request_transcript(tenant_scope, call)
    tenant_scope.session.commit()
    return call


def _report_result(
    tenant_scope: TenantScope, file: str, call: CallRow | FileTranscriptionError, *, as_json: bool
) -> bool:
    """Wait for the transcript of `call` and print it, or print the error. Return whether it succeeded."""
    result: JsonObject = {"file": click.format_filename(file), "segments": []}
    try:
        if isinstance(call, FileTranscriptionError):
            raise call
        result |= {"call": call.id, "segments": _wait_for_transcript(tenant_scope, result["file"], call)}
    except FileTranscriptionError as error:
        result["error"] = click.format_filename(str(error))
        click.echo(f"Error: {sanitize_terminal_text(result['error'])}", err=True)
    if as_json:
        click.echo(json.dumps(result, ensure_ascii=False).encode())
    elif "error" not in result:
        _print_text(result["file"], result["segments"])
    return "error" not in result


def _wait_for_transcript(tenant_scope: TenantScope, name: str, call: CallRow) -> list[JsonObject]:
    """Poll the transcript job, printing its progress to stderr, and return the segments."""
    last_status = ""
    while job := find_job(tenant_scope, "transcript", call.id):
        if job.due_at is None:
            raise FileTranscriptionError(f"{name} was not transcribed. {job.error_message}")
        status = f"{job.error_message} Trying again." if job.error_message else job.progress
        if status and status != last_status:
            click.echo(sanitize_terminal_text(f"{name}: {status}"), err=True)
            last_status = status
        tenant_scope.session.rollback()
        get_redis().ping()  # Raises if the hub has stopped, in which case the job would never finish.
        time.sleep(POLL_INTERVAL_SECONDS)
    tenant_scope.session.expire(call)
    if not call.transcript:
        reason = post_processing.get_transcript_unavailable_reason(tenant_scope, call)
        raise FileTranscriptionError(f"{name} was not transcribed. {reason}".strip())
    return [
        {key: segment[key] for key in ("speaker", "start", "end", "text")}
        for segment in call.transcript.segments
    ]


def _print_text(name: str, segments: list[JsonObject]) -> None:
    click.secho(sanitize_terminal_text(name), bold=True)
    for segment in segments:
        minutes, seconds = divmod(int(segment["start"]), 60)
        speaker = "" if segment["speaker"] == "mixed" else f"{segment['speaker'].capitalize()}: "
        click.echo(f"{minutes:3}:{seconds:02}  {speaker}{sanitize_terminal_text(segment['text'])}")
    if not segments:
        click.echo("  Nothing was said.")
