"""The agent destination: it connects a call to a voice agent, and to the agents that it hands off to."""

from collections.abc import Callable
from functools import partial

import gevent
from gevent.event import AsyncResult
from gevent.queue import Queue

from hub.cdr.events import DisconnectedBy
from hub.config.agent.agent import Agent
from hub.config.agent.limits import MAX_CALL_MINUTES
from hub.config.telephony.destination import Destination
from media.agent.core.context import CallInfo, HandoffInfo
from media.agent.session import AgentSession
from media.call.call import Call
from media.call.media_handler import MediaHandler
from media.call.route import Hangup
from media.legs.base import TransferError
from media.routing.agent_transfer import get_transfer_number
from media.routing.outbound_party import NextDestination
from media.routing.parallel_ring import WhisperSource
from media.runtime.call_timers import exit_if_cancelled

DURATION_LIMIT_MESSAGE = f"The call reached the limit of {MAX_CALL_MINUTES} minutes."


class AgentDestination(MediaHandler):
    """The call's media handler during agent sessions, and those sessions' `CallControl`.

    Hangups and transfers run in the call's own greenlet, so that a transfer survives a failure of the
    agent.
    """

    def __init__(
        self,
        call: Call,
        agent: Agent,
        transfer_call: Callable[[str | Destination, WhisperSource | None], NextDestination],
    ) -> None:
        super().__init__()
        self._call = call
        self._agent = agent
        self._transfer_call = transfer_call
        self._actions: Queue[Callable[[], NextDestination | None]] = Queue()
        self._call_info = CallInfo(
            call.config,
            call.caller,
            call.timeline,
            call.event_log,
            call.audio_enabled,
            call.timeline.now,
            call.usage_meter.get_counter("agent"),
        )
        self._duration_timer = call.timeline.call_later(
            MAX_CALL_MINUTES * 60, lambda: call.stop(DURATION_LIMIT_MESSAGE, "harmless")
        )

    def run(self, *, record: bool) -> NextDestination:
        self._call.set_media_handler(self, record=record)
        self._start_session(HandoffInfo(self._agent))
        next_destination = None
        while not next_destination:
            action = self._actions.get()
            exit_if_cancelled()
            next_destination = action()
        self.close()
        return next_destination

    # Called by the call.

    @property
    def is_waiting_for_caller(self) -> bool:
        return self._session.is_waiting_for_caller

    def receive_frame(self, frame: bytes) -> None:
        self._session.receive_frame(frame)

    def get_next_frame(self) -> bytes:
        frame = self._session.get_next_frame()
        if self.player.is_playing and not self._session.is_speaking:  # Ringback or music of a transfer.
            return self.player.get_next_frame()
        return frame

    def receive_dtmf(self, digit: str) -> None:
        self._session.receive_dtmf(digit)

    def receive_text(self, text: str) -> None:
        self._session.receive_text(text)

    def set_hold(self, is_on_hold: bool) -> None:
        self._session.set_hold(is_on_hold)

    def close(self) -> None:
        self._duration_timer.cancel()
        self._session.close()

    # Called by the agent session.

    def answer(self) -> None:
        self._call.outcome.update("answered", "voice_agent")
        self._call.answer()

    def hang_up(self, disconnected_by: DisconnectedBy = "agent") -> None:
        self._session.close()
        self._actions.put(partial(self._build_hangup, disconnected_by))

    def transfer(self, to: str | Destination, whisper: WhisperSource | None = None) -> None:
        transfer_result: AsyncResult[None] = AsyncResult()
        self._actions.put(partial(self._run_transfer, to, whisper, transfer_result))
        # Raises TransferError on failure. On success, closing the session kills this greenlet.
        transfer_result.get()

    def hand_off(self, handoff: HandoffInfo) -> None:
        self._session.close()
        self._start_session(handoff)

    def mark_failed(self, detail: str) -> None:
        self._call.outcome.fail(detail)

    def _build_hangup(self, disconnected_by: DisconnectedBy) -> Hangup:
        has_failed = bool(self._call.outcome.failure_detail)
        return Hangup(disconnected_by, is_failure=has_failed and self._agent.fallback.action != "end")

    def _start_session(self, handoff: HandoffInfo) -> None:
        self._agent = handoff.agent
        self._session = AgentSession(self._call_info, handoff, self)
        self._session.set_hold(self._call.is_on_hold)
        self._session.start()

    def _run_transfer(
        self, to: str | Destination, whisper: WhisperSource | None, transfer_result: AsyncResult[None]
    ) -> NextDestination | None:
        outcome = self._call.outcome
        earlier_failure_detail = outcome.failure_detail
        whisper_task = gevent.spawn(whisper or bytes)  # Synthesize the whisper while the target rings.
        try:
            next_destination = self._transfer_call(to, whisper_task.get if whisper else None)
        except TransferError as error:
            transfer_result.set_exception(error)
            return None
        finally:
            whisper_task.kill(block=False)
            self.play_audio(b"")
        # If the agent failed while the transfer was in progress, that does not fail the call.
        if earlier_failure_detail:
            outcome.fail(earlier_failure_detail)
        else:
            outcome.clear_failure()
        outcome.transferred_to = get_transfer_number(self._call.config, to)
        return next_destination
