"""Fixtures for the CLI tests."""

import os
import sys

import pytest

from cli.main import main
from tests.doubles.openai import OpenAIServer
from tests.support.health import disk  # noqa: F401
from tests.support.ports import allocate_port


@pytest.fixture
def run_aihub(capsys, monkeypatch, set_env):
    """Yield a function that runs a command in-process and returns its stdout, or its error if `fails`."""

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["aihub", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output, errors = capsys.readouterr()
        code = exit_info.value.code
        assert bool(code) == fails, (code, errors)
        if not fails:
            return output
        return (code if isinstance(code, str) else errors).strip()

    set_env(
        VOICE_KEY="sk-secret",
        AIHUB_HTTP_BIND=f"127.0.0.1:{allocate_port()}",
        AIHUB_STREAM_BIND=f"127.0.0.1:{allocate_port()}",
        AIHUB_SIP_BIND=f"127.0.0.1:{allocate_port()}",
    )
    umask = os.umask(0o022)
    yield run
    os.umask(umask)


@pytest.fixture
def openai(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with OpenAIServer() as server:
        yield server
