"""The `aihub` command and the options of its subcommands.

Command names are public, so each is explicit. Docstrings are the `--help` text. Each command imports its
implementation when it runs, so that `--help` starts quickly.
"""

import os
import sys
from pathlib import Path

import click

from cli.softphone.options import place_call
from hub.core import gc_tuning


@click.group("aihub", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aihub")
def run_cli() -> None:
    """AI voice agents for any phone system."""


@run_cli.command("up")
@click.option("--no-demo", is_flag=True, help="Do not create the demo tenant.")
@click.option("--no-models", is_flag=True, help="Do not download or run the built-in models.")
@click.option("--only", metavar="TYPES", help="Run only these of web, media, worker, jobs and batches.")
@click.option("--accept-loss", is_flag=True, help="Start although the secret key or the files are lost.")
def start_hub(no_demo: bool, no_models: bool, only: str | None, accept_loss: bool) -> None:
    """Set up what is missing, and run the hub. SIGTERM lets calls finish, and Ctrl-C stops at once."""
    with gc_tuning.suspend_gc():
        from cli.supervisor.command import run_hub

    run_hub(with_demo=not no_demo, with_models=not no_models, only=only, accept_loss=accept_loss)


@run_cli.command("models")
@click.option("--multilingual", is_flag=True, help="Also the one that searches knowledge in other languages.")
@click.argument("names", nargs=-1, metavar="[MODEL]...")
def prefetch_models(multilingual: bool, names: tuple[str, ...]) -> None:
    """Download the built-in models now, and not at the first start.

    Name any of the large ones too, such as whisper-small or smollm2-1.7b-instruct.
    """
    with gc_tuning.suspend_gc():
        from cli.commands.models import download_models

    download_models(names, multilingual=multilingual)


@run_cli.command("apply")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--prune", is_flag=True, help="Also delete what the file does not list.")
def apply_tenant(file: Path, prune: bool) -> None:
    """Create or update a tenant from a YAML file."""
    with gc_tuning.suspend_gc():
        from cli.commands import tenants

    tenants.run_apply(file, prune=prune)


@run_cli.command("export")
@click.argument("tenant")
def export_tenant(tenant: str) -> None:
    """Print a tenant as YAML, without its secrets."""
    with gc_tuning.suspend_gc():
        from cli.commands import tenants

    tenants.run_export(tenant)


@run_cli.command("check")
@click.argument("agents", nargs=-1, metavar="[AGENT]...")
@click.option("--tenant", default="demo", show_default=True, help="The tenant whose agents they are.")
@click.option("--draft", is_flag=True, help="Check the drafts, and not what is published.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each check.")
def check_agents(agents: tuple[str, ...], tenant: str, draft: bool, as_json: bool) -> None:
    """Run agents' saved checks on the running hub, and exit with 1 if any fails."""
    with gc_tuning.suspend_gc():
        from cli.commands.check import run_checks

    run_checks(tenant, agents, draft=draft, as_json=as_json)


@run_cli.command("doctor")
@click.option("--tenant", help="The tenant whose providers are tried.  [default: demo]")
@click.option("--only", type=click.Choice(["hub", "providers"]), help="Leave the other half out.")
def diagnose_hub(tenant: str | None, only: str | None) -> None:
    """Check the hub, running or not, and try a tenant's providers. Exit with 1 if anything fails."""
    with gc_tuning.suspend_gc():
        from cli.commands.doctor import run_doctor

    run_doctor(tenant, only)


@run_cli.command("transcribe")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False))
@click.option("--tenant", default="demo", show_default=True, help="The tenant whose calls they become.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file.")
def transcribe_files(files: tuple[str, ...], tenant: str, as_json: bool) -> None:
    """Transcribe recordings on the running hub, and exit with 1 if any fails."""
    with gc_tuning.suspend_gc():
        from cli.commands.transcribe import run_transcribe

    run_transcribe(tenant, files, as_json=as_json)


