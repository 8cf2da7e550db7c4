# mypy: allow-untyped-calls
"""The harness of a fault scenario: a new hub, its vendors, its tenant and one PBX per node."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from benchmarks.faults.pbx import SimulatedPbx
from benchmarks.faults.tenant import (
    CASCADE_NUMBER,
    PROVIDER_CAPABILITIES,
    REALTIME_NUMBER,
    TENANT_SLUG,
    build_tenant_config,
)
from benchmarks.load.caller import Caller, CallerStats
from benchmarks.load.generator import CALLS_PER_SECOND, CallLeg
from benchmarks.load.speech import SpeechCorpus
from benchmarks.load.vendor import ScriptedVendor
from hub.audio.g711 import SILENCE
from hub.core.settings import Address
from tests.doubles.http_server import create_certificate
from tests.system.hub_process import HubProcess

RTP_PORTS = range(34_000, 40_000)
RECOVERY_TIMEOUT_SECONDS = 90


class FaultOptions(NamedTuple):
    calls: int  # Concurrent calls.
    outage_seconds: int
    soak_calls: int
    soak_rate: int  # Calls per second.


class ScenarioContext(NamedTuple):
    directory: Path
    options: FaultOptions
    speech: SpeechCorpus


class TrackedCall(NamedTuple):
    caller: str  # Unique within the scenario.
    leg: CallLeg
    stats: CallerStats


class SilentCallee:
    """Answers the hub's outbound calls and sends silence."""

    is_last_turn = False

    def get_next_frame(self, now: float) -> bytes | None:
        return SILENCE

    def receive_frame(self, frame: bytes, arrived_at: float) -> None:
        pass


class FaultHarness:
    def __init__(
        self,
        hub: HubProcess,
        context: ScenarioContext,
        vendors: dict[str, ScriptedVendor],
        pbxs: list[SimulatedPbx],
    ) -> None:
        self.hub = hub
        self.vendors = vendors
        self.pbxs = pbxs
        self.options = context.options
        self.speech = context.speech
        self.churn_call_count = max(self.options.calls // 5, 2)  # Calls that start or end during a fault.
        self._token = hub.run_command("token", "--system").stdout.strip()
        self.caller_numbers = map(str, itertools.count(100_000))

    def dial_calls(self, call_count: int, node: int = 0) -> list[TrackedCall]:
        """Place `call_count` calls, alternating engines, and wait until all are answered or rejected."""
        placed_calls = []
        for callee in itertools.islice(itertools.cycle((REALTIME_NUMBER, CASCADE_NUMBER)), call_count):
            caller = next(self.caller_numbers)
            stats = CallerStats()
            leg = self.pbxs[node].place_call(caller, callee, Caller(int(caller), self.speech, stats))
            placed_calls.append(TrackedCall(caller, leg, stats))
            time.sleep(1 / CALLS_PER_SECOND)
        wait_until(15, lambda: all(call.leg.answered_at or call.leg.end_reason for call in placed_calls))
        return placed_calls

    def wait_for_first_turn(self, calls: list[TrackedCall]) -> None:
        """Wait until each of `calls` has sent an utterance or has ended."""
        wait_until(30, lambda: all(call.stats.replies_expected > 1 or call.leg.end_reason for call in calls))

    def finish_calls(self, calls: list[TrackedCall]) -> None:
        """Let each of `calls` complete at least one turn, and wait until all have hung up."""

        def have_calls_ended() -> bool:
            for call in calls:
                call.leg.party.is_last_turn = call.stats.frames_sent > 0
            return all(call.leg.ended_at for call in calls)

        wait_until(40, have_calls_ended)

    def find_process(self, command: str) -> psutil.Process:
        """Return the supervised process whose command line ends with `command`, or else contains it."""
        children = psutil.Process(self.hub.process.pid).children()  # type: ignore[union-attr]
        for child in children:
            with suppress(psutil.Error):  # The process was just killed.
                if " ".join(child.cmdline()).endswith(command):
                    return child
        return self.hub.find_child(command)

    @property
    def redis_process(self) -> psutil.Process:
        return self.find_process("redis-server") or self.find_process("valkey-server")

    def request_api(self, path: str, method: str = "GET") -> bytes:
        """Request `path`, which is relative to the tenant's API or an absolute URL, and return the body."""
        url = path if "://" in path else f"{self.hub.url}/api/v1/tenants/{TENANT_SLUG}/{path}"
        request = Request(url, method=method, headers={"Authorization": f"Bearer {self._token}"})
        with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
            return bytes(response.read())

    def list_cdrs(self) -> list[dict[str, Any]]:
        cdrs = []
        page = {"next": "calls?limit=200"}
        while page["next"]:
            page = json.loads(self.request_api(page["next"]))
            cdrs += page["items"]
        return cdrs

    def list_cdr_details(self) -> list[dict[str, Any]]:
        return [json.loads(self.request_api(f"calls/{cdr['id']}")) for cdr in self.list_cdrs()]

    def list_health_issues(self) -> list[str]:
        """Return the subjects of the health issues that a system admin sees."""
        response = self.request_api(f"{self.hub.url}/api/v1/troubles")
        return [issue["subject"] for issue in json.loads(response)["items"]]

    def count_spooled_calls(self) -> int:
        return len(list(self.hub.data_dir.glob("spool/*/*")))


@contextmanager
def start_harness(
    context: ScenarioContext, node_count: int = 1, **variables: object
) -> Iterator[FaultHarness]:
    directory, _, speech = context
    certificate = create_certificate(directory)
    with ExitStack() as stack:
        # The vendors fork, so they must start before any thread.
        vendors = {
            name: stack.enter_context(
                closing(ScriptedVendor(name, speech, certificate, paced=name != "writer"))
            )
            for name in PROVIDER_CAPABILITIES
        }
        ports = f"{RTP_PORTS[0]}-{RTP_PORTS[-1]}"
        hub = HubProcess(
            directory,
            AIHUB_RTP_PORTS=ports,
            AIHUB_MEDIA_PROCESSES=node_count,
            SSL_CERT_FILE=certificate,
            **variables,
        )
        stack.callback(hub.stop)
        hub.start("--no-demo", "--no-models")
        pbxs = [
            stack.enter_context(
                closing(SimulatedPbx(Address("127.0.0.1", hub.sip_port + node), lambda _: SilentCallee()))
            )
            for node in range(node_count)
        ]
        hub.apply_yaml(
            json.dumps(
                build_tenant_config({name: vendor.url for name, vendor in vendors.items()}, pbxs[0].address)
            )
        )
        yield FaultHarness(hub, context, vendors, pbxs)


def wait_until(
    timeout_seconds: float, condition: Callable[[], object], poll_interval_seconds: float = 0.1
) -> bool:
    """Poll `condition`, and return whether it became true within `timeout_seconds`.

    An `OSError`, such as a refused connection to the hub, counts as false.
    """
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            if condition():
                return True
        except OSError:
            pass
        if time.monotonic() > deadline:
            return False
        time.sleep(poll_interval_seconds)
