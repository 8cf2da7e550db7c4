"""Logs, metrics and provider health records that calls produce."""

import logging
import threading

import gevent
import pytest

from hub.core import logging_config
from hub.monitoring import metrics, provider_health
from media.runtime import media_clock
from media.server import logging_config as server_logging_config
from tests.support.agent_engines import AUTH_ERROR, ENGINE_OPERATIONS, ENGINES_WITH_BACKUPS, realtime_only
from tests.support.health import disk, list_reported_failures, log_lines  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.usefixtures("disk")


def read_counters():
    get_value = metrics.registry.get_sample_value
    return [
        get_value("aihub_calls_started_total"),
        get_value("aihub_reply_delay_seconds_count"),
        get_value("aihub_calls_ended_total", {"outcome": "answered"}) or 0,
    ]


def test_a_call_is_counted_and_logged_without_its_numbers_or_words(dial_agent, log_lines):
    before = read_counters()
    caller = dial_agent()
    caller.say("Hello.")
    caller.wait(3)
    caller.disconnect()
    assert [after - initial for after, initial in zip(read_counters(), before, strict=True)] == [1, 1, 1]
    started, ended = (line.partition(f" tenant=acme call={caller.call.id}: ")[2] for line in log_lines())
    assert started == "Call started: inbound, through office."
    assert ended.endswith("s: answered (voice_agent), by the caller.")


@pytest.mark.parametrize(("engine", "method"), ENGINE_OPERATIONS)
@pytest.mark.parametrize("fault", [AUTH_ERROR, "hang"])
def test_a_provider_is_reported_as_failing_until_a_request_succeeds(
    dial_agent, primary_provider, log_lines, engine, method, fault
):
    def run_call():
        caller = dial_agent(**{engine: ENGINES_WITH_BACKUPS[engine]})
        caller.say("Hello.")
        caller.wait_until(lambda: caller.received_text == "Noted.")
        caller.disconnect()
        return caller.call.id

    primary_provider.faults[method] = fault
    call_id = run_call()
    assert [(tenant, provider, source) for tenant, provider, _, source in list_reported_failures()] == [
        ("acme", "main", "calls")
    ]
    assert any(f"call={call_id}: The provider main failed" in line for line in log_lines())
    primary_provider.faults.clear()
    run_call()
    assert list_reported_failures() == []


@realtime_only
def test_opening_a_session_does_not_clear_a_provider_failure(dial_agent):
    provider_health.ProviderHealthKey("acme", "main", "sts", "calls").record_failure(AUTH_ERROR)
    dial_agent().wait(1)
    assert len(list_reported_failures()) == 1


@realtime_only
def test_a_media_clock_error_is_logged_with_the_call_id(dial_agent, log_lines, monkeypatch):
    caller = dial_agent()
    monkeypatch.setattr(caller, "handle_error", lambda: None, raising=False)
    media_clock.isolate_error(caller)
    assert f"call={caller.call.id}: Unexpected error" in log_lines()[1]


def test_a_greenlet_inherits_its_parents_log_context(log_lines):
    gevent.Greenlet.add_spawn_callback(server_logging_config.inherit_log_context)
    try:
        with logging_config.log_context(logging_config.LogContext("acme", "c1")):
            task = gevent.spawn(lambda: gevent.spawn(logging.getLogger("deep").info, "Here.").get())
        task.get()
    finally:
        gevent.Greenlet.remove_spawn_callback(server_logging_config.inherit_log_context)
    assert log_lines()[0].endswith("deep tenant=acme call=c1: Here.")


def test_a_blocked_log_stream_does_not_block_the_writer(monkeypatch):
    class BlockedStream(list):
        unblocked = threading.Event()

        def write(self, text):
            self.unblocked.wait()
            self.append(text)

        def flush(self):
            pass

    monkeypatch.setattr(server_logging_config, "MAX_QUEUED_LINES", 5)
    monkeypatch.setattr(server_logging_config, "FLUSH_TIMEOUT_SECONDS", 20)
    blocked = BlockedStream()
    stream = server_logging_config.NonBlockingLogStream(blocked)
    for number in range(100):
        stream.write(str(number))
    blocked.unblocked.set()
    stream.drain_queue()
    assert blocked[:5] == list("01234")
    assert len(blocked) <= 6
