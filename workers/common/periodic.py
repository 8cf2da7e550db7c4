"""Background threads that repeat a task alongside the worker's RQ queue."""

import logging
import time
from collections.abc import Callable, Mapping
from threading import Thread
from typing import NoReturn

from workers.common.errors import format_exception_line

log = logging.getLogger(__name__)

RETRY_DELAY_SECONDS = 2


def start_periodic_tasks(tasks: Mapping[str, Callable[[], None]]) -> None:
    """Repeat each task in its own thread, so that one that fails or hangs does not block the others.

    A task must sleep or block between iterations itself. Its key is a verb phrase, which is used in log
    lines.
    """
    for name, task in tasks.items():
        Thread(target=_run_forever, args=(name, task), name=name, daemon=True).start()


def _run_forever(name: str, task: Callable[[], None]) -> NoReturn:
    """Call `task` in a loop, logging only the first of consecutive failures and the recovery."""
    is_failing = False
    while True:
        try:
            task()
        except Exception as error:
            if not is_failing:
                log.warning("Cannot %s for now: %s", name, format_exception_line(error))
            is_failing = True
            time.sleep(RETRY_DELAY_SECONDS)
        else:
            if is_failing:
                log.info("Can %s again.", name)
            is_failing = False
