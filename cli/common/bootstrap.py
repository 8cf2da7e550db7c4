"""Initialization of the data directory, the secret key and the database for CLI commands."""

import fcntl
from contextlib import suppress

import click
from redis import RedisError
from sqlalchemy.orm import Session

from hub.core import crypto
from hub.core.redis_client import get_redis
from hub.core.settings import DATABASE_FILE, get_settings
from hub.db.engine import migrate_database, open_session
from hub.services.backup.restore import get_restore_marker_path
from hub.services.installation import identity_check


def create_data_directory() -> None:
    directory = get_settings().data_dir
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A non-empty directory may be shared, so its mode is kept. The umask makes the hub's files private.
    if not any(directory.iterdir()):
        with suppress(PermissionError):  # A mounted volume may have another owner.
            directory.chmod(0o700)


def open_initialized_session(*, accept_loss: bool = False, with_files: bool = False) -> Session:
    """Create whatever is missing, migrate the database, and open a session.

    Args:
        accept_loss: Reset the installation's identity, although its secret key or files are lost.
        with_files: Also verify the storage backend. Required by commands that change stored files.
    """
    create_data_directory()
    if get_restore_marker_path().exists():
        raise click.ClickException("A restore is under way or was cut short. Run `aihub restore` to its end.")
    with (get_settings().run_dir / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        crypto.ensure_secret_key()
        migrate_database()
        with identity_check.hold_startup_lock(), open_session() as session:
            if accept_loss:
                identity_check.reset_identity(session)
            identity_check.check_secret_key(session)
            if with_files:
                identity_check.check_storage(session)
    return open_session()


def open_existing_session(*, with_files: bool = False) -> Session:
    """Open a session as `open_initialized_session` does, but never create an installation."""
    require_installation()
    return open_initialized_session(with_files=with_files)


def require_installation() -> None:
    """Fail if there is no database, which most often means that AIHUB_DATA_DIR is wrong."""
    directory = get_settings().data_dir
    if not (get_settings().external_database_url or (directory / DATABASE_FILE).exists()):
        raise click.ClickException(
            f"There is no hub in {directory}. "
            "Set AIHUB_DATA_DIR to its folder, which is ./data for `make run`."
        )


def is_redis_in_use() -> bool:
    """Return False if the private Redis is stopped, and so holds no data.

    Raises:
        RedisError: A shared Redis is unreachable. It may still hold data, so it cannot be skipped.
    """
    try:
        return bool(get_redis().ping())
    except RedisError:
        if get_settings().external_redis_url:
            raise
        return False
