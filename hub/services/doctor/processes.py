"""Checks of the running processes, derived from the cluster status."""

import resource
from collections.abc import Iterator

from hub.core import host as core_host
from hub.core.settings import get_settings
from hub.monitoring.heartbeat import get_installed_version
from hub.monitoring.process_registry import ProcessInfo
from hub.services.doctor.results import CheckResult
from hub.services.health import issues
from hub.services.health.issues import HealthIssue
from hub.services.health.status import ClusterStatus
from hub.text.pluralization import pluralize

FILES_PER_CALL = 8
FILE_DESCRIPTOR_HEADROOM = 200
MAX_SKEW_SECONDS = 1
FATAL_SKEW_SECONDS = 4  # A node whose clock is 5 s behind is considered stopped.
AUDIBLE_LATENESS_MS = 200
MAX_QUEUE_WAIT_SECONDS = {"jobs": 600, "batches": 6 * 3600}
MAX_LISTED_PROVIDERS = 20


def check_cluster_status(status: ClusterStatus, *, is_stopped: bool) -> Iterator[CheckResult]:
    """Convert `status` to check results. With `is_stopped`, no processes or private Redis are expected."""
    yield from (
        CheckResult("passed", service.label, service.detail) for service in status.services if service.works
    )
    is_redis_stopped = is_stopped and not get_settings().external_redis_url
    yield from (
        _convert_issue(cluster_issue)
        for cluster_issue in status.troubles
        if not (is_redis_stopped and cluster_issue.kind == "redis")
    )
    for host in status.hosts:
        for disk in host.disks:
            if not disk.is_low:
                yield CheckResult(
                    "passed", f"Disk on {host.name}", f"{disk.folder} has {disk.free_space_label}."
                )
        if host.spool and not host.spool.stuck:
            yield CheckResult(
                "passed", f"Spool on {host.name}", f"{pluralize(host.spool.waiting, 'call')} to file."
            )
    yield from _check_queues(status)
    running = [process for process in status.processes or () if not process.gone]
    if is_stopped:
        hint = "Start it with `aihub up`, and run this again to check its nodes, workers and plans."
        yield CheckResult("warning", "Hub", f"It is not running. {hint}")
    elif status.processes is not None:
        missing_issues = issues.iter_missing_process_issues(status.processes, running)
        yield from (
            _convert_issue(missing_issue)
            for missing_issue in missing_issues
            if missing_issue not in status.troubles
        )
        yield from map(_check_process, running)
        yield from _check_clocks(running)
    yield from _check_open_file_limits(running)
    for failure in (status.failing_providers or [])[:MAX_LISTED_PROVIDERS]:
        issue = issues.build_provider_issue(failure)
        hint = f"Try it with `aihub doctor --tenant {failure.tenant}`."
        yield CheckResult("warning", f"{issue.subject}, for {failure.tenant}", f"{issue.detail} {hint}")


def _convert_issue(issue: HealthIssue) -> CheckResult:
    return CheckResult("failed" if issue.severe else "warning", issue.subject, issue.detail)


def _check_queues(status: ClusterStatus) -> Iterator[CheckResult]:
    for queue in status.queues or ():
        subject = f"Queue of {queue.name}"
        waiting = f"{pluralize(queue.waiting, 'job')} due"
        if queue.oldest_seconds > MAX_QUEUE_WAIT_SECONDS[queue.name]:
            hint = f"Start another `{queue.name}` process, or check the one that runs."
            yield CheckResult(
                "warning", subject, f"{waiting}, one for {queue.oldest_seconds / 60:.0f} min. {hint}"
            )
        elif queue.failed:
            yield CheckResult(
                "warning", subject, f"{pluralize(queue.failed, 'job')} failed. System › Status says why."
            )
        else:
            yield CheckResult("passed", subject, f"{waiting}, and none has failed.")


def _check_process(process: ProcessInfo) -> CheckResult:
    subject = f"{issues.PROCESS_LABELS[process.kind]} {process.name}"
    load = process.load
    if process.version != get_installed_version():
        detail = (
            f"It runs version {process.version}, and this is {get_installed_version()}. "
            "Restart or upgrade the older."
        )
        return CheckResult("warning", subject, detail)
    if not load:
        return CheckResult("passed", subject, "It is running.")
    if load.draining:
        return CheckResult(
            "warning", subject, f"It is draining. Wait for its {pluralize(load.calls, 'call')} to end."
        )
    if load.lateness_ms > AUDIBLE_LATENESS_MS:
        hint = "Give it a core of its own, or lower AIHUB_CALLS_PER_NODE."
        return CheckResult("warning", subject, f"Its audio was up to {load.lateness_ms:.0f} ms late. {hint}")
    return CheckResult("passed", subject, f"It has {load.calls} of {pluralize(load.capacity, 'call')}.")


def _check_clocks(running: list[ProcessInfo]) -> Iterator[CheckResult]:
    skews = {
        process.host: process.skew_seconds
        for process in running
        if abs(process.skew_seconds) > MAX_SKEW_SECONDS
    }
    for host, skew in skews.items():
        direction = "ahead of" if skew > 0 else "behind"
        detail = f"It is {abs(skew):.1f} s {direction} Redis's. Run NTP on both machines."
        yield CheckResult(
            "failed" if abs(skew) > FATAL_SKEW_SECONDS else "warning", f"Clock of {host}", detail
        )
    if running and not skews:
        yield CheckResult("passed", "Clocks", f"Every machine's is within {MAX_SKEW_SECONDS} s of Redis's.")


def _check_open_file_limits(running: list[ProcessInfo]) -> Iterator[CheckResult]:
    """Check each node's RLIMIT_NOFILE, or with no node running, the limit that one would inherit."""
    limits = {
        process.name: (process.most_files, process.load.capacity) for process in running if process.load
    }
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    limits = limits or {core_host.get_host_name(): (hard_limit, get_settings().calls_per_node)}
    is_any_too_low = False
    for name, (file_limit, call_capacity) in limits.items():
        required_limit = call_capacity * FILES_PER_CALL + FILE_DESCRIPTOR_HEADROOM
        if 0 <= file_limit < required_limit:
            is_any_too_low = True
            hint = f"Raise the hard limit (LimitNOFILE in systemd) to {required_limit} or more."
            detail = f"{file_limit} are too few for {call_capacity} calls. {hint}"
            yield CheckResult("warning", f"Open files on {name}", detail)
    if not is_any_too_low:
        yield CheckResult("passed", "Open files", "The limit has room for every call.")
