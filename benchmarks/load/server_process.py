"""A server in a forked process that reports its statistics over a pipe."""

import multiprocessing
import socket
from collections.abc import Callable
from multiprocessing.connection import Connection

LISTEN_BACKLOG = 1024


class ServerProcess[T]:
    def __init__(self, serve: Callable[[socket.socket, Connection], object]) -> None:
        """Fork a process that runs `serve` with a loopback listener and a pipe.

        `serve` must accept connections until it is killed, and reply to each pipe message with its
        statistics.
        """
        self._pipe, child_pipe = multiprocessing.Pipe()
        with socket.create_server(("127.0.0.1", 0), backlog=LISTEN_BACKLOG) as listener:
            self.address = f"localhost:{listener.getsockname()[1]}"
            self._process = multiprocessing.get_context("fork").Process(
                target=serve, args=(listener, child_pipe)
            )
            self._process.start()
        child_pipe.close()
        self.pid = self._process.pid

    def get_stats(self) -> T:
        self._pipe.send(None)
        stats: T = self._pipe.recv()
        return stats

    def close(self) -> None:
        self._process.kill()
        self._process.join()
