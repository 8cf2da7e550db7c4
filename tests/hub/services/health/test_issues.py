import fcntl
import socket
import time

import pytest

from hub.cdr.events import EVENTS_FILE, INGEST_ERROR_FILE
from hub.core.errors import ProviderError
from hub.core.settings import get_settings
from hub.monitoring import heartbeat, process_registry, provider_health, spool_backlog
from hub.monitoring.disk_usage import DiskUsage, measure_disks
from hub.monitoring.heartbeat import Heartbeat
from hub.monitoring.process_registry import NodeLoad
from hub.monitoring.provider_health import ProviderHealthKey
from hub.monitoring.spool_backlog import SpoolBacklog
from hub.providers.errors import ContextLengthError, ModelLoadingError, TtsMismatchError
from hub.services.health import issues, probes
from hub.services.health.monitor import HealthMonitor
from tests.support.health import GB, record_provider_failure, register_fake_process
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("redis", "disk")


def list_subjects():
    return [issue.subject for issue in issues.list_health_issues()]


def test_complete_cluster_has_no_issues():
    for kind in issues.PROCESS_LABELS:
        register_fake_process(kind, kind, joined_at=1)
    assert list_subjects() == []


def test_a_silent_process_is_gone_until_a_day_has_passed():
    register_fake_process("one-0", silent_seconds=20)
    register_fake_process("one-1", silent_seconds=process_registry.ENTRY_TTL_SECONDS + 5)
    assert list_subjects() == ["Media node one-0 is gone"]
    assert process_registry.find_process("one-1") is None


def test_missing_process_is_reported_after_the_startup_grace_period():
    register_fake_process("one-0")
    assert list_subjects() == []
    register_fake_process("one-0", joined_at=1)
    register_fake_process("two-worker-0", "worker", host="two")
    register_fake_process("two-jobs-0", "jobs", host="two")
    assert list_subjects() == ["No batches worker is running", "No filing worker is running on one"]


def test_restart_is_reported_only_after_a_crash():
    register_fake_process("one-0", calls=7)
    after_crash = Heartbeat("one-0", "media")
    after_crash.send()
    [issue] = issues.list_health_issues()
    assert (issue.kind, issue.detail[:15]) == ("crash", "It had 7 calls.")
    after_crash.unregister()
    Heartbeat("one-0", "media").send()
    assert list_subjects() == []


def test_an_entry_of_another_version_hides_no_other(redis):
    redis.hset("roster", "new", '{"kind": "teleporter"}')
    register_fake_process("one-0", silent_seconds=20)
    assert list_subjects() == ["Media node one-0 is gone"]


def test_clock_skew_is_measured_and_marks_no_process_dead(monkeypatch):
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() - 300)
    Heartbeat("one-0", "media").send()
    [process] = process_registry.read_process_registry().list_running()
    assert process.skew_seconds == pytest.approx(-300, abs=15)


@pytest.mark.parametrize(
    ("free", "total", "state"),
    [(6, 1000, None), (4, 1000, "nearly full"), (2, 10, None), (0.9, 10, "nearly full"), (0.01, 10, "full")],
)
def test_low_disk_threshold_uses_ratio_and_bytes(free, total, state):
    register_fake_process(
        "one-0", disks=[DiskUsage(folder="/data", free_bytes=round(free * GB), total_bytes=total * GB)]
    )
    assert list_subjects() == ([f"The disk of /data on one is {state}"] if state else [])


def test_disk_with_several_directories_is_measured_once():
    get_settings().spool_dir.mkdir()
    [usage] = measure_disks()
    assert (usage.folder, usage.total_bytes > 0) == (str(get_settings().data_dir), True)


def test_unwritten_and_lost_records_are_reported():
    node = Heartbeat("one-0", "media")
    node.process.load = NodeLoad(
        sip_host="", sip_port=1, calls=2, capacity=9, unwritten="No space left on device"
    )
    heartbeat.report_lost_record("No space left on device")
    heartbeat.report_lost_record("No space left on device")
    node.send()
    waiting, lost = issues.list_health_issues()
    assert waiting.subject == "Media node one-0 cannot write calls' records"
    assert lost.detail.startswith("2 calls lost audio or text: No space left on device.")


