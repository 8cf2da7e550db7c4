"""Ends an agent session independently of the model: at a time limit, or after an unrecoverable error."""

import logging
from collections.abc import Callable
from functools import partial

from hub.cdr.usage_counter import LimitExceededError
from hub.config.agent.limits import MAX_CALL_MINUTES
from hub.core.errors import ProviderError
from media.agent.core.context import AgentContext
from media.agent.tools.base import CallAction, CallControl
from media.agent.tools.executor import PLAYOUT_TAIL_SECONDS, ToolExecutor
from media.agent.tts.fixed_phrases import PhrasePlayer
from media.legs.base import TransferError

log = logging.getLogger(__name__)

MIN_CHARS_PER_SECOND = 10  # The slowest expected speaking rate.


class ForcedTermination:
    def __init__(
        self,
        context: AgentContext,
        call_control: CallControl,
        tool_executor: ToolExecutor,
        phrase_player: PhrasePlayer,
        stop_agent: Callable[[], None],
    ) -> None:
        self._context = context
        self._call_control = call_control
        self._tool_executor = tool_executor
        self._phrase_player = phrase_player
        self._stop_agent = stop_agent
        self._hang_up = partial(call_control.hang_up, "system")
        self._pending_action: CallAction | None = None
        self.has_started = False

    def enforce_max_duration(self) -> None:
        """Sleep until the agent's maximum call duration, then play its last line and hang up."""
        context = self._context
        limits = context.agent.limits
        # The last line must finish before the hard limit of MAX_CALL_MINUTES.
        phrase_seconds = len(limits.last_line) / MIN_CHARS_PER_SECOND + 2
        remaining_seconds = context.started_at + MAX_CALL_MINUTES * 60 - phrase_seconds - context.timeline.now
        context.timeline.sleep(min((limits.max_minutes or MAX_CALL_MINUTES) * 60, remaining_seconds))
        context.timeline.wait_while(lambda: self._tool_executor.is_action_committed)
        context.log_note("The call reached the agent's maximum length.")
        self._terminate(limits.last_line, self._hang_up)

    def handle_silence_timeout(self) -> None:
        self._context.log_note(
            f"The caller was silent for {self._context.agent.limits.silence_timeout_seconds:g} seconds."
        )
        self._terminate("", self._hang_up)

    def handle_agent_error(self, error: Exception) -> None:
        """Log `error`, then run any pending transfer or hangup, or else the fallback action."""
        detail = self._log_error(error)
        pending_action = self._pending_action or self._tool_executor.pending_action
        if pending_action:  # It can proceed without its announcement.
            self._terminate("", pending_action)
            return
        self._call_control.mark_failed(detail)
        fallback = self._context.agent.fallback
        if fallback.action == "none" or self.has_started:
            self._hang_up()
            return
        phrase = fallback.say_before if self._phrase_player.is_cached(fallback.say_before) else ""
        self._context.log_note("The fallback took the call.")
        if fallback.action == "transfer":
            self._terminate(phrase, partial(self._call_control.transfer, fallback.number))
        else:
            self._terminate(phrase, self._hang_up)

    def _log_error(self, error: Exception) -> str:
        """Add a note about `error` to the CDR, and return the call's outcome detail."""
        if isinstance(error, LimitExceededError):
            self._context.log_note(str(error), "tenant_limit")
            return error.detail
        if isinstance(error, ProviderError):
            self._context.log_provider_failure(str(error), error.provider_name)
            return "provider_failed"
        log.error(
            "The agent %s of %s failed", self._context.agent.slug, self._context.config.tenant, exc_info=error
        )
        self._context.log_note("The hub failed. The operator's log has the details.", "hub")
        return "hub_failed"

    def _terminate(self, phrase: str, action: CallAction) -> None:
        self.has_started = True
        self._pending_action = action
        self._stop_agent()
        self._call_control.answer()
        self._context.tasks.spawn(self._play_phrase_and_act, phrase, action)

    def _play_phrase_and_act(self, phrase: str, action: CallAction) -> None:
        if speech := self._phrase_player.say(phrase):
            speech.wait_for_playout()
        self._context.timeline.sleep(PLAYOUT_TAIL_SECONDS)
        self._pending_action = None
        try:
            action()
        except TransferError as error:
            self._context.log_note(f"The transfer failed: {error}", error.fault)
            self._hang_up()
