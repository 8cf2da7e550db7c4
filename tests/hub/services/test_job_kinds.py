from typing import get_args

from hub.services.jobs.kinds import JOB_KINDS, JobKind


def test_table_describes_every_job_kind():
    assert tuple(JOB_KINDS) == get_args(JobKind)
