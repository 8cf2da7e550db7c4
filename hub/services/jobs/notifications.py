"""Notifying idle workers through Redis pub/sub. They also poll, so a lost message only delays a job."""

from contextlib import suppress

from redis import RedisError
from sqlalchemy import event
from sqlalchemy.orm import Session

from hub.core.redis_client import get_redis

JOBS_CHANNEL = "jobs"


def notify_workers_after_commit(session: Session) -> None:
    """Publish a notification when `session` commits. Before that, workers cannot see the new row."""
    session.info[JOBS_CHANNEL] = True


@event.listens_for(Session, "after_commit")
def _notify_workers(session: Session) -> None:
    if not session.in_nested_transaction() and session.info.pop(JOBS_CHANNEL, False):
        with suppress(RedisError):
            get_redis().publish(JOBS_CHANNEL, "")
