"""Places calls to the running hub with the softphone of `aihub call`."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import click

from cli.softphone.scripted_caller import ScriptedCaller
from cli.softphone.user_agent import SoftphoneUserAgent
from hub.cluster import node_registry
from hub.core.settings import Address
from hub.db.engine import open_session
from hub.db.tables import CallRow
from media.auth.tenant_identification import build_call_token_header
from media.sip.message import CALL_HEADER

INGEST_TIMEOUT_SECONDS = 60


def place_calls[T](
    tenant: str,
    number: str,
    utterances: Iterable[bytes],
    evaluate: Callable[[CallRow], T],
    *,
    concurrency: int,
    agent_speaks_first: bool,
) -> list[T]:
    """Play each of `utterances` on a separate call, and return `evaluate` of each ingested CDR."""

    def place_call(utterance: bytes) -> T:
        node = node_registry.list_running_nodes()[0]
        phone = SoftphoneUserAgent(
            Address(node.sip_host, node.sip_port),
            ScriptedCaller([utterance], agent_speaks_first=agent_speaks_first),
        )
        final_response = phone.run_call(number, build_call_token_header(tenant)).responses[-1]
        if not (call_id := final_response.headers.get(CALL_HEADER)):
            raise click.ClickException(f"A call was refused with {final_response.code}. Lower --at-once.")
        with open_session() as session:
            for _ in range(INGEST_TIMEOUT_SECONDS):
                if call := session.get(CallRow, call_id):
                    return evaluate(call)
                time.sleep(1)
        raise click.ClickException(
            f"Call {call_id} was not ingested within {INGEST_TIMEOUT_SECONDS} s. Is the worker running?"
        )

    with ThreadPoolExecutor(concurrency) as pool:
        return list(pool.map(place_call, utterances))
