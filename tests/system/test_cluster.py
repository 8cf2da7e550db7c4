"""Two machines behind Kamailio, with PostgreSQL, a shared Redis and an S3 server."""

import socket

import pytest

from hub.audio.wav import build_pcm_wav
from hub.cluster import node_registry
from tests.doubles.openai import generate_tone, measure_tone_seconds
from tests.support.fake_pbx import RawSipMessage, build_response, build_sdp
from tests.support.waiting import wait_until
from tests.system.cluster import PROXY_HOST, HubCluster
from tests.system.sip.extension_helpers import (
    CALLER_NUMBER,
    EXTENSION_PASSWORD,
    TONE_HERTZ,
    ExtensionTenant,
    generate_party_tone,
    wait_for_two_way_audio,
)
from tests.system.sip.tenant import get_call_outcome

GREETING_HERTZ = 900
MAX_ATTEMPTS = 30  # Kamailio selects a node by hashing the Call-ID, which is random.


@pytest.fixture
def cluster(tmp_path, create_hub, postgres_cluster, redis, redis_url, s3_server):
    shared_variables = {
        "DATABASE_URL": postgres_cluster.create_database(),
        "REDIS_URL": redis_url,
        "AIHUB_STORAGE_URL": s3_server.create_bucket(),
        "AIHUB_CALLS_PER_NODE": 1,
        "AIHUB_DRAIN_SECONDS": 300,
    }
    with HubCluster(tmp_path, create_hub, **shared_variables) as cluster:
        yield cluster.start([], ["--only", "web,media"])
        # The `create_hub` fixture sends a second SIGTERM, which skips the drain of any remaining call.
        for machine in cluster.machines:
            machine.process.terminate()


@pytest.fixture
def carrier():
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", 0))
        sock.settimeout(30)
        yield sock


def get_busy_machines():
    return {node.name.removesuffix("-0") for node in node_registry.list_running_nodes() if node.calls}


def establish_call(caller, number, phone):
    caller.start_call(number)
    phone.answer()
    caller.expect_event("CALL_ESTABLISHED")


def hang_up(disconnecting_party, other_party, expected_busy=frozenset()):
    disconnecting_party.hang_up()
    other_party.wait_for_call_end()
    wait_until(lambda: get_busy_machines() == expected_busy)


