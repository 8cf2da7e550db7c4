"""The pytest-xdist scheduler of `make test`.

System tests mostly wait on real-time calls, while the other tests are CPU-bound, so the two kinds run
concurrently. SYSTEM_TEST_WORKERS take work from the front of the sorted queue, and the other workers from
the back, until they meet.
"""

import os

from xdist.scheduler import LoadFileScheduling

SYSTEM_TEST_WORKERS = ("gw0", "gw1")
# Scheduled first, in this order, which is by decreasing duration.
REAL_TIME_DIRECTORIES = (
    "tests/system/speech/",
    "tests/system/walkthroughs/",
    "tests/system/",
    "tests/benchmarks/",
)
# Each directory runs in one worker, so that its shared hub starts only once.
SHARED_HUB_DIRECTORIES = ("tests/system/speech", "tests/system/sip", "tests/system/streams")
DEDICATED_HUB_FILES = ("test_draining.py", "test_node.py", "test_live_transcription.py")


class TwoEndedScheduler(LoadFileScheduling):
    def _split_scope(self, nodeid):
        file = super()._split_scope(nodeid)
        directory, _, name = file.rpartition("/")
        return (
            f"{directory}/"
            if directory in SHARED_HUB_DIRECTORIES and name not in DEDICATED_HUB_FILES
            else file
        )

    def _assign_work_unit(self, node):
        pending_scopes = sorted(self.workqueue, key=_get_sort_key)
        self.workqueue.move_to_end(
            pending_scopes[0 if node.gateway.id in SYSTEM_TEST_WORKERS else -1], last=False
        )
        super()._assign_work_unit(node)


def _get_sort_key(scope):
    return [not scope.startswith(prefix) for prefix in REAL_TIME_DIRECTORIES], scope


def lower_worker_priority(worker_id):
    """Renice this pytest worker, which would otherwise starve the hubs' own low-priority workers."""
    os.nice(14 if worker_id in SYSTEM_TEST_WORKERS else 19)
