"""`aihub up`: runs all of a hub's processes on this host, or the subset that `--only` selects."""

import logging
import os
import shlex
import shutil
import sys
from pathlib import Path

import click
import httpx2
from redis import RedisError

from cli.common import preflight
from cli.common.bootstrap import create_data_directory, open_initialized_session
from cli.supervisor import demo_tenant, graceful_shutdown, procfile, registration_snapshot, roles, sd_notify
from cli.supervisor.process_manager import Supervisor
from hub.cluster import node_registry
from hub.core import host, logging_config
from hub.core.redis_client import get_redis
from hub.core.settings import get_settings
from hub.db.engine import open_session
from hub.net.http_client import get_local_client
from hub.providers.builtin.client import are_models_ready
from hub.services.accounts import users
from hub.services.installation import identity_check
from hub.services.tenant_config import publisher
from workers.models import downloads

log = logging.getLogger("aihub")


def run_hub(*, with_demo: bool, with_models: bool, only: str | None, accept_loss: bool) -> None:
    """Initialize the installation, and supervise its processes until a stop signal."""
    logging_config.configure_logging()
    process_types = roles.select_process_types(only, with_models=with_models)
    create_data_directory()
    with preflight.lock_data_directory() as lock:
        preflight.check_ports(web="web" in process_types, media="media" in process_types)
        private_redis = None if get_settings().external_redis_url else procfile.build_private_redis_process()
        if not private_redis:
            get_redis().ping()
        with open_initialized_session(accept_loss=accept_loss) as session, identity_check.hold_startup_lock():
            identity_check.claim_storage(session)
            if not private_redis:
                identity_check.check_redis(session)
        if not private_redis and "worker" in process_types:
            roles.check_machine_name_unique()
        roles.warn_about_missing_urls(process_types)
        if "models" in process_types:
            downloads.download_missing_files()
        _remove_stale_runtime_files()
        # The working directory holds no code, so a user's module cannot shadow one of the hub's.
        with Supervisor(get_settings().run_dir, lock) as supervisor:
            if private_redis:
                supervisor.start_child(private_redis, stage=procfile.STOP_ORDER["redis"])
            if not supervisor.wait_until_ready(_get_redis_unavailable_reason):
                return
            registration_snapshot.restore_registrations()
            _start_processes(supervisor, process_types & procfile.EARLY_START_TYPES)
            _seed_database(with_demo=with_demo)
            _start_processes(
                supervisor, process_types - procfile.EARLY_START_TYPES - procfile.LATE_START_TYPES
            )
            if supervisor.wait_until_ready(lambda: _get_not_ready_reason(process_types)):
                _start_processes(supervisor, process_types & procfile.LATE_START_TYPES)
                _print_ready_banner(process_types, is_demo_callable=with_demo and with_models)
                sd_notify.notify_systemd(READY=1)
                supervisor.run()
            log.info("Stopping.")
            graceful_shutdown.drain_calls(supervisor)
            if private_redis:
                registration_snapshot.save_registrations()
        graceful_shutdown.warn_about_spooled_calls()


def _start_processes(supervisor: Supervisor, process_types: set[str]) -> None:
    for process_type, child in procfile.iter_procfile_processes(process_types):
        supervisor.start_child(child, stage=procfile.STOP_ORDER[process_type])


def _seed_database(*, with_demo: bool) -> None:
    with identity_check.hold_startup_lock(), open_session() as session:
        if with_demo:
            demo_tenant.create_demo_tenant(session)
        publisher.republish_stale_snapshots(session)
        if first_admin := users.create_first_admin(session):
            username, password = first_admin
            click.echo("\nCreated the system admin. The password is shown only this once.\n")
            click.echo(f"  Username: {username}\n  Password: {click.style(password, bold=True)}\n")


def _remove_stale_runtime_files() -> None:
    get_settings().draining_flag_path.unlink(missing_ok=True)
    for name in ("models", "batch-models"):
        get_settings().get_socket_path(name).unlink(missing_ok=True)  # Left by a killed hub.
    # Cached config snapshots would have higher revisions than a database restored from a backup.
    shutil.rmtree(get_settings().data_dir / "plans", ignore_errors=True)


def _get_redis_unavailable_reason() -> str | None:
    try:
        get_redis().ping()
    except RedisError:
        return "Redis does not answer."
    return None


def _get_not_ready_reason(process_types: set[str]) -> str | None:
    """Return why this host's processes are not ready, or None. Other hosts are not awaited."""
    try:
        if "web" in process_types:
            response = get_local_client(None).get(f"{get_settings().web_url}/readyz", timeout=5)
            if not response.is_success and "media" in process_types:
                return str(response.json()["reason"])
        local_nodes = [
            node
            for node in node_registry.list_running_nodes()
            if host.is_local_node(node.name) and not node.draining
        ]
    except httpx2.HTTPError, ValueError:
        return f"{get_settings().web_url}/readyz gives no usable answer."
    except RedisError:
        return "Redis does not answer."
    if "media" in process_types and len(local_nodes) < get_settings().media_processes:
        return "Some media nodes are not running."
    if "models" in process_types and not (
        get_settings().get_socket_path("models").exists() and are_models_ready()
    ):
        return "The built-in models are not ready."
    return None


def _print_ready_banner(process_types: set[str], *, is_demo_callable: bool) -> None:
    command = _get_cli_command()
    rows = {
        "Web": get_settings().web_url,
        "Sign in": f"as admin, with the password from the first start (lost it? {command} password admin)",
        "SIP": f"{get_settings().sip_bind} (UDP and TCP)",
    }
    if tls := get_settings().sip_tls_bind:
        rows["SIP"] += f", {tls} (TLS)"
    if audiosocket := get_settings().audiosocket_bind:
        rows["Asterisk"] = f"{audiosocket} (AudioSocket)"
    if is_demo_callable:
        rows["Call"] = (
            f"dial sip:700@{get_settings().sip_bind.local_address} from a softphone on this machine, or run"
        )
        rows[""] = f'{command} call 700 --say "When are you open?"'
    labels_by_process_type = {"web": ("Web", "Sign in"), "media": ("SIP", "Asterisk", "Call", "")}
    for process_type, labels in labels_by_process_type.items():
        if process_type not in process_types:
            for label in labels:
                rows.pop(label, None)
    if not process_types.issuperset(roles.SELECTABLE_PROCESS_TYPES):
        rows["Runs"] = f"{', '.join(sorted(process_types))}, as {host.get_host_name()}"
    rows["Data"] = str(get_settings().data_dir)
    table = "\n".join(f"  {label:<9}{text}" for label, text in rows.items())
    click.echo(f"\n{click.style('AI Hub is ready.', bold=True)} Ctrl-C stops it.\n\n{table}\n")


def _get_cli_command() -> str:
    """Return the command that reaches this hub from another shell in the current directory."""
    program = Path(sys.argv[0])
    command = program.name if shutil.which(program.name) == str(program) else shlex.quote(str(program))
    data_directory = os.environ.get("AIHUB_DATA_DIR")
    return f"AIHUB_DATA_DIR={shlex.quote(data_directory)} {command}" if data_directory else command
