"""Free disk space on this host."""

import os
from typing import Self

from pydantic import BaseModel

from hub.core.settings import get_settings

# A disk is low or full if its free space is below both the fraction and the byte count.
LOW_FRACTION = 0.1
LOW_BYTES = 5 * 10**9
FULL_FRACTION = 0.02
FULL_BYTES = 20 * 10**6


class DiskUsage(BaseModel):
    folder: str  # The measured directory. The field name is public.
    free_bytes: int
    total_bytes: int

    @classmethod
    def from_directory(cls, directory: os.PathLike[str]) -> Self:
        stats = os.statvfs(directory)
        is_out_of_inodes = stats.f_files and not stats.f_favail
        return cls(
            folder=str(directory),
            free_bytes=0 if is_out_of_inodes else stats.f_bavail * stats.f_frsize,
            total_bytes=stats.f_blocks * stats.f_frsize,
        )

    @property
    def is_low(self) -> bool:
        return self.free_bytes < min(LOW_FRACTION * self.total_bytes, LOW_BYTES)

    @property
    def is_full(self) -> bool:
        return self.free_bytes < min(FULL_FRACTION * self.total_bytes, FULL_BYTES)

    @property
    def free_space_label(self) -> str:
        return f"{_format_size(self.free_bytes)} free of {_format_size(self.total_bytes)}"


def measure_disks() -> list[DiskUsage]:
    """Measure the data directory's file system, and those of the spool and file storage if they differ."""
    usage_by_device: dict[int, DiskUsage] = {}
    for directory in (get_settings().data_dir, get_settings().spool_dir, get_settings().data_dir / "files"):
        try:
            usage_by_device.setdefault(directory.stat().st_dev, DiskUsage.from_directory(directory))
        except OSError:  # The directory has not been created yet.
            continue
    return list(usage_by_device.values())


def _format_size(byte_count: int) -> str:
    return f"{byte_count / 10**9:,.1f} GB" if byte_count >= 10**9 else f"{byte_count // 10**6} MB"
