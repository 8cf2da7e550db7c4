"""How an idle worker learns of new jobs, and of deferred jobs that become due."""

from threading import Thread

import pytest
from rq import Queue
from rq.serializers import JSONSerializer

from hub.core.redis_client import get_redis
from hub.services.jobs import notifications as job_notifications
from hub.services.jobs import queue as job_queue
from tests.support.factories import sample_data
from tests.support.waiting import wait_until
from workers.jobs import fair_scheduler, runner


@pytest.fixture
def tenant_scope(session):
    return sample_data.create_sample_tenant(session, "acme", "+15550100")


def test_workers_are_notified_once_after_the_commit(tenant_scope):
    with get_redis().pubsub() as pubsub:
        pubsub.subscribe(job_notifications.JOBS_CHANNEL)
        assert pubsub.get_message(timeout=20)["type"] == "subscribe"
        job_queue.enqueue_job(tenant_scope.session, tenant_scope.tenant.id, "retention")
        job_queue.ensure_job(tenant_scope, "summary", "a call", is_interactive=True)
        tenant_scope.session.flush()
        get_redis().publish(job_notifications.JOBS_CHANNEL, "before")
        tenant_scope.session.commit()
        tenant_scope.session.commit()
        get_redis().publish(job_notifications.JOBS_CHANNEL, "after")
        assert [pubsub.get_message(timeout=20)["data"] for _ in range(3)] == ["before", "", "after"]


def test_a_job_is_committed_when_redis_is_unreachable(tenant_scope, set_env, tmp_path):
    set_env(REDIS_URL=f"unix://{tmp_path}/gone.sock")
    job_queue.enqueue_job(tenant_scope.session, tenant_scope.tenant.id, "retention")
    tenant_scope.session.commit()
    assert job_queue.find_job(tenant_scope, "retention", "")


def test_the_feeder_wait_ends_when_a_deferred_job_is_due(tenant_scope):
    job_queue.ensure_job(tenant_scope, "summary", "a call", is_interactive=True, delay_seconds=600)
    assert (
        300
        < fair_scheduler.get_seconds_until_next_job(
            tenant_scope.session, is_interactive=True, max_seconds=900
        )
        <= 600
    )
    assert (
        fair_scheduler.get_seconds_until_next_job(tenant_scope.session, is_interactive=True, max_seconds=2)
        == 2
    )
    assert (
        fair_scheduler.get_seconds_until_next_job(tenant_scope.session, is_interactive=False, max_seconds=900)
        == 900
    )


def test_the_end_of_a_time_slice_wakes_the_feeder(tenant_scope, monkeypatch):
    monkeypatch.setattr(runner, "POLL_INTERVAL_SECONDS", 900)
    queue = Queue("jobs", get_redis(), serializer=JSONSerializer)
    feeder_thread = Thread(target=runner.feed_queue, args=(queue, True), daemon=True)
    feeder_thread.start()
    wait_until(lambda: runner.run_next_job(True) or not feeder_thread.is_alive())