def test_spool_backlog_counts_finished_calls_and_ingestion_failures():
    for name in ("live", "ended", "stuck", ".half-made"):
        call_directory = get_settings().spool_dir / "0" / name
        call_directory.mkdir(parents=True)
        (call_directory / EVENTS_FILE).touch()
    (get_settings().spool_dir / "0/stuck" / INGEST_ERROR_FILE).write_text("OSError: The bucket is away\n")
    with (get_settings().spool_dir / "0/live" / EVENTS_FILE).open() as live:
        fcntl.flock(live, fcntl.LOCK_EX)
        backlog = spool_backlog.measure_spool_backlog()
    assert (backlog.waiting, backlog.stuck) == (2, 1)
    register_fake_process("one-worker-0", "worker", backlog=backlog)
    register_fake_process(
        "two-worker-0", "worker", host="two", backlog=SpoolBacklog(waiting=40, oldest_seconds=900)
    )
    assert list_subjects() == ["Calls on one cannot be filed", "Calls on two are filed late"]
    assert "The bucket is away" in issues.list_health_issues()[0].detail


def test_local_disk_is_reported_without_redis(set_env, disk, tmp_path):
    set_env(REDIS_URL=f"unix://{tmp_path}/none")
    disk.free_bytes = 0
    assert [issue.kind for issue in issues.list_health_issues()] == ["redis", "disk"]
    assert issues.list_health_issues("acme") == []


def test_stalled_redis_is_not_queried_during_the_cooldown(set_env, monkeypatch):
    monkeypatch.setattr(issues, "REDIS_COOLDOWN_SECONDS", 3600)
    monkeypatch.setattr(issues, "_stalled_until", {})
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        set_env(REDIS_URL=f"redis://127.0.0.1:{unresponsive_server.getsockname()[1]}?socket_timeout=0.05")
        assert [service.works for service in probes.probe_services("redis", timeout_seconds=0.01)] == [False]
        assert list_subjects() == ["Redis cannot be used"]
        monkeypatch.delattr(process_registry, "read_process_registry")
        assert list_subjects() == ["Redis cannot be used"]


def test_provider_failures_are_counted_until_the_same_capability_succeeds():
    record_provider_failure("acme", cause="First.", age_seconds=100)
    record_provider_failure("acme", cause="Second, with\na break and \ud800.", age_seconds=90)
    record_provider_failure("other", age_seconds=80)
    ProviderHealthKey("acme", "Main", "tts", "calls").record_success()
    provider_health.flush_provider_health(time.time())
    [failure] = provider_health.list_provider_failures("acme")
    assert (failure.count, failure.cause) == (2, "Second, with\na break and ?.")
    ProviderHealthKey("acme", "Main", "text", "calls").record_success()
    provider_health.flush_provider_health(time.time())
    assert (
        provider_health.list_provider_failures("acme"),
        [other_failure.tenant for other_failure in provider_health.list_provider_failures()],
    ) == ([], ["other"])
    record_provider_failure("acme")
    assert provider_health.list_provider_failures("acme")[0].count == 1


def test_intermittently_failing_provider_stays_listed():
    for _ in range(3):
        record_provider_failure("acme", age_seconds=-3600)
        ProviderHealthKey("acme", "Main", "text", "calls").record_success()
        provider_health.flush_provider_health(time.time() + 3600)
    assert [failure.count for failure in provider_health.list_provider_failures()] == [3]


def test_old_provider_failure_expires():
    record_provider_failure("acme", age_seconds=provider_health.FAILURE_TTL_SECONDS + 5)
    assert provider_health.list_provider_failures() == []


@pytest.mark.parametrize(
    ("kind", "count"),
    [(TtsMismatchError, 0), (ModelLoadingError, 0), (ContextLengthError, 0), (ProviderError, 1)],
)
def test_only_the_provider_s_own_faults_count(kind, count):
    ProviderHealthKey("acme", "Main", "text", "jobs").record_failure(kind("No."))
    provider_health.flush_provider_health(time.time())
    assert len(provider_health.list_provider_failures()) == count


def test_monitor_takes_the_lowest_free_number_and_unregisters_on_stop(set_env):
    set_env(AIHUB_MACHINE_NAME="one")

    def list_process_names():
        return [process.name for process in process_registry.read_process_registry().processes]

    first = HealthMonitor("jobs")
    second = HealthMonitor("jobs")
    wait_until(lambda: list_process_names() == ["one-jobs-0", "one-jobs-1"])
    first.stop()
    third = HealthMonitor("jobs")
    wait_until(lambda: list_process_names() == ["one-jobs-0", "one-jobs-1"])
    second.stop()
    third.stop()
    assert list_process_names() == []
