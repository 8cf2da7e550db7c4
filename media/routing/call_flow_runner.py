"""Execution of IVR call flows."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Protocol
from zoneinfo import ZoneInfo

from hub.audio.g711 import SAMPLE_RATE
from hub.cdr.events import DtmfEvent
from hub.config.agent.agent import Agent
from hub.config.telephony.call_flows import CallFlow, FlowStep
from hub.config.telephony.extensions import Extension
from media.call import playback
from media.call.call import Call
from media.call.media_handler import MediaHandler
from media.call.route import Hangup, build_leg_started_event, resolve_destination
from media.routing.hunt_group import HuntTarget
from media.routing.outbound_party import NextDestination, NoAnswerError, OutboundParty
from media.runtime.call_timers import exit_if_cancelled

MAX_FLOW_STEPS = 500
INTER_DIGIT_TIMEOUT_SECONDS = 2


class DestinationRunner(Protocol):
    """The part of `CallRouter` that a call flow uses."""

    def run_agent(self, agent: Agent, *, record: bool) -> NextDestination: ...

    def hunt_target(self, target: HuntTarget) -> OutboundParty: ...

    def get_no_answer_destination(self, target: HuntTarget) -> NextDestination: ...


class CallFlowRunner:
    """Runs the steps of `flow`. Each returns the next step's name, or a destination outside the flow."""

    def __init__(self, call: Call, flow: CallFlow, router: DestinationRunner) -> None:
        self._call = call
        self._flow = flow
        self._router = router

    def run(self) -> NextDestination:
        self._call.log_event(build_leg_started_event(self._flow))
        self._call.outcome.update("missed", "call_flow")
        next_destination: str | NextDestination = self._flow.steps[0].name
        for _ in range(MAX_FLOW_STEPS):
            if not isinstance(next_destination, str):
                return next_destination
            step = self._flow.find_step(next_destination)
            next_destination = self._run_step(step) if step else Hangup()
        self._call.log_note(
            f"The call took {MAX_FLOW_STEPS} steps of the call flow, which is the limit.", "setting"
        )
        return Hangup()

    def _run_step(self, step: FlowStep) -> str | NextDestination:
        match step.type, resolve_destination(self._call.config, step):
            case "hours", _:
                is_open = step.is_open(datetime.now(ZoneInfo(self._call.config.timezone)))
                self._call.log_note(f"{step.name}: {'open' if is_open else 'closed'}.")
                return step.open if is_open else step.closed
            case "play", _:
                self._answer_call()
                playback.play_to_end(self._call, playback.load_sound(self._call, step.sound))
                return step.next
            case "menu", _:
                return self._run_menu_step(step)
            case "agent", agent:
                return self._run_agent_step(step, agent) if isinstance(agent, Agent) else step.failed
            case _, target if isinstance(target, HuntTarget):
                try:
                    return self._router.hunt_target(target)
                except NoAnswerError:
                    return step.unanswered or self._router.get_no_answer_destination(target)
            case _, voicemail:
                return voicemail or Hangup()

    def _answer_call(self) -> None:
        self._call.set_media_handler(MediaHandler())
        self._call.outcome.update("answered", "call_flow")
        self._call.answer()

    def _run_agent_step(self, step: FlowStep, agent: Agent) -> str | NextDestination:
        next_destination = self._router.run_agent(agent, record=step.record)
        if not isinstance(next_destination, Hangup) or next_destination.disconnected_by == "transfer":
            return next_destination
        outcome = self._call.outcome
        next_step_name = step.failed if next_destination.is_failure else step.completed
        if next_destination.is_failure and next_step_name:
            outcome.clear_failure()  # The flow handles the agent's failure.
        if outcome.failure_detail or not next_step_name:
            return next_destination
        self._call.log_event(build_leg_started_event(self._flow))
        return next_step_name

    def _run_menu_step(self, menu: FlowStep) -> str | NextDestination:
        self._answer_call()
        prompt = playback.load_sound(self._call, menu.sound)
        choices: dict[str, str | Extension] = {option.key: option.next for option in menu.keys}
        if menu.dial_through:
            choices = {extension.number: extension for extension in self._call.config.extensions} | choices
        for _ in range(menu.attempts):
            self._call.media_handler.play_audio(prompt)
            digits = ""
            for digit in self._iter_digits(len(prompt) / SAMPLE_RATE + menu.wait_seconds):
                digits += digit
                has_longer_match = any(choice.startswith(digits) and choice != digits for choice in choices)
                if not has_longer_match:
                    break
            if digits in choices:
                return choices[digits]
        return menu.no_choice

    def _iter_digits(self, timeout_seconds: float) -> Iterator[str]:
        """Yield DTMF digits until a timeout.

        The first must arrive in `timeout_seconds`, and stops the prompt.
        """
        media_handler = self._call.media_handler
        with suppress(TimeoutError):
            while True:
                with self._call.timeline.timeout(timeout_seconds):
                    digit = media_handler.dtmf_digits.get()
                exit_if_cancelled()
                media_handler.play_audio(b"")
                self._call.log_event(DtmfEvent(key=digit))
                yield digit
                timeout_seconds = INTER_DIGIT_TIMEOUT_SECONDS
