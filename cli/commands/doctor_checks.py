"""The installation checks of `aihub doctor`. They run no migration, and need no running process."""

import fcntl
import secrets
import socket
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec

import click
from redis import RedisError

from cli.common import preflight
from hub.core import host
from hub.core.settings import Address, get_settings
from hub.db.engine import open_session
from hub.providers.builtin.client import are_models_ready
from hub.services.doctor import database, environment, processes
from hub.services.doctor.results import CheckResult
from hub.services.health.status import ClusterStatus, get_cluster_status
from media.server import sockets
from workers.models import downloads

STATUS_TIMEOUT_SECONDS = 20
SIP_PROBE_ATTEMPTS = 3
SIP_PROBE_TIMEOUT_SECONDS = 3


def check_installation() -> Iterator[CheckResult]:
    yield from environment.check_environment_variables()
    status = get_cluster_status(STATUS_TIMEOUT_SECONDS)
    is_hub_stopped = _is_stopped(status)
    yield from processes.check_cluster_status(status, is_stopped=is_hub_stopped)
    if status.get_service("database").works:
        yield from _check_database(is_redis_live=status.get_service("redis").works and not is_hub_stopped)
    if is_hub_stopped:
        yield _check_free_ports()
    else:
        yield from _check_sip_ports(status)
    yield from environment.check_advertised_address()
    yield from environment.check_certificate()
    yield from _check_tls_key()
    yield _check_models()
    yield from environment.check_mail()


def _is_stopped(status: ClusterStatus) -> bool:
    """Return whether the hub has no registered process and no supervisor holds its lock."""
    if status.processes or (status.processes is None and get_settings().external_redis_url):
        return False
    with suppress(FileNotFoundError), (get_settings().run_dir / "up.lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def _check_database(*, is_redis_live: bool) -> Iterator[CheckResult]:
    with open_session() as session:
        schema_result = database.check_schema(session)
        yield schema_result
        if schema_result.status != "passed":
            return
        secrets_result = database.check_stored_secrets(session)
        yield secrets_result
        if secrets_result.status != "failed":
            yield from database.check_installation_identity(session)
        if is_redis_live:
            with suppress(RedisError):
                yield database.check_published_snapshots(session)


def _check_free_ports() -> CheckResult:
    try:
        preflight.check_ports()
    except click.ClickException as error:
        return CheckResult("failed", "Ports", error.message)
    return CheckResult("passed", "Ports", "Those that the hub will listen on are free.")


def _check_sip_ports(status: ClusterStatus) -> Iterator[CheckResult]:
    """Probe this host's media nodes. Another host's nodes may advertise a loopback address."""
    for node in status.processes or ():
        if node.load and not node.gone and node.host == host.get_host_name():
            subject = f"SIP port of {node.name}"
            address = Address(node.load.sip_host, node.load.sip_port)
            if probe_sip_options(address):
                yield CheckResult("passed", subject, f"{address} answers OPTIONS.")
            else:
                hint = "Check the firewall, and the node's log."
                yield CheckResult("failed", subject, f"{address} does not answer OPTIONS over UDP. {hint}")


def probe_sip_options(address: Address) -> bool:
    """Send a SIP OPTIONS request to `address` over UDP, and return whether it gets any response."""
    for _ in range(SIP_PROBE_ATTEMPTS):
        with suppress(OSError), socket.socket(address.family, socket.SOCK_DGRAM) as probe:
            probe.settimeout(SIP_PROBE_TIMEOUT_SECONDS)
            probe.connect(address)
            local_address = Address(*probe.getsockname()[:2])
            call_id = secrets.token_hex(8)
            lines = (
                f"OPTIONS sip:{address} SIP/2.0",
                f"Via: SIP/2.0/UDP {local_address};branch=z9hG4bK{call_id};rport",
                f"From: <sip:doctor@{local_address}>;tag={call_id}",
                f"To: <sip:{address}>",
                f"Call-ID: {call_id}",
                "CSeq: 1 OPTIONS",
                "Max-Forwards: 70",
                "Content-Length: 0\r\n\r\n",
            )
            probe.send("\r\n".join(lines).encode())
            return probe.recv(65535).startswith(b"SIP/2.0 ")
    return False


def _check_tls_key() -> Iterator[CheckResult]:
    if get_settings().sip_tls_bind:
        try:
            sockets.create_server_tls_context()
        except sockets.NodeStartupError as error:
            yield CheckResult("failed", "SIP over TLS", str(error))


def _check_models() -> CheckResult:
    subject = "Built-in models"
    caveat = "unless the hub runs with --no-models"
    if not all(map(find_spec, downloads.REQUIRED_PACKAGES)):
        return CheckResult("warning", subject, f"They are not installed. Install aihub[local], {caveat}.")
    if not all(file.path.exists() for file in downloads.DEFAULT_FILES):
        detail = f"Some are missing from {get_settings().models_dir}. Run `aihub models`, {caveat}."
        return CheckResult("warning", subject, detail)
    if not are_models_ready():
        return CheckResult(
            "failed", subject, "Their process does not answer. Wait for it to load, or see its log."
        )
    return CheckResult(
        "passed",
        subject,
        "They are loaded." if is_model_server_running() else "They are downloaded, and not running.",
    )


def is_model_server_running() -> bool:
    return get_settings().get_socket_path("models").exists()
