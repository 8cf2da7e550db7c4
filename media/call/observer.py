"""Log lines and metrics derived from a call's CDR events."""

import logging

from hub.cdr.events import CallEndedEvent, CallEvent, CallStartedEvent, UtteranceEvent
from hub.core import logging_config
from hub.monitoring import metrics

log = logging.getLogger("media.call")  # The docs give this logger name to operators.


class CallObserver:
    """Logs no phone numbers or transcripts, because more people can read logs than calls."""

    def __init__(self, started_event: CallStartedEvent) -> None:
        self.log_context = logging_config.LogContext(started_event.tenant, started_event.id)
        self._is_counted = not started_event.test
        if self._is_counted:
            metrics.calls_started.inc()
        call_type = "test" if started_event.test else started_event.direction
        trunk_clause = f", through {started_event.trunk}" if started_event.trunk else ""
        with logging_config.log_context(self.log_context):
            log.info("Call started: %s%s.", call_type, trunk_clause)

    def observe_event(self, event: CallEvent) -> None:
        if isinstance(event, UtteranceEvent) and event.delay is not None and self._is_counted:
            metrics.reply_latency.observe(event.delay)
        elif isinstance(event, CallEndedEvent):
            if self._is_counted:
                metrics.calls_ended.labels(event.outcome).inc()
            with logging_config.log_context(self.log_context):
                log.info(
                    "Call ended after %.1f s: %s (%s), by the %s.",
                    event.at,
                    event.outcome,
                    event.outcome_detail,
                    event.disconnected_by,
                )
