"""The polling loop of `aihub watch`."""

import hashlib
import logging
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import click

from cli.watch.upload_clients import HttpUploadClient, HubUnavailableError, LocalUploadClient, UploadClient
from cli.watch.upload_state import UploadStateStore
from cli.watch.watcher import DirectoryWatcher
from cli.watch.write_completion import CLOSED_FILE_IDLE_SECONDS
from hub.core import logging_config
from hub.core.settings import get_settings

log = logging.getLogger(__name__)

POLL_INTERVAL_SECONDS = 1
MAX_BACKOFF_SECONDS = 30


def run_watch(directory: Path, tenant: str, url: str | None, token: str | None, *, once: bool) -> None:
    """Upload recordings from `directory`, through the API at `url` or else to the local database."""
    client = _create_http_client(url, tenant, (token or "").strip()) if url else LocalUploadClient(tenant)
    logging_config.configure_logging()
    state_name = hashlib.sha256(os.fsencode(f"{url} {tenant} {directory}")).hexdigest()[:16]
    watcher = DirectoryWatcher(
        directory, client, UploadStateStore(get_settings().data_dir / "watch" / f"{state_name}.db")
    )
    if once:
        _upload_existing_files(watcher)
    else:
        log.info("Watching %s for %s.", directory, tenant)
        with suppress(KeyboardInterrupt):
            _watch_forever(watcher)


def _create_http_client(url: str, tenant: str, token: str) -> UploadClient:
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[!-~]*)?", url):
        raise click.UsageError("Write --url as https://hub.example.com.")
    if not re.fullmatch(r"[!-~]+", token):
        raise click.UsageError("--url needs the tenant's API token, in AIHUB_TOKEN or --token.")
    client = HttpUploadClient(url, tenant, token)
    with suppress(HubUnavailableError):
        client.check_access()
    return client


def _watch_forever(watcher: DirectoryWatcher) -> None:
    backoff_seconds = POLL_INTERVAL_SECONDS
    while True:
        try:
            has_backlog = watcher.scan_and_upload()
        except HubUnavailableError as error:
            backoff_seconds = min(2 * backoff_seconds, MAX_BACKOFF_SECONDS)
            log.warning("The hub takes nothing: %s. Trying again in %d s.", error, backoff_seconds)
            time.sleep(backoff_seconds)
        else:
            backoff_seconds = POLL_INTERVAL_SECONDS
            time.sleep(0 if has_backlog else POLL_INTERVAL_SECONDS)


def _upload_existing_files(watcher: DirectoryWatcher) -> None:
    try:
        for _ in range(2):  # The second pass uploads files that had only just been closed.
            time.sleep(CLOSED_FILE_IDLE_SECONDS if watcher.pending else 0)
            while watcher.scan_and_upload():
                pass
    except HubUnavailableError as error:
        raise click.ClickException(f"The hub takes nothing: {error}.") from None
    for key in watcher.pending.keys() - watcher.rejected.keys():
        log.info("%r may still be open, so it is left for next time.", key)
    if watcher.rejected:
        raise SystemExit(1)
