"""Runs the load generator in a thread, so that calls continue while a scenario injects faults."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread

from benchmarks.load.generator import PHASE_SECONDS, CallLeg, LoadGenerator, Party
from hub.core.settings import Address


class SimulatedPbx:
    def __init__(self, node_address: Address, create_party: Callable[[int], Party]) -> None:
        self._generator = LoadGenerator(node_address, create_party)
        self.address = self._generator.address
        self.lateness = self._generator.lateness
        self._commands: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_running = True
        self._thread = Thread(target=self._run_loop, daemon=True)
        self._thread.start()

    def place_call(self, caller: str, callee: str, party: Party) -> CallLeg:
        return self._run_in_thread(lambda: self._generator.place_call(caller, callee, party))

    def hang_up(self, leg: CallLeg) -> None:
        self._run_in_thread(lambda: self._generator.hang_up(leg))

    def close(self) -> None:
        self._is_running = False
        self._thread.join()
        self._generator.close()

    def _run_in_thread[T](self, command: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._commands.put(lambda: future.set_result(command()))
        return future.result(timeout=30)

    def _run_loop(self) -> None:
        while self._is_running:
            while not self._commands.empty():
                self._commands.get()()
            self._generator.run(PHASE_SECONDS)
