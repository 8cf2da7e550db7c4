"""Lookup of the external programs that tests need."""

import shutil

import pytest


def require_program(program, package):
    """Return the path of `program`, or skip the test with a message that names `package`."""
    return shutil.which(program) or pytest.skip(f"{program} is missing: install the package {package}")


def require_redis():
    return shutil.which("valkey-server") or require_program("redis-server", "redis-server")
