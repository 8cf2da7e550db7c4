"""Graceful shutdown of `aihub up`: the media nodes drain, then the worker ingests their calls."""

import logging
from contextlib import suppress

from redis import RedisError

from cli.supervisor import sd_notify
from cli.supervisor.process_manager import Supervisor
from cli.supervisor.procfile import STOP_ORDER
from hub.cdr.events import INGEST_ERROR_FILE
from hub.cluster import node_registry
from hub.core import host
from hub.core.settings import get_settings
from hub.text.pluralization import pluralize

HANGUP_GRACE_SECONDS = 5  # For a node to hang up the calls that outlast the drain deadline.
INGEST_TIMEOUT_SECONDS = 30
POST_DRAIN_SECONDS = 100  # Covers both values above, and STOP_TIMEOUT_SECONDS for each stop stage.

log = logging.getLogger("aihub")


def drain_calls(supervisor: Supervisor) -> None:
    """Wait for active calls to end, and then for the spool to empty, each up to its timeout."""
    with suppress(OSError):  # The disk may be full. The nodes also report that they are draining.
        get_settings().draining_flag_path.touch()
    sd_notify.notify_systemd(
        STOPPING=1, EXTEND_TIMEOUT_USEC=(get_settings().drain_seconds + POST_DRAIN_SECONDS) * 10**6
    )
    supervisor.drain_stage(
        STOP_ORDER["media"], get_settings().drain_seconds + HANGUP_GRACE_SECONDS, _describe_active_calls
    )
    supervisor.wait_while_busy(
        lambda: _count_spooled_calls(include_failed=False) > 0,
        INGEST_TIMEOUT_SECONDS,
        lambda: f"{pluralize(_count_spooled_calls(include_failed=False), 'call')} to be filed",
    )


def warn_about_spooled_calls() -> None:
    if count := _count_spooled_calls(include_failed=True):
        log.warning(
            "Keep %s. It holds %s to be filed at the next start.",
            get_settings().spool_dir,
            pluralize(count, "call"),
        )


def _describe_active_calls() -> str:
    try:
        count = sum(
            node.calls for node in node_registry.list_running_nodes() if host.is_local_node(node.name)
        )
    except RedisError:
        count = 0
    return f"{pluralize(count, 'call')} to end" if count else "the media nodes to finish"


def _count_spooled_calls(*, include_failed: bool) -> int:
    """Count the calls that await ingestion. `include_failed` adds those whose ingestion failed."""
    directories = get_settings().spool_dir.glob("*/[!.]*/")
    return sum(
        1 for directory in directories if include_failed or not (directory / INGEST_ERROR_FILE).exists()
    )
