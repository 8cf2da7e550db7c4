"""Synchronous execution of background jobs in tests."""

from workers.jobs import runner


def run_pending_jobs():
    """Run jobs in this thread until none is due."""
    while job_ids := runner.list_due_job_ids():
        runner.run_job(job_ids[0])
