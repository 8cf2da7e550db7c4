"""A node's on-disk cache of config snapshots, which lets it start and serve calls while Redis is down."""

import logging
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from hub.config.snapshot import ConfigSnapshot

log = logging.getLogger(__name__)


class ConfigCache:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._directory = directory

    def load_snapshots(self) -> Iterator[ConfigSnapshot]:
        for path in self._directory.glob("*.json"):
            try:
                yield ConfigSnapshot.model_validate_json(path.read_bytes())
            except OSError, ValidationError:
                log.warning("Cannot read the cached config snapshot %s. Its tenant's calls need Redis.", path)

    def save_snapshot(self, config: ConfigSnapshot) -> None:
        temporary_path = self._directory / f"{config.tenant}.new"
        try:
            temporary_path.write_text(config.model_dump_json(), "utf-8")
            temporary_path.replace(temporary_path.with_suffix(".json"))
        except OSError as error:
            log.warning("Applied the config snapshot of %s, but cannot cache it: %s", config.tenant, error)
