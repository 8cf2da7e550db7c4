"""`aihub key rotate` and `aihub key retire`."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click
from sqlalchemy.orm import Session

from cli.common.bootstrap import is_redis_in_use, open_existing_session
from hub.cluster import node_registry
from hub.core import keyring
from hub.core.settings import get_settings
from hub.services.audit.log import OPERATOR_ACTOR, record_audit_entry
from hub.services.installation import key_rotation
from hub.services.tenant_config import publisher

MAX_CALL_HOURS = 5
MULTI_HOST_HINT = 'Follow "On many machines" under "The secret key" in docs/operations/data.md.'


def rotate_secret_key(*, only_machine: bool) -> None:
    """Generate a new secret key and re-encrypt all secrets. The old key stays valid for decryption."""
    with _lock_keys() as session:
        keys = keyring.read_keyring()
        if not keys.old:  # If an old key exists, this resumes an interrupted rotation.
            if get_settings().secret_key:
                raise click.ClickException(
                    f"The key is in AIHUB_SECRET_KEY, and AIHUB_OLD_SECRET_KEY is not set. {MULTI_HOST_HINT}"
                )
            if get_settings().external_redis_url and not only_machine:
                raise click.ClickException(
                    f"Other machines would lack the new key. {MULTI_HOST_HINT} "
                    "If there are none, add --only-machine."
                )
            keyring.write_key_file(keyring.generate_key(), keys.current)
        row_count = _reencrypt_secrets(session, "rotated")
    click.echo(
        f"All secrets are under the new key ({row_count:,} rows changed). Everyone must sign in again."
    )
    click.echo("Calls in progress still need the old key. Once they have ended, run `aihub key retire`.")


def retire_old_secret_key(*, force: bool) -> None:
    """Remove the old secret key. Unless `force` is set, refuse while a call may still need it."""
    with _lock_keys() as session:
        keys = keyring.read_keyring()
        if not keys.old:
            raise click.ClickException("There is no old key. A rotation starts with `aihub key rotate`.")
        is_key_in_file = not get_settings().old_secret_key
        if is_key_in_file and not force and _may_calls_need_old_key():
            raise click.ClickException(
                "Calls are in progress, and some may be from before the rotation. Try again when there are "
                f"none, or {MAX_CALL_HOURS} hours after it, or add --now."
            )
        _reencrypt_secrets(session, "retired")
        if is_key_in_file:
            keyring.write_key_file(keys.current)
    click.echo(
        "The old key is gone. Make a new backup."
        if is_key_in_file
        else "Nothing stored needs the old key. Remove AIHUB_OLD_SECRET_KEY on each machine, and restart it."
    )


@contextmanager
def _lock_keys() -> Iterator[Session]:
    """Yield a session under a file lock, so that concurrent rotations cannot each generate a key."""
    with open_existing_session() as session, (get_settings().run_dir / "key.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield session


def _reencrypt_secrets(session: Session, action: str) -> int:
    """Re-encrypt all secrets, wait for the nodes to load them, and return the changed row count."""
    result = key_rotation.reencrypt_all_secrets(session)
    if is_redis_in_use():
        publisher.republish_stale_snapshots(session)
        for tenant, revision in result.revisions.items():
            if stale_nodes := node_registry.wait_for_revision(tenant, revision):
                raise click.ClickException(
                    f"The node {stale_nodes[0].name} still has the old settings of {tenant}. "
                    "Both keys still work. Look at its log, and run this again."
                )
    record_audit_entry(session, OPERATOR_ACTOR, None, action, "the secret key")
    session.commit()
    return result.row_count


def _may_calls_need_old_key() -> bool:
    is_rotation_recent = time.time() - keyring.get_key_file_path().stat().st_mtime < MAX_CALL_HOURS * 3600
    return (
        is_rotation_recent
        and is_redis_in_use()
        and any(node.calls for node in node_registry.list_running_nodes())
    )
