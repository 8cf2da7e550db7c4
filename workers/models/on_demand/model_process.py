"""Runs an on-demand model in a subprocess, so that unloading it frees all of its memory."""

import multiprocessing
import os
import signal
import time
from collections.abc import Generator
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Event, Lock, Thread
from typing import Any

from werkzeug.exceptions import BadRequest, InternalServerError, ServiceUnavailable, TooManyRequests

from workers.models.downloads import ModelDownloadError
from workers.models.on_demand.ipc_messages import InvalidModelRequestError, ModelFailureError
from workers.models.on_demand.registry import OnDemandModel

_RETRY_AFTER_SECONDS = 3
_LOAD_TIMEOUT_SECONDS = 10  # How long a request waits for an already downloaded model to load.
_READY = "ready"
_END = "end"
_STOP = "stop"


class ModelNotReadyError(ServiceUnavailable):
    """The model is still being downloaded, converted or loaded. The description gives the progress."""


class ModelProcess:
    """Serves one request at a time from a subprocess that starts on first use and is killed when idle."""

    def __init__(
        self, model: OnDemandModel, *, idle_timeout_seconds: float, queue_timeout_seconds: float
    ) -> None:
        self._model = model
        self._idle_timeout_seconds = idle_timeout_seconds
        self._queue_timeout_seconds = queue_timeout_seconds
        self._request_lock = Lock()
        self._state_lock = Lock()
        self._startup_finished = Event()  # Set on success and on failure.
        self._monitor_thread: Thread | None = None
        self._pipe: Connection | None = None
        self._progress = ""
        self._error_message = ""
        self._last_used_at = 0.0

    def run_request(self, request: Any) -> Generator[Any]:
        """Send `request` to the model and yield its responses. Closing the generator cancels it.

        Raises:
            ModelNotReadyError: The model has not loaded yet.
            TooManyRequests: Another request held the model for `queue_timeout_seconds`.
        """
        self._ensure_started()
        if not self._startup_finished.wait(_LOAD_TIMEOUT_SECONDS if self._model.directory.exists() else 0.5):
            raise ModelNotReadyError(self._progress, retry_after=_RETRY_AFTER_SECONDS)
        if not self._request_lock.acquire(timeout=self._queue_timeout_seconds):
            raise TooManyRequests(
                f"{self._model.label} is busy with other work.", retry_after=_RETRY_AFTER_SECONDS
            )
        try:
            yield from self._stream_responses(request)
        finally:
            self._last_used_at = time.monotonic()
            self._request_lock.release()

    def _stream_responses(self, request: Any) -> Generator[Any]:
        pipe = self._pipe
        if not pipe:
            error_message = self._error_message
            self._error_message = ""
            raise InternalServerError(error_message or self._crash_message)
        try:
            pipe.send(request)
            while (response := pipe.recv()) != _END:
                if isinstance(response, InvalidModelRequestError):
                    raise BadRequest(str(response))
                if isinstance(response, Exception):
                    raise InternalServerError(str(response))
                yield response
        except GeneratorExit:  # The client disconnected, so cancel the request and drain the pipe.
            with suppress(EOFError, OSError):
                pipe.send(_STOP)
                while (response := pipe.recv()) != _END and not isinstance(response, Exception):
                    pass
            raise
        except EOFError, OSError:
            raise InternalServerError(self._crash_message) from None

    def _ensure_started(self) -> None:
        """Start the subprocess, unless it runs or its last failure has not been reported to a request."""
        with self._state_lock:
            self._last_used_at = time.monotonic()
            if not (self._monitor_thread or self._error_message):
                self._startup_finished.clear()
                self._progress = f"Loading {self._model.label}…"
                self._monitor_thread = Thread(target=self._monitor_process, daemon=True)
                self._monitor_thread.start()

    def _monitor_process(self) -> None:
        """Start the subprocess, track its loading progress, and kill it once it is idle."""
        context = multiprocessing.get_context("spawn")
        pipe, child_pipe = context.Pipe()
        process = context.Process(target=_serve_requests, args=(self._model, child_pipe), daemon=True)
        try:
            with child_pipe:
                process.start()
            while (message := pipe.recv()) != _READY:
                if isinstance(message, ModelFailureError):
                    raise message
                self._progress = message
            self._pipe = pipe
            self._last_used_at = time.monotonic()
            self._startup_finished.set()
            while not self._release_if_idle(process.is_alive()):
                process.join(min(5, self._idle_timeout_seconds))
        except (ModelFailureError, EOFError, OSError) as error:
            with self._state_lock:
                self._error_message = (
                    str(error) if isinstance(error, ModelFailureError) else self._crash_message
                )
                self._monitor_thread = None
                self._startup_finished.set()
        if process.pid:
            process.kill()
            process.join()

    def _release_if_idle(self, is_alive: bool) -> bool:
        """Detach from the subprocess and return True if it has died or reached the idle timeout."""
        with self._state_lock:
            idle_seconds = time.monotonic() - self._last_used_at
            if is_alive and (self._request_lock.locked() or idle_seconds < self._idle_timeout_seconds):
                return False
            self._pipe = None
            self._monitor_thread = None
            return True

    @property
    def _crash_message(self) -> str:
        return f"{self._model.label} stopped unexpectedly. Check that the machine has memory to spare."


def _serve_requests(model: OnDemandModel, pipe: Connection) -> None:
    """Load `model` and serve requests from `pipe`. This is the subprocess's entry point."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()

    def send_response(response: Any) -> bool:
        pipe.send(response)
        return not pipe.poll()

    try:
        model.download_and_convert(pipe.send)
        pipe.send(f"Loading {model.label}…")
        engine = model.load_engine()
    except (ModelDownloadError, OSError, RuntimeError) as error:
        pipe.send(ModelFailureError(f"{model.label} is not ready. {error}"))
        return
    pipe.send(_READY)
    with suppress(EOFError, ConnectionError):
        while True:
            if (request := pipe.recv()) != _STOP:
                try:
                    engine.run(request, send_response)
                    pipe.send(_END)
                except (InvalidModelRequestError, ModelFailureError) as error:
                    pipe.send(error)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
