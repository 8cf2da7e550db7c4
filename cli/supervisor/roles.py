"""Selection of the process types that this host runs, and the checks that a multi-host setup needs."""

import logging
import time

import click

from hub.cluster import node_registry
from hub.core import host
from hub.core.settings import get_settings
from hub.db.engine import get_database_url

SELECTABLE_PROCESS_TYPES = ("web", "media", "worker", "jobs", "batches")

log = logging.getLogger("aihub")


def select_process_types(only: str | None, *, with_models: bool) -> set[str]:
    """Return the Procfile types in the `--only` list, with the types that they depend on.

    `media` needs `worker` to ingest its spool. The model servers listen on Unix sockets, so each host runs
    its own.
    """
    process_types = set(SELECTABLE_PROCESS_TYPES) if only is None else set(only.replace(",", " ").split())
    if not process_types or not process_types <= set(SELECTABLE_PROCESS_TYPES):
        raise click.ClickException(
            f"--only takes some of {', '.join(SELECTABLE_PROCESS_TYPES)}, with commas between."
        )
    if "media" in process_types:
        process_types.add("worker")
    if process_types != set(SELECTABLE_PROCESS_TYPES):
        _require_shared_services()
    if with_models and process_types - {"worker"}:
        process_types.add("models")
    if with_models and process_types & {"web", "jobs", "batches"}:
        process_types.add("batch-models")
    return process_types


def warn_about_missing_urls(process_types: set[str]) -> None:
    """Warn about unset URLs. This is no error: the other process may run here from another data directory."""
    if "media" in process_types and "web" not in process_types and not get_settings().web_urls:
        log.warning("Without AIHUB_WEB_URLS, agents search knowledge at %s.", get_settings().web_url)
    if "web" in process_types and "media" not in process_types and not get_settings().stream_url:
        log.warning("Without AIHUB_STREAM_URL, the tester and Twilio look for a media node on this host.")


def check_machine_name_unique() -> None:
    """Fail if another running host has this host's name.

    Nodes with the same name would take each other's registrations and notifications. An entry whose
    heartbeat does not advance was left by a killed node, so this waits for it to expire.
    """

    def get_heartbeat_times() -> set[float]:
        return {node.seen_at for node in node_registry.list_running_nodes() if host.is_local_node(node.name)}

    initial_times = get_heartbeat_times()
    deadline = time.monotonic() + node_registry.NODE_TTL_SECONDS
    while (current_times := get_heartbeat_times()) and time.monotonic() < deadline:
        if current_times - initial_times:
            raise click.ClickException(
                f"Another machine of this hub is named {host.get_host_name()}. "
                "Set AIHUB_MACHINE_NAME on this one."
            )
        time.sleep(0.1)


def _require_shared_services() -> None:
    is_configured_by_name = {
        "DATABASE_URL (PostgreSQL)": get_database_url().get_backend_name() == "postgresql",
        "REDIS_URL": bool(get_settings().external_redis_url),
    }
    if missing_names := [name for name, is_configured in is_configured_by_name.items() if not is_configured]:
        raise click.ClickException(
            f"With --only, other machines do the rest of the work, so set {' and '.join(missing_names)}."
        )
