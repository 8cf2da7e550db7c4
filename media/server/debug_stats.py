"""Object counts for diagnosing leaks, logged on SIGUSR1."""

import gc
import logging
import sys

from greenlet import greenlet

from media.call.active_calls import ActiveCalls
from media.sip.user_agent import SipUserAgent

log = logging.getLogger(__name__)


def log_debug_stats(active_calls: ActiveCalls, user_agent: SipUserAgent) -> None:
    """Log the counts. This scans every object created since startup, so it runs only on demand."""
    gc.collect()
    greenlet_count = sum(1 for value in gc.get_objects() if issubclass(type(value), greenlet) and value)
    log.info(
        "This node has %d greenlets, %d calls, %d SIP sessions and %d blocks of memory.",
        greenlet_count,
        len(active_calls.routes),
        len(user_agent.sessions),
        sys.getallocatedblocks(),
    )
