"""Fixtures that start the real model servers. One process of each role serves the whole test run."""

import atexit
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from hub.core.settings import get_settings
from hub.providers.builtin.client import are_models_ready
from hub.providers.builtin.provider import BuiltinProvider
from tests.support.waiting import wait_until


@cache
def _start_model_server(name, *arguments):
    directory = tempfile.TemporaryDirectory()
    process = subprocess.Popen(
        [sys.executable, "-m", "workers.models", *arguments],
        env=os.environ | {"AIHUB_DATA_DIR": directory.name},
    )
    atexit.register(lambda: (process.terminate(), process.wait(), directory.cleanup()))
    socket = Path(directory.name, "run", f"{name}.sock")
    wait_until(lambda: socket.exists() or process.poll() is not None, 100)
    assert process.poll() is None
    return socket


@pytest.fixture
def models(set_env):
    """Return the built-in provider, with the shared server linked at this test's socket path."""
    get_settings().get_socket_path("models").symlink_to(_start_model_server("models"))
    wait_until(are_models_ready, 100)
    return BuiltinProvider(BuiltinProvider.info.default_url, {})


@pytest.fixture
def batch_models(models):
    """Also start the batch server. Tests should use whisper-tiny and smollm2-135m-instruct."""
    get_settings().get_socket_path("batch-models").symlink_to(_start_model_server("batch-models", "batches"))
    return models
