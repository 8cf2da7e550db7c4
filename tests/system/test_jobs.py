"""Worker and Redis failures during a transcription job."""

import threading
from uuid import uuid4

import pytest
from sqlalchemy import delete, select

from hub.cdr.events import CallEndedEvent
from hub.core.redis_client import get_redis
from hub.db.engine import open_session
from hub.db.tables import JobRow, JobStepRow, TranscriptRow
from tests.doubles.openai_size_limit import SizeLimitedOpenAIServer
from tests.support.factories.recordings import ANSWERED_EVENTS, build_channel_audio
from tests.support.factories.spool import write_spooled_call
from tests.support.waiting import wait_until

TENANT_YAML = """
tenant: acme
name: Acme
providers:
  - {name: STT, vendor: openai, scopes: [stt], url: "${URL}", credentials: {api_key: "${KEY}"}}
call_transcription: {provider: STT}
"""
SEGMENT_STARTS = list(range(1, 30, 5))


def list_rows(table):
    with open_session() as session:
        return session.scalars(select(table)).all()


def spool_recorded_call(hub):
    ended = CallEndedEvent(at=30, outcome="answered", outcome_detail="extension", disconnected_by="caller")
    write_spooled_call(
        hub.data_dir, uuid4().hex, (*ANSWERED_EVENTS, ended), (build_channel_audio(30, *SEGMENT_STARTS),)
    )


def list_segment_starts():
    return [
        [round(segment["start"]) for segment in segments] for segments in list_rows(TranscriptRow.segments)
    ]


@pytest.fixture(scope="module")
def dedicated_hub(_create_module_hub):
    return _create_module_hub().start("--no-demo", "--no-models")


@pytest.fixture
def blocked_job(dedicated_hub, set_env):
    """Start a transcription, and block the request for its last chunk until `release` is set.

    The results of all other chunks are already stored.
    """
    hub = dedicated_hub
    release = threading.Event()
    set_env(**hub.data_variables)
    with open_session() as session, session.begin():
        session.execute(delete(TranscriptRow))

    def block_request():
        release.wait()

    with SizeLimitedOpenAIServer() as openai:
        try:
            openai.request_hooks[len(SEGMENT_STARTS)] = block_request
            hub.apply_yaml(TENANT_YAML, URL=openai.url, KEY=openai.key)
            spool_recorded_call(hub)
            wait_until(
                lambda: len(openai.request_sizes) == len(list_rows(JobStepRow)) == len(SEGMENT_STARTS), 60
            )
            yield hub, openai, release
        finally:
            release.set()


def test_job_of_killed_worker_resumes_and_repeats_only_unfinished_chunk(blocked_job):
    hub, openai, _ = blocked_job
    hub.find_child("-m workers batches").kill()
    wait_until(lambda: not list_rows(JobRow), 60)
    assert (list_segment_starts(), len(openai.request_sizes)) == ([SEGMENT_STARTS], len(SEGMENT_STARTS) + 1)


def test_redis_flush_neither_loses_nor_duplicates_jobs(blocked_job):
    hub, openai, release = blocked_job
    spool_recorded_call(hub)
    wait_until(lambda: len(list_rows(JobRow)) == 2 and get_redis().llen("rq:queue:batches"))
    get_redis().flushall()
    release.set()
    wait_until(lambda: not list_rows(JobRow), 60)
    assert (list_segment_starts(), len(openai.request_sizes)) == (
        [SEGMENT_STARTS, SEGMENT_STARTS],
        2 * len(SEGMENT_STARTS),
    )
    assert "Traceback" not in hub.log
