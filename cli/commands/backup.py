"""`aihub backup` and `aihub restore`."""

import shutil
import signal
import sys
from pathlib import Path

import click

from cli.common import preflight
from cli.common.bootstrap import create_data_directory, require_installation
from hub.core.redis_client import get_redis
from hub.core.settings import get_settings
from hub.db.engine import open_session
from hub.db.search import full_text
from hub.services.backup.create import create_backup
from hub.services.backup.restore import restore_backup
from hub.services.installation import identity_check
from hub.services.tenant_config import publisher


def run_backup(file: Path) -> None:
    require_installation()
    _exit_on_termination_signals()
    counts = create_backup(file)
    click.echo(
        f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB). It holds the database, the secret key, "
        f"files ({counts['files']:,}) and unfiled calls ({counts['spooled_calls']:,}). Keep it private."
    )


def run_restore(file: Path) -> None:
    """Restore the backup in `file` into an empty installation, and rebuild the derived state."""
    create_data_directory()
    _exit_on_termination_signals()
    with preflight.lock_data_directory():
        if get_settings().external_redis_url:
            get_redis().ping()
        manifest = restore_backup(file)
        shutil.rmtree(get_settings().data_dir / "plans", ignore_errors=True)
        with open_session() as session:
            if get_settings().external_redis_url:  # It may hold config snapshots newer than the backup.
                identity_check.check_redis(session)
                publisher.republish_stale_snapshots(session)
            full_text.index_stale_passages(session)
    click.echo(
        f"Restored the backup of {manifest.made_at:%Y-%m-%d %H:%M} UTC. Start the hub with `aihub up`."
    )


def _exit_on_termination_signals() -> None:
    """Turn SIGTERM and SIGHUP into `SystemExit`, so that cleanup handlers run."""
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) == signal.SIG_DFL:  # nohup ignores SIGHUP, which must stay so.
            signal.signal(signal_number, lambda *_: sys.exit("Error: Stopped before the end."))
