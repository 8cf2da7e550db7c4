"""Saves SIP registrations across a restart of the private Redis, which has no persistence."""

import logging
import time
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from redis import RedisError

from hub.cluster import leases
from hub.cluster.leases import Lease
from hub.core.settings import get_settings

_SNAPSHOT_ADAPTER = TypeAdapter(list[tuple[str, str, Lease]])

log = logging.getLogger("aihub")


def save_registrations() -> None:
    try:
        if registrations := list(leases.iter_all_phone_leases()):
            _get_snapshot_path().write_bytes(_SNAPSHOT_ADAPTER.dump_json(registrations))
    except (OSError, RedisError) as error:
        log.warning("Phones will be out of reach until they register again: %s", error)


def restore_registrations() -> None:
    """Write the unexpired saved registrations to Redis, and delete the snapshot file."""
    if not _get_snapshot_path().exists():
        return
    try:
        registrations = _SNAPSHOT_ADAPTER.validate_json(_get_snapshot_path().read_bytes())
        leases.write_leases(
            (key, member, lease) for key, member, lease in registrations if lease.expires_at > time.time()
        )
    except OSError, RedisError, ValidationError:
        log.warning("Phones are out of reach until they register again.")
    _get_snapshot_path().unlink()


def _get_snapshot_path() -> Path:
    return get_settings().run_dir / "phones.json"
