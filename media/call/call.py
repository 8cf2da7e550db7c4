"""A call: the caller's leg, the media handler that it is connected to, and the CDR."""

import logging
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime

from hub.cdr.events import (
    CallDirection,
    CallEvent,
    CallStartedEvent,
    DisconnectedBy,
    FaultKind,
    NoteEvent,
)
from hub.core import logging_config
from media.call.event_log import EventLog
from media.call.media_handler import MediaHandler, Participant
from media.call.observer import CallObserver
from media.call.outcome import CallOutcome
from media.call.route import CallOrigin, CallRoute, ExternalNumber
from media.call.spool_writer import Spool
from media.call.usage_meter import UsageMeter
from media.legs.base import UNEXPECTED_ERROR_MESSAGE, Leg, classify_leg_fault
from media.runtime.call_timers import TaskGroup, Timeline
from media.runtime.media_clock import log_contexts

SPOOL_FLUSH_INTERVAL_FRAMES = 50
USAGE_FLUSH_INTERVAL_FRAMES = 5 * SPOOL_FLUSH_INTERVAL_FRAMES
MAX_CALL_HOURS = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TestCallOptions:
    """Options of a test call. `on_event` receives each CDR event as it is written."""

    on_event: Callable[[CallEvent], None]
    audio_enabled: bool


