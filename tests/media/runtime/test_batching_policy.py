import pytest

from media.runtime.batching_policy import BatchingPolicy


@pytest.mark.parametrize(("call_count", "expected_run_count"), [(39, 12), (40, 6), (80, 4), (1000, 3)])
def test_vad_runs_less_often_under_load(call_count, expected_run_count):
    policy = BatchingPolicy(call_count)
    assert sum(policy.is_vad_due() for _ in range(12)) == expected_run_count
