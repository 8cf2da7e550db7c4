"""Exclusion of import-time objects, which live as long as the process, from garbage collection.

Scanning them takes a sixth of the start-up time, and later causes occasional 200 ms pauses in requests.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def disable_gc() -> None:
    gc.disable()


def freeze_and_enable_gc() -> None:
    """Move all existing objects to the permanent generation, and enable the collector again."""
    gc.freeze()
    gc.enable()


@contextmanager
def suspend_gc() -> Iterator[None]:
    """Disable the collector during the block, and exempt the objects that exist at its end."""
    disable_gc()
    try:
        yield
    finally:
        freeze_and_enable_gc()
