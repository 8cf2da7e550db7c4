"""Process supervision: restart with exponential backoff, staged shutdown, and no orphaned children."""

import logging
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Self

import click

log = logging.getLogger("aihub")

STOP_TIMEOUT_SECONDS = 15  # Per stop stage, before SIGKILL.
PROGRESS_LOG_INTERVAL_SECONDS = 20  # During a slow start or stop.
INITIAL_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 15
BACKOFF_RESET_SECONDS = 30  # The uptime after which a process's backoff returns to its initial value.

# The watchdog leads a child's process group. It kills the group when its stdin pipe closes, which happens
# even if the supervisor gets SIGKILL. The second SIGTERM tells a media node not to drain.
_WATCHDOG_SCRIPT = "trap '' TERM; read _; kill -s TERM 0; sleep 0.2; kill -s TERM 0; sleep 1; kill -s KILL 0"


class ChildProcess:
    """A command in its own process group, so that Ctrl-C reaches only the supervisor."""

    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.name = name
        self.command = command
        self.environment = environment
        self.started_at = 0.0
        self.backoff_seconds = 0.0
        self.restart_at: float | None = None

    def start(self, working_directory: Path, lock: IO[str]) -> None:
        self._watchdog = Popen(
            ["/bin/sh", "-c", _WATCHDOG_SCRIPT], stdin=PIPE, process_group=0, pass_fds=[lock.fileno()]
        )
        self.process = Popen(
            self.command,
            stdin=DEVNULL,
            cwd=working_directory,
            env=self.environment,
            process_group=self._watchdog.pid,
        )
        self.started_at = time.monotonic()
        self.restart_at = None

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    @property
    def exit_description(self) -> str:
        code = self.process.returncode
        return f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"

    def kill(self) -> None:
        """Kill the process and everything else in its process group."""
        if self._watchdog.returncode is None:  # Once it is reaped, its PID may have been reused.
            with suppress(ProcessLookupError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()
        self.process.wait()


class Supervisor:
    """A context manager that handles stop signals, and stops its children in stage order on exit."""

    def __init__(self, working_directory: Path, lock: IO[str]) -> None:
        """Run children in `working_directory`. `lock` stays held until the last of them has exited."""
        self._working_directory = working_directory
        self._lock = lock
        self._stages: dict[int, list[ChildProcess]] = {}
        self._stopping = False
        self.force_stop = False  # Set by SIGINT, SIGHUP or a second signal.

    def __enter__(self) -> Self:
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # nohup ignores SIGHUP, which must stay so.
            if signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN:
                signal.signal(signal_number, self._handle_stop_signal)
        return self

    def __exit__(self, *_: object) -> None:
        for _stage, children in sorted(self._stages.items()):
            self._stop_children(children)

    def start_child(self, child: ChildProcess, *, stage: int) -> None:
        """Start `child`. At shutdown, children with a lower `stage` are stopped first."""
        child.start(self._working_directory, self._lock)
        self._stages.setdefault(stage, []).append(child)

    def wait_until_ready(self, get_not_ready_reason: Callable[[], str | None]) -> bool:
        """Wait until `get_not_ready_reason` returns None. Return False if a stop signal comes first.

        Raises:
            click.ClickException: A child exited. A failure during startup is not retried.
        """
        next_log_at = time.monotonic() + PROGRESS_LOG_INTERVAL_SECONDS
        while not self._stopping:
            for child in self._list_children():
                if not child.is_running:
                    raise click.ClickException(
                        f"The {child.name} process {child.exit_description} while starting."
                    )
            if not (reason := get_not_ready_reason()):
                return True
            if time.monotonic() > next_log_at:
                log.info("Still starting. %s", reason)
                next_log_at += PROGRESS_LOG_INTERVAL_SECONDS
            time.sleep(0.05)
        return False

    def run(self) -> None:
        """Restart exited children until a stop signal."""
        while not self._stopping:
            self._restart_exited_children()
            time.sleep(0.1)

    def drain_stage(self, stage: int, timeout_seconds: float, describe_work: Callable[[], str]) -> None:
        """Send SIGTERM to the children of `stage`, and wait up to `timeout_seconds` for them to exit.

        A forced stop ends the wait. The other stages keep running.
        """
        children = self._stages.pop(stage, [])
        try:
            for child in children:
                child.process.terminate()
            self.wait_while_busy(
                lambda: any(child.is_running for child in children), timeout_seconds, describe_work
            )
        finally:
            self._stop_children(children, signal.SIGINT)

    def wait_while_busy(
        self, is_busy: Callable[[], bool], timeout_seconds: float, describe_work: Callable[[], str]
    ) -> None:
        """Delay shutdown while `is_busy()` is true, until `timeout_seconds` or a forced stop."""
        deadline = time.monotonic() + timeout_seconds
        next_log_at = time.monotonic() + 1
        while not self.force_stop and is_busy() and time.monotonic() < deadline:
            self._restart_exited_children()
            if time.monotonic() > next_log_at:
                remaining_seconds = deadline - time.monotonic()
                log.info(
                    "Waiting up to %d s for %s. Ctrl-C or another signal stops at once.",
                    remaining_seconds,
                    describe_work(),
                )
                next_log_at += PROGRESS_LOG_INTERVAL_SECONDS
            time.sleep(0.02)

    def _restart_exited_children(self) -> None:
        for child in self._list_children():
            if not child.is_running:
                self._restart_with_backoff(child)

    def _list_children(self) -> list[ChildProcess]:
        return [child for children in self._stages.values() for child in children]

    def _handle_stop_signal(self, signal_number: int, _: object) -> None:
        self.force_stop = self._stopping or signal_number != signal.SIGTERM
        self._stopping = True

    def _restart_with_backoff(self, child: ChildProcess) -> None:
        now = time.monotonic()
        if child.restart_at is None:
            child.kill()
            if child.backoff_seconds and now - child.started_at < BACKOFF_RESET_SECONDS:
                child.backoff_seconds = min(2 * child.backoff_seconds, MAX_BACKOFF_SECONDS)
            else:
                child.backoff_seconds = INITIAL_BACKOFF_SECONDS
            child.restart_at = now + child.backoff_seconds
            log.warning(
                "The %s process %s. Restarting it in %g s.",
                child.name,
                child.exit_description,
                child.backoff_seconds,
            )
        elif now >= child.restart_at:
            child.start(self._working_directory, self._lock)

    def _stop_children(self, children: list[ChildProcess], signal_number: int = signal.SIGTERM) -> None:
        for child in children:
            child.process.send_signal(signal_number)
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        while any(child.is_running for child in children) and time.monotonic() < deadline:
            time.sleep(0.02)
        for child in children:
            child.kill()