@run_cli.command(
    "watch", help="Upload the recordings and voicemail that appear in a PBX's folder. It is only read."
)
@click.argument(
    "directory",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
)
@click.option("--tenant", default="demo", show_default=True, help="The tenant whose calls they become.")
@click.option("--url", help="The address of a hub on another machine, such as https://hub.example.com.")
@click.option("--token", envvar="AIHUB_TOKEN", show_envvar=True, help="The tenant's API token, for --url.")
@click.option("--once", is_flag=True, help="Take what is finished now, and stop.")
def watch_directory(directory: Path, tenant: str, url: str | None, token: str | None, once: bool) -> None:
    with gc_tuning.suspend_gc():
        from cli.watch.command import run_watch

    run_watch(directory, tenant, url, token, once=once)


@run_cli.command("token")
@click.argument("tenant", required=False)
@click.option("--system", is_flag=True, help="Make a system token, which opens every tenant.")
@click.option("--name", default="", help="The program that will use it.")
@click.option(
    "--access", "access_level", default="all", show_default=True, help="Or only report_calls, or read_calls."
)
def create_token(tenant: str | None, system: bool, name: str, access_level: str) -> None:
    """Print a new API token for a tenant, or for the system."""
    with gc_tuning.suspend_gc():
        from cli.commands import credentials

    if system == (tenant is not None):
        raise click.UsageError("Give either a tenant or --system.")
    click.echo(credentials.create_api_token(tenant, name, access_level))


@run_cli.command("password")
@click.argument("user")
def reset_password(user: str) -> None:
    """Reset a user's password, and print the new one."""
    with gc_tuning.suspend_gc():
        from cli.commands import credentials

    click.echo(credentials.reset_user_password(user))


@run_cli.command("reset-two-factor")
@click.argument("user")
def reset_two_factor(user: str) -> None:
    """Turn off two-factor sign-in for a user who has lost their app and recovery codes."""
    with gc_tuning.suspend_gc():
        from cli.commands import credentials

    credentials.reset_user_two_factor(user)
    click.echo(f"{user} can now sign in with their password alone.")


@run_cli.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def create_backup(file: Path) -> None:
    """Write the database, the files and the secret key to one file. The hub may be running."""
    with gc_tuning.suspend_gc():
        from cli.commands.backup import run_backup

    run_backup(file)


@run_cli.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore_backup(file: Path) -> None:
    """Fill an empty hub from a backup."""
    with gc_tuning.suspend_gc():
        from cli.commands.backup import run_restore

    run_restore(file)


@run_cli.command("erase")
@click.argument("tenant")
@click.argument("number", required=False)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--vacuum", is_flag=True, help="Rewrite even a large SQLite file. Every write waits for it.")
def erase_number(tenant: str, number: str | None, yes: bool, vacuum: bool) -> None:
    """Erase a phone number's calls. Leave the number out to keep it from the shell's history."""
    with gc_tuning.suspend_gc():
        from cli.commands.erase import run_erase

    run_erase(tenant, number, confirmed=yes, vacuum=vacuum)


@run_cli.group("key")
def manage_key() -> None:
    """Replace the secret key."""


@manage_key.command("rotate")
@click.option("--only-machine", is_flag=True, help="REDIS_URL is set, but no other machine has the key.")
def rotate_key(only_machine: bool) -> None:
    """Seal every secret with a new key. The old one works until it is retired."""
    with gc_tuning.suspend_gc():
        from cli.commands import keys

    keys.rotate_secret_key(only_machine=only_machine)


@manage_key.command("retire")
@click.option("--now", is_flag=True, help="Even if calls that began before the rotation may be going on.")
def retire_key(now: bool) -> None:
    """Drop the old key."""
    with gc_tuning.suspend_gc():
        from cli.commands import keys

    keys.retire_old_secret_key(force=now)


run_cli.add_command(place_call)


def main() -> None:
    """Run the CLI, and print errors that the operator can fix without a traceback."""
    os.umask(0o077)  # Recordings, the database and the secret key must be private to this user.
    try:
        run_cli()
    except Exception as error:
        from cli.common.errors import format_operator_error

        lines = format_operator_error(error)
        if not lines:
            raise
        sys.exit("\n".join(f"Error: {line}" for line in lines))
