"""Fixtures and factories for health tests: fake processes, provider failures and a disk of a known size."""

import logging
import time

import pytest

from hub.core import logging_config
from hub.core.errors import ProviderError
from hub.monitoring import disk_usage, heartbeat, process_registry, provider_health
from hub.monitoring.disk_usage import DiskUsage
from hub.monitoring.process_registry import ErrorRecord, NodeLoad, ProcessInfo
from hub.monitoring.provider_health import ProviderHealthKey

GB = 10**9


@pytest.fixture
def disk(monkeypatch):
    """Fake the local disk, and reset the health state that other tests left in this process."""
    disk = DiskUsage(folder="/data", free_bytes=50 * GB, total_bytes=100 * GB)
    monkeypatch.setattr(disk_usage, "measure_disks", lambda: [disk])
    monkeypatch.setattr(provider_health, "_pending_updates", {})
    monkeypatch.setattr(heartbeat, "_lost_records", ErrorRecord(at=0, count=0))
    return disk


@pytest.fixture
def log_lines(caplog):
    """Provide a function that returns the log so far, in the production format."""
    caplog.set_level(logging.INFO)
    caplog.handler.setFormatter(logging_config.LogFormatter("test"))
    return lambda: caplog.text.splitlines()


def register_fake_process(
    name, kind="media", host="one", silent_seconds=0, calls=3, draining=False, **fields
):
    """Register a process that stays alive for the whole test, unless `silent_seconds` is set."""
    load = NodeLoad(sip_host="127.0.0.1", sip_port=5060, calls=calls, capacity=250, draining=draining)
    defaults = {
        "version": heartbeat.get_installed_version(),
        "joined_at": time.time() + 3600,
        "seen_at": time.time() + (-silent_seconds or 3600),
        "load": load if kind == "media" else None,
        "most_files": 65536,
    }
    process_registry.register_process(ProcessInfo(name=name, kind=kind, host=host, **defaults | fields))


def record_provider_failure(tenant, provider="Main", cause="It answered 429.", scope="text", age_seconds=0):
    ProviderHealthKey(tenant, provider, scope, "calls").record_failure(ProviderError(cause))
    provider_health.flush_provider_health(time.time() - age_seconds)


def list_reported_failures():
    """Flush this process's provider failures, as a heartbeat would, and list them."""
    provider_health.flush_provider_health(time.time() - provider_health.RECOVERY_SECONDS - 2)
    return [
        (failure.tenant, failure.provider, failure.scope, failure.source)
        for failure in provider_health.list_provider_failures()
    ]
