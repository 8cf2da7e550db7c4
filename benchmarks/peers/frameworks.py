# mypy: allow-untyped-calls
"""Installs each framework, and starts it on its own core."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import click
import psutil

from benchmarks.load.harness import (
    get_cpu_seconds,
    get_hub_processes,
    pin_children_to_core,
    run_pinned_hub,
    wait_for_recordings,
)
from benchmarks.load.run import ENGINES
from benchmarks.peers import settings, signals
from benchmarks.peers.settings import AgentMode
from hub.audio import g711
from hub.core.settings import Address

PROJECT_ROOT = Path(__file__).parents[2]
HUB_KEY = "aihub"
FRAMEWORK_NAMES = {HUB_KEY: "AI Hub", "pipecat": "Pipecat", "livekit": "LiveKit Agents"}
PEER_PACKAGES = {"pipecat": "pipecat-ai", "livekit": "livekit-agents"}
MAX_CALLS = 1000
# A bot inherits no environment, so it has no API key, proxy or telemetry collector for external services.
OFFLINE_VARIABLES = {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true"}
PROVIDER_YAML = "vendor: openai, scopes: [sts, stt, text, tts], credentials: {api_key: scripted}"
TENANT_YAML = """
tenant: peers
name: Peers
ai_disclosure: false
providers:
  - {{name: realtime, url: "{realtime_url}", {provider}}}
  - {{name: vendor, url: "{cascade_url}", {provider}}}
agents:
  - slug: realtime
    name: Realtime
    number: "{AgentMode.G711}"
    prompt: {settings.PROMPT}
    introduction: Say hello.
    realtime: {{provider: realtime}}
  - slug: cascade
    name: Cascade
    number: "{AgentMode.CASCADE}"
    prompt: {settings.PROMPT}
    greeting: {settings.GREETING}
    turn_taking: {{end: pause, speech_timeout_seconds: {settings.ENDPOINTING_SECONDS}}}
    cascade: {cascade}
trunks:
  - {{name: generator, addresses: [127.0.0.1]}}
"""


@dataclass(frozen=True)
class Framework:
    key: str
    address: Address
    media_process: psutil.Process
    processes: list[psutil.Process]
    log_path: Path
    # Takes the number of calls since the framework started.
    wait_for_ingest: Callable[[int], object] = lambda call_count: None

    def wait_until_idle(self, call_count: int) -> None:
        """Wait until `call_count` calls are ingested and the framework's CPU use has dropped."""
        self.wait_for_ingest(call_count)
        for _ in range(25):
            cpu_before = get_cpu_seconds(*self.processes)
            time.sleep(0.2)
            if get_cpu_seconds(*self.processes) - cpu_before < 0.025:
                return


@contextmanager
def run_hub(directory: Path, certificate: Path, realtime_url: str, cascade_url: str) -> Iterator[Framework]:
    with run_pinned_hub(directory, MAX_CALLS, SSL_CERT_FILE=certificate) as hub:
        urls = {"realtime_url": realtime_url, "cascade_url": cascade_url}
        hub.apply_yaml(
            TENANT_YAML.format(
                **urls,
                provider=PROVIDER_YAML,
                cascade=ENGINES["cascade"],
                settings=settings,
                AgentMode=AgentMode,
            )
        )
        address = Address("127.0.0.1", hub.sip_port)
        yield Framework(
            HUB_KEY,
            address,
            *get_hub_processes(hub),
            hub.log_file,
            lambda call_count: wait_for_recordings(hub, call_count),
        )


@contextmanager
def run_peer(
    environment: Path, directory: Path, certificate: Path, realtime_url: str, cascade_url: str
) -> Iterator[Framework]:
    key = environment.name
    log = directory / "bot.log"
    greeting = directory / "greeting.ulaw"
    greeting.write_bytes(g711.encode(signals.generate_tone(signals.OPENING_FRAMES)))
    command = [environment / "bin/python", "-m", f"benchmarks.peers.bots.{key}_bot"]
    variables = OFFLINE_VARIABLES | {"SSL_CERT_FILE": str(certificate), "HOME": str(directory)}
    with ExitStack() as stack:
        with pin_children_to_core(stack), log.open("w") as log_file:
            bot = subprocess.Popen(
                [*command, realtime_url, cascade_url, greeting],
                cwd=PROJECT_ROOT,
                env=variables,
                stdout=subprocess.PIPE,
                stderr=log_file,
            )
        stack.enter_context(bot)
        stack.callback(bot.kill)
        if not (port := bot.stdout.readline()):
            raise click.ClickException(f"{FRAMEWORK_NAMES[key]} did not start.\n{log.read_text()}")
        process = psutil.Process(bot.pid)
        yield Framework(key, Address("127.0.0.1", int(port)), process, [process], log)


def install_framework(key: str, environments: Path) -> str:
    """Install any missing pinned packages of the peer `key`, and return the framework's version."""
    if key == HUB_KEY:
        git_describe = subprocess.run(
            ["git", "describe", "--always", "--dirty"], cwd=PROJECT_ROOT, capture_output=True
        )
        return f"{version('aihub')} {git_describe.stdout.decode()}".strip()
    environment = environments / key
    lock_file = Path(__file__).parent / f"bots/{key}.lock"
    if not environment.exists():
        click.echo(f"Installing {FRAMEWORK_NAMES[key]} in {environment}.", err=True)
        _run_uv("venv", "--python", sys.executable, environment)
    _run_uv("pip", "install", "--compile-bytecode", "--python", environment, "--requirements", lock_file)
    pins = (line.split()[0] for line in lock_file.read_text().splitlines() if "==" in line)
    versions = dict(pin.split("==") for pin in pins)
    return versions[PEER_PACKAGES[key]]


def _run_uv(*arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments]).returncode:
        raise click.ClickException("uv could not create the peer's environment. See its error above.")
