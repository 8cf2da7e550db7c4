"""Runs the `aihub` command from a forkserver, since imports dominate the time of a short command."""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from cli.main import main

_forkserver_context = multiprocessing.get_context("forkserver")
_forkserver_context.set_forkserver_preload(
    [
        __name__,
        "alembic.command",
        "cli.commands.credentials",
        "cli.softphone.command",
        "cli.commands.tenants",
        "pytest",
    ]
)


def run_forked(command, *, env, cwd, timeout):
    """Run `command` like `subprocess.run(capture_output=True, text=True)`, in a forked process."""
    with TemporaryDirectory() as directory:
        output_paths = [Path(directory, name) for name in ("stdout", "stderr")]
        process = _forkserver_context.Process(
            target=_run_cli_in_child, args=(command, env, cwd, output_paths)
        )
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise TimeoutError(command)
        return CompletedProcess(command, process.exitcode, *(path.read_text() for path in output_paths))


def _run_cli_in_child(command, env, cwd, output_paths):
    for descriptor, path in enumerate(output_paths, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = command
    main()
