"""Paths of the packaged data files, and a durable rename."""

import os
from pathlib import Path

_ROOT = Path(__file__).parents[2]


def get_package_data_path(name: str) -> Path:
    """Return the path of `name`: `static`, `templates`, `migrations` or `Procfile`.

    They are inside `webapp` in a wheel, and at the top level of a checkout.
    """
    wheel_path = _ROOT / "webapp" / name
    return wheel_path if wheel_path.exists() else _ROOT / name


def rename_durably(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, and fsync the directory so that the rename survives power loss."""
    source.replace(destination)
    directory_fd = os.open(destination.parent, os.O_RDONLY)
    try:
        os.fsync(directory_fd)
    finally:
        os.close(directory_fd)