class Call(Participant):
    """The `Party` of the caller's leg.

    `script` runs in the call's own greenlet, may block, and selects the caller's media handler.
    """

    def __init__(
        self,
        leg: Leg,
        route: CallRoute,
        spool: Spool,
        script: Callable[[Call], None],
        test_options: TestCallOptions | None = None,
    ) -> None:
        super().__init__()
        self.id = uuid.uuid4().hex
        self.leg = leg
        self.route = route
        self.config = route.config
        self.origin = route.origin
        self.caller = route.origin.extension.number if route.origin.extension else leg.caller
        self.audio_enabled = test_options.audio_enabled if test_options else True
        self.timeline = Timeline()
        self.event_log = EventLog(self._write_event)
        self.outcome = CallOutcome()
        # Cleanup callbacks. Those of `on_caller_leave` also run when the caller's leg is replaced.
        self.on_end = ExitStack()
        self.on_caller_leave = self.on_end.enter_context(ExitStack())
        self.is_recording = False
        self.is_caller_replaced = False
        self.is_joined = False  # Whether an attended transfer has joined this call to another.
        self._script = script
        self._test_options = test_options
        self._is_answered = False
        self._is_ended = False
        started_event = self._build_started_event()
        self._observer = CallObserver(started_event)
        self.log_context = self._observer.log_context
        log_contexts[leg] = self.log_context
        with logging_config.log_context(self.log_context):
            self._tasks = TaskGroup(self._handle_task_error)
            self.writer = spool.open_writer(started_event)
        self.usage_meter = UsageMeter(self.config, self.timeline, self.writer.write_event)
        if test_options:
            test_options.on_event(started_event)

    def start(self) -> None:
        self._tasks.spawn(self._script, self)
        limit_message = f"The call reached the limit of {MAX_CALL_HOURS} hours."
        self.timeline.call_later(MAX_CALL_HOURS * 3600, lambda: self.stop(limit_message, "harmless"))
        self.leg.attach_party(self)

    def stop(self, reason: str, fault: FaultKind = "node_stopped") -> None:
        """Terminate the call from the hub's side, and note `reason` in its CDR."""
        self.outcome.stop_reason = reason
        self.end("system", reason, fault)

    # Called by the leg.

    @property
    def is_waiting_for_caller(self) -> bool:
        return self.media_handler.is_waiting_for_caller

    def receive_frame(self, frame: bytes) -> None:
        if self.is_recording:
            self.writer.caller_audio += frame
        self.media_handler.receive_frame(frame)

    def get_next_frame(self) -> bytes:
        frame = self.media_handler.get_next_frame()
        if self.is_recording:
            self.writer.agent_audio += frame
        self.timeline.advance()
        if self.timeline.frame_count % SPOOL_FLUSH_INTERVAL_FRAMES == 0:
            if self.timeline.frame_count % USAGE_FLUSH_INTERVAL_FRAMES == 0:
                self.usage_meter.flush()
            self.writer.flush()
        return frame

    def receive_text(self, text: str) -> None:
        self.media_handler.receive_text(text)

    def log_event(self, event: CallEvent) -> None:
        event.at = self.timeline.now
        self._write_event(event)

    def handle_hangup(self, disconnected_by: DisconnectedBy, reason: str = "") -> None:
        fault = classify_leg_fault(reason, is_test=self.route.is_test)
        self.end(disconnected_by, reason, fault if disconnected_by == "system" else None)

    # Called by the script.

    def answer(self) -> None:
        if not self._is_answered:
            self._is_answered = True
            self.leg.answer()

    def set_media_handler(self, media_handler: MediaHandler, *, record: bool = False) -> None:
        """Close the current handler and connect `media_handler`. `record` sets whether to record."""
        self.media_handler.close()
        self.media_handler = media_handler
        if record and not self.is_recording:
            self.writer.pad_recording(self.timeline.frame_count)
        self.is_recording = record and self.audio_enabled

    def send_frame(self, frame: bytes) -> None:
        if self.is_recording:
            self.writer.agent_audio += frame
        self.leg.send_frame(frame)

    def replace_caller_leg(
        self, leg: Leg, caller: str, origin: CallOrigin, *, is_joined: bool = False
    ) -> None:
        """Hang up the caller, who has transferred the call, and continue with `leg` as the caller."""
        self.is_joined = is_joined
        self.leg.hang_up()
        self.on_caller_leave.close()
        self.leg = leg
        self.caller = caller
        self.origin = origin
        self._is_answered = False
        self.is_caller_replaced = True
        log_contexts[leg] = self.log_context
        if self.is_on_hold:
            self.set_hold(False)
        self.media_handler.handle_caller_change()
        leg.attach_party(self)
        self.answer()

    def log_note(self, text: str, fault: FaultKind | None = None) -> None:
        self.log_event(NoteEvent(text=text, problem=bool(fault), fault=fault))

    def end(self, disconnected_by: DisconnectedBy, note: str = "", fault: FaultKind | None = None) -> None:
        """Write the final CDR events, hang up the leg and run the cleanup callbacks. Idempotent."""
        if self._is_ended:
            return
        self._is_ended = True
        self._tasks.close()
        self.set_media_handler(MediaHandler())
        self.usage_meter.flush()
        if note:
            self.log_note(note, fault)
        self.log_event(self.outcome.build_ended_event(disconnected_by))
        self.leg.hang_up(self.outcome.get_rejection_status())
        self.writer.flush()
        with logging_config.log_context(self.log_context):
            self.on_end.close()

    def _build_started_event(self) -> CallStartedEvent:
        did = self.route.did
        sip_peer, extension, _ = self.origin
        direction: CallDirection
        if isinstance(self.route.target, ExternalNumber):
            direction = "outbound"
        elif extension:
            direction = "internal"
        else:
            direction = "inbound"
        return CallStartedEvent(
            id=self.id,
            tenant=self.config.tenant,
            caller=self.caller,
            callee=self.leg.callee,
            trunk=sip_peer.name if sip_peer else "",
            started_at=datetime.now(UTC),
            test=self.route.is_test,
            direction=direction,
            extension=extension.number if extension else "",
            diverted_from=self.route.diverted_from,
            service_plan=did.service_plan if did else "",
            rating_extension=did.rating_extension if did else "",
        )

    def _write_event(self, event: CallEvent) -> None:
        self.writer.write_event(event)
        self._observer.observe_event(event)
        if self._test_options:
            self._test_options.on_event(event)

    def _handle_task_error(self, error: Exception) -> None:
        log.error("Unexpected error in a call of the tenant %s.", self.config.tenant, exc_info=error)
        self.outcome.fail("hub_failed")
        self.stop(UNEXPECTED_ERROR_MESSAGE, "hub")
