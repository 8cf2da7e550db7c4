"""`aihub call`: places a SIP call to the running hub, and prints its CDR."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import click
from redis import RedisError

from cli.common.bootstrap import require_installation
from cli.softphone import report
from cli.softphone.caller_audio import load_utterance, synthesize_utterance
from cli.softphone.scripted_caller import ScriptedCaller
from cli.softphone.user_agent import DEFAULT_CALLER, SoftphoneUserAgent
from hub.cluster import node_registry
from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.core import host
from hub.core.settings import Address, get_settings
from hub.db.engine import open_session
from hub.db.tables import CallRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import strip_number_formatting
from hub.services.tenant_config.publisher import build_snapshot
from media.auth.tenant_identification import build_call_token_header
from media.call.route import resolve_number
from media.sip.message import CALL_HEADER
from media.sip.uac import SipUacSession

INGEST_TIMEOUT_SECONDS = 30
REJECTION_REASON_TIMEOUT_SECONDS = 2


def run_call(number: str, tenant: str, utterances: list[str | Path], *, caller: str, as_json: bool) -> None:
    """Call `number`, play `utterances` (text to synthesize, or audio files), and print the transcript."""
    require_installation()
    number = strip_number_formatting(number)
    node_address = _select_least_busy_node()
    with open_session() as session:
        config = build_snapshot(TenantScope.from_slug(session, tenant))
    audio = [
        load_utterance(utterance) if isinstance(utterance, Path) else synthesize_utterance(utterance)
        for utterance in utterances
    ]
    scripted_caller = ScriptedCaller(audio, agent_speaks_first=_does_agent_speak_first(config, number))
    call_id = _dial_number(
        node_address, scripted_caller, number, tenant, strip_number_formatting(caller) or DEFAULT_CALLER
    )
    with open_session() as session:
        call = _poll_until_result(lambda: session.get(CallRow, call_id), INGEST_TIMEOUT_SECONDS)
        if call is None:
            raise click.ClickException(
                f"The call was not filed in {INGEST_TIMEOUT_SECONDS} s. Is the worker running?"
            )
        print_call = report.print_call_json if as_json else report.print_call_text
        print_call(call)
        error_text = " ".join(report.get_call_errors(call))
        if call.outcome != "answered":
            raise click.ClickException(f"The call failed. {error_text}")
    if error_text:
        click.echo(error_text, err=True)
    if scripted_caller.utterances:
        click.echo(
            f"The call ended with {len(scripted_caller.utterances)} of {len(audio)} utterances unsaid.",
            err=True,
        )


def _select_least_busy_node() -> Address:
    try:
        running_nodes = node_registry.list_running_nodes()
    except RedisError:
        if get_settings().external_redis_url:
            raise
        running_nodes = []
    if not running_nodes:
        raise click.ClickException(
            f"No hub is running on {get_settings().data_dir}. Start one with `aihub up`."
        )
    available_nodes = [node for node in running_nodes if not node.draining]
    if not available_nodes:
        raise click.ClickException("The hub is finishing its calls before it stops, and takes no new ones.")
    # Prefer this host's nodes: another host's node may advertise a loopback address.
    node = min(
        available_nodes, key=lambda candidate: (not host.is_local_node(candidate.name), candidate.calls)
    )
    return Address(node.sip_host, node.sip_port)


def _does_agent_speak_first(config: ConfigSnapshot, number: str) -> bool:
    target = resolve_number(config, number)
    return not isinstance(target, Agent) or target.opening != "caller"


def _dial_number(
    node_address: Address, scripted_caller: ScriptedCaller, number: str, tenant: str, caller: str
) -> str:
    """Run the call to its end, and return the ID that the hub gave it."""
    started_at = datetime.now(UTC)
    try:
        session = SoftphoneUserAgent(node_address, scripted_caller).run_call(
            number, build_call_token_header(tenant), caller
        )
    except ConnectionError:
        raise click.ClickException(f"The hub's media node at {node_address} does not respond.") from None
    call_ids = (response.headers.get(CALL_HEADER) for response in session.responses)
    if call_id := next(filter(None, call_ids), None):
        return call_id
    raise click.ClickException(_describe_rejection(session, caller, started_at))


def _describe_rejection(session: SipUacSession, caller: str, started_at: datetime) -> str:
    """Return the SIP status with the rejection reason, which is in Redis and not sent to callers."""
    response = session.responses[-1]

    def find_reason() -> str | None:
        for rejection in node_registry.list_rejected_calls():
            if rejection.at >= started_at and (rejection.caller, rejection.status) == (caller, response.code):
                return rejection.reason
        return None

    reason_text = _poll_until_result(find_reason, REJECTION_REASON_TIMEOUT_SECONDS) or ""
    return f"The call was refused with {response.code} {response.phrase}. {reason_text}".strip()


def _poll_until_result[T](get_result: Callable[[], T | None], timeout_seconds: float) -> T | None:
    """Call `get_result` until it returns a value, or return None after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while (result := get_result()) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return result
