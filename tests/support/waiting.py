"""Polling for conditions that other threads or processes make true."""

import time


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` and return its first truthy result. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Condition is still {result!r} after {timeout_seconds} s"
        time.sleep(0.02)
    return result
