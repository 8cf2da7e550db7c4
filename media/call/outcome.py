"""The disposition of a call, as its CDR and its final SIP response report it."""

from hub.cdr.events import CallEndedEvent, DisconnectedBy, Outcome

_SIP_STATUS_BY_DETAIL = {
    "busy": 486,
    "queue_full": 486,
    "no_answer": 480,
    "unavailable": 480,
    "call_flow": 603,
    # Not 503, which would make a proxy fail over to the next node, where the tenant has the same limits.
    "call_limit": 486,
    "spending_limit": 480,
}


class CallOutcome:
    """Tracks how a call is classified if it ends now."""

    def __init__(self) -> None:
        self.stop_reason = ""  # Set if the hub terminated the call.
        self.transferred_to: str | None = None
        self._status: Outcome = "cancelled"
        self._detail = "not_answered"
        self._failure_detail = ""

    @property
    def failure_detail(self) -> str:
        """The `detail` of the current failure, or "" if the call has not failed."""
        return self._failure_detail

    def update(self, status: Outcome, detail: str) -> None:
        """Set the outcome, unless an agent or a person has already answered.

        An answer by a call flow (IVR) is provisional, so a later destination overrides it.
        """
        if self._status != "answered" or self._detail == "call_flow":
            self._status = status
            self._detail = detail

    def fail(self, detail: str) -> None:
        """Mark the call as failed with `detail`. This overrides every `update` until `clear_failure`."""
        self._failure_detail = detail

    def clear_failure(self) -> None:
        self._failure_detail = ""

    def build_ended_event(self, disconnected_by: DisconnectedBy) -> CallEndedEvent:
        return CallEndedEvent(
            outcome="failed" if self._failure_detail else self._status,
            outcome_detail=self._failure_detail or self._detail,
            disconnected_by=disconnected_by,
            transferred_to=self.transferred_to,
        )

    def get_rejection_status(self) -> int:
        """Return the SIP status with which to reject the caller's leg if it is still unanswered."""
        return _SIP_STATUS_BY_DETAIL.get(self._failure_detail or self._detail, 503)
