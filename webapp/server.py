"""Gunicorn settings and hooks, loaded with `--config python:webapp.server`."""

from typing import Any

from hub.core import gc_tuning, logging_config

logging_config.configure_logging("web")
logger_class = "hub.core.gunicorn_logger.HubLogger"


def post_fork(server: Any, worker: Any) -> None:
    gc_tuning.disable_gc()


def post_worker_init(worker: Any) -> None:
    from hub.services.health.monitor import HealthMonitor  # Not imported in the master process.

    worker.health_monitor = HealthMonitor("web")
    gc_tuning.freeze_and_enable_gc()


def worker_exit(_: Any, worker: Any) -> None:
    if hasattr(worker, "health_monitor"):
        worker.health_monitor.stop()
