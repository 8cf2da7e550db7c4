"""A worker's lease on a job row.

The lease keeps the row's `due_at` slightly in the future, so the job is due again if the worker dies.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Event, Thread

from sqlalchemy import Update, event, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from hub.core import logging_config
from hub.db.engine import open_session
from hub.db.tables import JobRow, get_utc_now
from hub.services.jobs.context import LeaseLostError
from workers.common.errors import format_exception_line

log = logging.getLogger(__name__)

LEASE_SECONDS = 25.0
RENEWALS_PER_LEASE = 5


class JobLease:
    """An expiring claim on one job, which uses `due_at` as its fencing token."""

    def __init__(self, job_id: int) -> None:
        self.job_id = job_id
        self._expires_at = get_utc_now()
        self._local_deadline = 0.0  # The expiry on this host's monotonic clock.

    @property
    def fenced_update(self) -> Update:
        """An UPDATE of the job that matches no row once another worker has changed `due_at`."""
        return update(JobRow).filter_by(id=self.job_id, due_at=self._expires_at)

    def acquire(self) -> bool:
        """Take the lease, or return False if the job is not due.

        The attempt is counted now, because a worker that crashes cannot record it later.
        """
        statement = update(JobRow).where(JobRow.id == self.job_id, JobRow.due_at <= get_utc_now())
        return self._extend_expiry(statement.values(attempts=JobRow.attempts + 1))

    @contextmanager
    def keep_alive(self, session: Session) -> Iterator[None]:
        """Renew the lease in a background thread for the duration of the block.

        A commit on `session` raises `LeaseLostError` once the lease has expired. Uncommitted changes are
        rolled back on exit.
        """
        done = Event()
        renewal_thread = Thread(
            target=logging_config.bind_log_context(self._renew_until_done),
            args=(done,),
            name="lease",
            daemon=True,
        )
        event.listen(session, "before_commit", self._check_before_commit)
        renewal_thread.start()
        try:
            yield
        finally:
            done.set()
            event.remove(session, "before_commit", self._check_before_commit)
            session.rollback()  # Before the join: a renewal may be blocked on this transaction's lock.
            renewal_thread.join()

    def _check_before_commit(self, _: Session) -> None:
        if time.monotonic() > self._local_deadline:
            raise LeaseLostError(f"Lease on job {self.job_id} was lost or not renewed in {LEASE_SECONDS} s")

    def _renew_until_done(self, done: Event) -> None:
        while not done.wait(LEASE_SECONDS / RENEWALS_PER_LEASE):
            try:
                if not self._extend_expiry(self.fenced_update):
                    return
            except SQLAlchemyError as error:
                log.warning("Cannot renew the lease on job %s: %s", self.job_id, format_exception_line(error))

    def _extend_expiry(self, statement: Update) -> bool:
        """Set a new expiry through `statement`, and return whether it matched the job."""
        local_deadline = time.monotonic() + LEASE_SECONDS
        expires_at = get_utc_now() + timedelta(seconds=LEASE_SECONDS)
        with open_session() as session, session.begin():
            is_held = session.scalar(statement.values(due_at=expires_at).returning(JobRow.id)) is not None
        if is_held:
            self._expires_at = expires_at
            self._local_deadline = local_deadline
        else:
            self._local_deadline = 0
        return is_held
