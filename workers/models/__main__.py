"""Entry point of the model servers: the default role serves live calls, and `batches` serves batch jobs."""

import os
import sys

import click
from flask import Flask
from gunicorn.app.base import BaseApplication

from hub.core import logging_config
from hub.core.settings import get_settings
from workers.models import downloads
from workers.models.concurrency_limit import MAX_PENDING_REQUESTS


class ModelServerApplication(BaseApplication):  # type: ignore[misc]
    """A gunicorn server for one of the two Flask apps, listening on a Unix socket."""

    def __init__(self, *, for_batches: bool) -> None:
        self._for_batches = for_batches
        super().__init__()

    def load_config(self) -> None:
        socket_path = get_settings().get_socket_path("batch-models" if self._for_batches else "models")
        options = {
            "bind": f"unix:{socket_path}",
            "worker_class": "gthread",
            "threads": 2 * MAX_PENDING_REQUESTS + 8,  # Both limiters full, plus threads to respond with 429.
            "keepalive": 75,  # Longer than the hub's clients keep an idle connection.
            "timeout": 120,  # Includes the time to load the models.
            "graceful_timeout": 2,
            "control_socket_disable": True,
            "logger_class": "hub.core.gunicorn_logger.HubLogger",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Load the app in the worker process, because onnxruntime's threads do not survive a fork.

        Requests wait in the socket's backlog until this returns.
        """
        # Deferred: these need the `local` extra, which `download_missing_files` has checked for.
        if self._for_batches:
            from workers.models.http.batch_app import create_app
        else:
            from workers.models.http.realtime_app import create_app

        return create_app()


@click.command()
@click.argument("role", type=click.Choice(["calls", "batches"]), default="calls")
@click.option("--nice", default=0, type=click.IntRange(0, 19), help="How far to lower its priority.")
def main(role: str, nice: int) -> None:
    logging_config.configure_logging("batch-models" if role == "batches" else "models")
    os.nice(nice)
    for_batches = role == "batches"
    try:
        downloads.download_missing_files(() if for_batches else downloads.DEFAULT_FILES)
    except downloads.ModelDownloadError as error:
        sys.exit(str(error))
    ModelServerApplication(for_batches=for_batches).run()


if __name__ == "__main__":
    main()
