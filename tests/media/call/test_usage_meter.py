"""Provider usage metering, and a tenant's concurrency and spending limits across two nodes."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import gevent
import pytest
from redis import RedisError

from hub.audio.g711 import FRAME_SECONDS
from hub.cdr.events import UsageEvent
from hub.cdr.usage_counter import SPENDING_LIMIT_MESSAGE
from hub.cluster import leases
from hub.core.errors import ProviderError
from media.call import concurrency_limit
from tests.support.agent_engines import (
    ENGINES_WITH_BACKUPS,
    cascade_only,
    realtime_only,
)
from tests.support.fake_sbc import FakeSbc
from tests.support.fake_transcription import say_text
from tests.support.passive_calls import DEFAULT_SIPREC_METADATA, configure_passive_transcription
from tests.support.transcribed_calls import start_transcribed_call

two_nodes = pytest.mark.parametrize("routing_harness", [2], indirect=True)
TOMORROW = datetime.now(UTC) + timedelta(days=1)
CALL_LIMIT_MESSAGE = "The tenant has reached its limit on concurrent calls, which is 1."


@pytest.fixture(autouse=True)
def extend_redis_timeout(monkeypatch):
    """Allow for a slow Redis on a loaded test machine."""
    monkeypatch.setattr(concurrency_limit, "REDIS_TIMEOUT_SECONDS", 20)


def sum_usage(events):
    totals = defaultdict(Counter)
    for event in events:
        totals[event.feature, event.provider].update(event.counts)
    return totals


def wait_for_statuses(routing_harness, *calls):
    routing_harness.run_until(lambda: gevent.sleep(0.001) or all(call.status for call in calls))
    routing_harness.run(1)  # Let the greeting play.
    return [call.status for call in calls]


def count_held_slots():
    return len(leases.read_leases([leases.build_slots_key("acme")])[0])


@cascade_only
def test_usage_is_attributed_to_the_provider_that_served_each_stage(
    dial_agent, primary_provider, backup_provider
):
    primary_provider.faults["synthesize"] = ProviderError("The key was refused.")
    caller = dial_agent(cascade=ENGINES_WITH_BACKUPS["cascade"])
    caller.say("Hello there.")
    caller.wait(4)
    caller.disconnect()
    usage = sum_usage(caller.get_events(UsageEvent))
    assert usage["agent", "spare"] == {"characters": len("Noted.")}
    assert usage["agent", "main"].keys() == {"milliseconds", "input_tokens", "output_tokens"}
    assert 600 <= usage["agent", "main"]["milliseconds"] < 2000


@realtime_only
def test_a_session_s_audio_is_in_the_record_while_the_call_lasts(dial_agent):
    caller = dial_agent()
    caller.wait(12.5)
    assert sum_usage(caller.get_events(UsageEvent))["agent", "main"]["milliseconds"] >= 9000
    caller.disconnect()
    assert sum_usage(caller.get_events(UsageEvent))["agent", "main"]["milliseconds"] == pytest.approx(
        12_500, abs=100
    )


def test_live_transcription_counts_what_the_vendor_was_sent(routing_harness, stt_service, receiver):
    caller, _ = start_transcribed_call(routing_harness)
    say_text(caller, "Good morning.", pause=6)
    usage = sum_usage(routing_harness.read_record(caller).get_events(UsageEvent))
    sent_ms = sum(len(stream.audio) for stream in stt_service.streams) // 8
    assert usage == {("live_transcription", "main"): {"milliseconds": sent_ms}}
    assert sent_ms > 12_000


def test_concurrent_acquisitions_never_exceed_the_slot_limit(redis):
    barrier = Barrier(8, timeout=20)

    def acquire_slot(number):
        barrier.wait()
        return leases.acquire_lease(
            "slots", f"call-{number}", leases.Lease("", time.time() + 60), max_holders=3
        )

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(acquire_slot, range(8))) == 3


@two_nodes
def test_a_call_on_one_node_takes_the_slot_from_the_other_until_it_ends(routing_harness):
    routing_harness.configure_tenant(limits={"concurrent_calls": 1})
    admitted_call = routing_harness.pbx.dial("700")
    rejected_call = routing_harness.create_phone(node=1).dial("700")
    assert wait_for_statuses(routing_harness, admitted_call, rejected_call) == [200, 486]
    record = routing_harness.read_record(rejected_call)
    assert (record.result, record.notes, record.legs) == (("failed", "call_limit"), [CALL_LIMIT_MESSAGE], [])
    admitted_call.hang_up()
    routing_harness.run_until(lambda: not count_held_slots())
    assert wait_for_statuses(routing_harness, rejected_call.phone.dial("700")) == [200]


def test_call_limit_uses_the_agent_fallback_and_rejects_extension_calls(routing_harness, primary_provider):
    fallback = {"action": "transfer", "number": "201"}
    routing_harness.configure_tenant(limits={"concurrent_calls": 1}, agent={"fallback": fallback})
    [desk] = routing_harness.register_phones(201)
    wait_for_statuses(routing_harness, routing_harness.pbx.dial("700"))
    routing_harness.run(2)
    operation_count = len(primary_provider.operations)
    assert wait_for_statuses(routing_harness, routing_harness.pbx.dial("201")) == [486]
    second = routing_harness.pbx.dial("700")
    assert routing_harness.run_until(lambda: desk.ringing_call).answer().has_two_way_audio(second)
    assert (routing_harness.read_record(second).notes, len(primary_provider.operations)) == (
        [CALL_LIMIT_MESSAGE, "The fallback took the call."],
        operation_count,
    )
    assert count_held_slots() == 1


@two_nodes
def test_slot_limit_uses_cached_leases_while_redis_is_down(routing_harness, monkeypatch):
    routing_harness.configure_tenant(limits={"concurrent_calls": 3})
    other = routing_harness.create_phone(node=1)
    assert [
        wait_for_statuses(routing_harness, phone.dial("700")) for phone in (routing_harness.pbx, other)
    ] == [
        [200],
        [200],
    ]
    lease_manager = routing_harness.nodes[1].lease_manager
    slots_key = leases.build_slots_key("acme")
    routing_harness.run_until(lambda: len(lease_manager.read_leases_cached(slots_key, 3600)) == 2)

    def raise_redis_error():
        raise RedisError

    monkeypatch.setattr(leases, "get_redis", raise_redis_error)
    assert [wait_for_statuses(routing_harness, other.dial("700")) for _ in range(2)] == [[200], [486]]


def test_a_call_does_not_wait_for_a_stalled_redis_and_leaves_no_slot_behind(routing_harness, monkeypatch):
    routing_harness.configure_tenant(limits={"concurrent_calls": 1})
    redis_resumed = gevent.event.Event()
    acquire_lease = leases.acquire_lease
    monkeypatch.setattr(leases, "acquire_lease", lambda *args: redis_resumed.wait() and acquire_lease(*args))
    monkeypatch.setattr(concurrency_limit, "REDIS_TIMEOUT_SECONDS", FRAME_SECONDS)
    first = routing_harness.pbx.dial("700")
    assert wait_for_statuses(routing_harness, first) == [200]
    assert wait_for_statuses(routing_harness, routing_harness.pbx.dial("700")) == [486]
    first.hang_up()
    redis_resumed.set()
    routing_harness.run(0.2)
    assert count_held_slots() == 0
    assert routing_harness.node.lease_manager.get_local_leases(leases.build_slots_key("acme")) == {}


def test_passive_call_takes_a_slot(routing_harness, stt_service, receiver):
    configure_passive_transcription(routing_harness, limits={"concurrent_calls": 1})
    assert [
        FakeSbc(routing_harness).start_session(DEFAULT_SIPREC_METADATA).final_response.kind for _ in range(2)
    ] == [200, 486]
    routing_harness.run(1)
    assert (count_held_slots(), sum(not stream.closed for stream in stt_service.streams)) == (1, 2)


def test_spending_limit_rejects_agent_calls_until_it_expires(routing_harness, primary_provider):
    routing_harness.configure_tenant(stopped_until=TOMORROW)
    rejected_call = routing_harness.pbx.dial("700")
    assert (wait_for_statuses(routing_harness, rejected_call), primary_provider.operations) == ([480], [])
    record = routing_harness.read_record(rejected_call)
    assert (record.result, record.notes) == (("failed", "spending_limit"), [SPENDING_LIMIT_MESSAGE])
    routing_harness.configure_tenant(stopped_until=TOMORROW - timedelta(days=2), revision=2)
    assert wait_for_statuses(routing_harness, routing_harness.pbx.dial("700")) == [200]


def test_spending_limit_bridges_calls_without_transcription(routing_harness, stt_service, receiver):
    caller, callee = start_transcribed_call(routing_harness, stopped_until=TOMORROW)
    callee.voice_frame = b"\x20" * 160
    assert caller.is_receiving(callee)
    record = routing_harness.read_record(caller)
    assert (record.result, stt_service.streams) == (("answered", "extension"), [])
    assert record.notes == [f"Live transcription: {SPENDING_LIMIT_MESSAGE}"]