@pytest.mark.timeout(400)
def test_two_machines_balance_fail_over_and_drain(cluster, start_baresip, carrier):
    machines = dict(zip(("first", "second"), cluster.machines, strict=True))
    first, second = cluster.machines
    assert (first.log + second.log).count("Password:") == 1
    assert second.find_child("-m workers jobs") is None

    (first.directory / "greeting.wav").write_bytes(build_pcm_wav(generate_tone(GREETING_HERTZ, 1)))
    trunk = {"name": "carrier", "addresses": ["127.0.0.1"], "prefixes": ["+44"]}
    tenant = ExtensionTenant(
        first,
        start_baresip,
        did={"queue": "Sales"},
        trunks=[trunk | {"host": "{}:{}".format(*carrier.getsockname())}],
        sounds=[{"name": "Greeting", "file": "greeting.wav"}],
        queues=[{"name": "Sales", "members": ["201"], "greeting": "Greeting", "record": True}],
    )

    def start_phone_at_proxy(number, transport="udp", *, registers=False):
        if not registers:
            return start_baresip(cluster.port, number, generate_party_tone(number), transport, PROXY_HOST)
        account = {"regint": 600, "auth_pass": EXTENSION_PASSWORD}
        phone = start_baresip(
            cluster.port,
            f"{tenant.slug}-{number}",
            generate_party_tone(number),
            transport,
            PROXY_HOST,
            **account,
        )
        phone.expect_event("REGISTER_OK", failure_type="REGISTER_FAIL")
        return phone

    phone_201, phone_202 = (
        start_phone_at_proxy("201", registers=True),
        start_phone_at_proxy("202", "tcp", registers=True),
    )

    # Calls are balanced over both machines. The phone registered at one, and both reach it via the queue.
    call_id_by_machine = {}
    for _ in range(MAX_ATTEMPTS):
        caller = start_phone_at_proxy(CALLER_NUMBER)
        establish_call(caller, tenant.did, phone_201)
        wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone_201})
        assert measure_tone_seconds(GREETING_HERTZ, caller.received_audio) > 0.3
        [name] = wait_until(get_busy_machines)
        [call_directory] = wait_until(lambda: list(machines[name].data_dir.glob("spool/*/[!.]*")))  # noqa: B023
        call_id_by_machine[name] = call_directory.name
        hang_up(*((caller, phone_201) if len(call_id_by_machine) == 1 else (phone_201, caller)))
        wait_until(lambda: not call_directory.exists())  # noqa: B023
        if len(call_id_by_machine) == 2:
            break
    assert call_id_by_machine.keys() == machines.keys()

    # Each machine serves the other's recording from S3, and neither stores files locally.
    for tenant.hub, call_id in (first, call_id_by_machine["second"]), (second, call_id_by_machine["first"]):
        caller_audio, _ = tenant.download_recording({"id": call_id})
        assert measure_tone_seconds(TONE_HERTZ[CALLER_NUMBER], caller_audio) > 0.1
        assert not (tenant.hub.data_dir / "files").exists()

    # An outbound trunk call goes through the proxy, and so do its in-dialog requests.
    phone_202.start_call("+442079460000")
    data, sender = carrier.recvfrom(4096)
    invite = RawSipMessage(data)
    assert sender == (PROXY_HOST, cluster.port)
    route_headers = {
        "Via": ", ".join(invite.get_headers("Via")),
        "Record_Route": ", ".join(invite.get_headers("Record-Route")),
    }
    dialog_headers = {
        "To": f"{invite['To']};tag=carrier",
        "Contact": "<sip:{}:{}>".format(*carrier.getsockname()),
    }
    carrier.sendto(
        build_response(invite, 200, build_sdp(carrier.getsockname()[1]), **route_headers | dialog_headers),
        sender,
    )
    phone_202.expect_event("CALL_ESTABLISHED")
    phone_202.hang_up()
    while not data.startswith(b"BYE"):
        data, sender = carrier.recvfrom(4096)
    assert sender == (PROXY_HOST, cluster.port)
    carrier.sendto(
        build_response(RawSipMessage(data), 200, Via=", ".join(RawSipMessage(data).get_headers("Via"))),
        sender,
    )
    wait_until(lambda: not get_busy_machines())

    # A full node's calls fail over to the other, and with both full the caller receives 503.
    establish_call(caller, "201", phone_201)
    [full_machine] = wait_until(get_busy_machines)
    other_caller, excess_caller = (
        start_phone_at_proxy(CALLER_NUMBER, "tcp"),
        start_phone_at_proxy(CALLER_NUMBER),
    )
    for _ in range(MAX_ATTEMPTS):
        establish_call(other_caller, "202", phone_202)
        wait_until(lambda: len(get_busy_machines()) == 2)
        failed_over = [call for call in node_registry.list_rejected_calls() if call.callee == "202"]
        if failed_over:
            break
        hang_up(other_caller, phone_202, {full_machine})
    assert (failed_over[0].status, failed_over[0].source) == (503, "127.0.0.1")
    excess_caller.start_call("203")
    assert excess_caller.wait_for_call_end().startswith("503")
    hang_up(phone_202, other_caller, {full_machine})

    # One machine drains. Its call continues, and new calls go to the other.
    draining_machine = machines.pop(full_machine)
    [tenant.hub] = machines.values()
    draining_machine.process.terminate()
    wait_until(lambda: cluster.dispatcher.list_active_nodes() == {tenant.hub.variables["AIHUB_SIP_BIND"]})
    assert (draining_machine.is_ready(), tenant.hub.is_ready()) == (False, True)
    establish_call(other_caller, "202", phone_202)
    wait_for_two_way_audio({CALLER_NUMBER: other_caller, "202": phone_202})
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone_201})
    hang_up(caller, phone_201, set(machines))
    assert draining_machine.process.wait(60) == 0
    assert get_call_outcome(tenant.wait_for_call_to("201")) == ("answered", "extension", "caller")
    wait_for_two_way_audio({CALLER_NUMBER: other_caller, "202": phone_202})

    # It restarts, as after an upgrade, and Kamailio marks it active again.
    draining_machine.start("--no-demo", "--no-models", "--only", "media")
    wait_until(lambda: cluster.dispatcher.list_active_nodes() == set(cluster.nodes))
    establish_call(caller, "201", phone_201)
    hang_up(phone_201, caller, set(machines))
    hang_up(other_caller, phone_202)
    assert "Traceback" not in first.log + second.log
    assert "ERROR" not in cluster.dispatcher.log
