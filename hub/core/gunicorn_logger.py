"""A gunicorn logger class that propagates warnings and errors to the hub's root logger."""

import logging
from typing import Any

from gunicorn.glogging import Logger


class HubLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.loglevel = logging.WARNING
        self.error_log.setLevel(max(self.loglevel, logging.root.level))
        self.error_log.propagate = True
