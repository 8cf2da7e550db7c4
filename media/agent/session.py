"""One agent's session on a call: connects its engine, tools, playout, timers and audio filters."""

from collections import deque

from hub.audio.g711 import SILENCE
from hub.cdr.events import AgentJoinedEvent, DtmfEvent, NoteEvent, TicketRequestEvent, UtteranceEvent
from hub.config.model_selection import select_ticket_llm
from hub.config.validation.hosted_agent import get_hosting_vendor
from media.agent.audio.background_mixer import BackgroundMixer
from media.agent.audio.echo_gate import EchoGate
from media.agent.cascade.engine import CascadeEngine
from media.agent.core.context import AgentContext, CallInfo, HandoffInfo
from media.agent.core.engine import AgentEngine
from media.agent.dtmf_aggregator import DtmfAggregator
from media.agent.forced_termination import ForcedTermination
from media.agent.idle_timer import UserIdleTimer
from media.agent.realtime.engine import RealtimeEngine
from media.agent.realtime.hosted_engine import HostedEngine
from media.agent.tools import mcp_tools
from media.agent.tools.base import CallControl
from media.agent.tools.call_control import iter_call_control_tools
from media.agent.tools.executor import ToolExecutor
from media.agent.tools.lookup_tools import iter_lookup_tools
from media.agent.tts.fixed_phrases import PhrasePlayer
from media.agent.tts.synthesizer import SpeechSynthesizer
from media.agent.user_mute import UserMuteStrategy

DEFAULT_INTRODUCTION = "Hello."


class AgentSession:
    """Exchanges frames with the call, and ends its part through `call_control`."""

    def __init__(self, call: CallInfo, handoff: HandoffInfo, call_control: CallControl) -> None:
        context = AgentContext(call, handoff, lambda error: self._termination.handle_agent_error(error))
        agent = context.agent
        synthesizer = SpeechSynthesizer(context)
        tool_executor = ToolExecutor(
            context,
            [*iter_lookup_tools(context), *iter_call_control_tools(context, call_control, synthesizer)],
        )
        self._context = context
        self._call_control = call_control
        self._playout = context.playout
        self._tool_executor = tool_executor
        self._engine = _create_engine(context, synthesizer, tool_executor, call_control)
        self._phrase_player = PhrasePlayer(context, synthesizer, self._engine)
        tool_executor.engine = self._engine
        tool_executor.phrase_player = self._phrase_player
        self._termination = ForcedTermination(
            context, call_control, tool_executor, self._phrase_player, self.close
        )
        self._idle_timer = UserIdleTimer(
            agent.limits, self._prompt_idle_caller, self._termination.handle_silence_timeout
        )
        self._user_mute = UserMuteStrategy(agent.ignore_caller, context.playout, tool_executor)
        self._pending_text: deque[str] = deque()
        self._dtmf_aggregator = DtmfAggregator(agent.keypad, context.timeline, self.receive_text)
        self._echo_gate = EchoGate()
        self._background_mixer = BackgroundMixer(agent.ambience)
        self.is_on_hold = False
        self._is_open = False
        self._is_closed = False
        context.log_event(_build_agent_joined_event(context))
        if agent.tickets.variants or agent.leading_questions:
            context.log_event(_build_ticket_request_event(context))

    def start(self) -> None:
        self._context.tasks.spawn(self._run_startup)

    @property
    def is_waiting_for_caller(self) -> bool:
        """Whether the agent is idle: no speech, tool, provider request or input is in progress."""
        return self._is_open and not (
            self._playout.is_busy
            or self._tool_executor.active_round_count
            or self._engine.is_user_speaking
            or self._engine.is_waiting_for_provider
            or self._dtmf_aggregator.digits
            or self._pending_text
            or self.is_on_hold
        )

    @property
    def is_speaking(self) -> bool:
        return self._playout.is_speaking

    def receive_frame(self, frame: bytes) -> None:
        if self._is_open:
            self._engine.receive_frame(
                SILENCE if self._is_input_muted else self._echo_gate.filter_frame(frame)
            )

    def get_next_frame(self) -> bytes:
        """Return the next output frame. Runs every 20 ms, so it also drives text input and the idle timer."""
        speech_frame = self._playout.get_next_frame()
        self._echo_gate.record_output_frame(speech_frame)
        if self._pending_text and self._can_submit_text:
            self._submit_text(self._pending_text.popleft())
        if self._engine.is_user_speaking:
            self._idle_timer.reset()
        elif not speech_frame and self.is_waiting_for_caller:
            self._handle_idle_frame()
        if self.is_on_hold:
            return SILENCE
        is_working = (
            bool(self._playout.is_busy or self._tool_executor.running_tool_count)
            and not self._playout.pause_reasons
        )
        is_reply_pending = (self._is_open and self._engine.is_waiting_for_provider) or (
            is_working and not self._engine.is_user_speaking
        )
        return self._background_mixer.mix_frame(
            speech_frame,
            tool_running=self._tool_executor.running_tool_count > 0,
            reply_pending=is_reply_pending,
        )

    def receive_dtmf(self, digit: str) -> None:
        self._context.log_event(DtmfEvent(at=self._context.timeline.now, key=digit))
        self._idle_timer.reset()
        if self._context.agent.keypad.enabled:
            self._dtmf_aggregator.receive_dtmf(digit)

    def receive_text(self, text: str) -> None:
        """Queue `text` as a user turn. Unlike speech, it is not lost while the caller is muted."""
        self._pending_text.append(text)

    def set_hold(self, held: bool) -> None:
        if held != self.is_on_hold:
            self.is_on_hold = held
            self._playout.pause_reasons ^= {"hold"}
            text = "The call was put on hold." if held else "The call was taken off hold."
            self._context.log_event(NoteEvent(at=self._context.timeline.now, text=text, held=held))

    def close(self) -> None:
        """Stop playout, the engine and all running tasks. A fixed phrase can still be played afterwards."""
        self._is_open = False
        self._dtmf_aggregator.close()
        self._playout.interrupt()
        self._playout.pause_reasons &= {"hold"}
        self._playout.latency_tracker.stop()
        if not self._is_closed:
            self._engine.close()
        self._is_closed = True
        self._context.tasks.close()

    @property
    def _is_input_muted(self) -> bool:
        return (
            not self._is_open
            or self.is_on_hold
            or self._tool_executor.is_action_committed
            or (self._context.audio_enabled and self._user_mute.is_muted)
        )

    @property
    def _can_submit_text(self) -> bool:
        is_uninterruptible = self._playout.is_speaking and not self._context.agent.interruptions.allowed
        return not (self._is_input_muted or is_uninterruptible or self._engine.is_user_speaking)

    def _run_startup(self) -> None:
        """Connect to the providers and start the opening before answering, to hide their latency."""
        context = self._context
        agent = context.agent
        is_first_agent = context.handoff.hop_count == 0
        context.usage_counter.check_limit()
        mcp_tools.load_mcp_tools(context, self._tool_executor)
        self._engine.connect()
        self._is_open = True
        if not get_hosting_vendor(agent, context.config):  # HostedEngine starts its opening in `connect`.
            self._start_opening(is_first_agent)
        if (
            context.audio_enabled
            and is_first_agent
            and agent.opening != "caller"
            and agent.opening_wait_seconds
        ):
            self._playout.pause_reasons.add("opening")
            context.timeline.call_later(
                agent.opening_wait_seconds, lambda: self._playout.pause_reasons.discard("opening")
            )
        self._call_control.answer()
        if agent.limits.max_minutes or agent.limits.last_line:
            context.tasks.spawn(self._termination.enforce_max_duration)
        if context.audio_enabled:
            self._phrase_player.prefetch_phrases()

    def _start_opening(self, is_first_agent: bool) -> None:
        agent = self._context.agent
        if agent.opening == "greeting":
            self._phrase_player.say(agent.greeting, add_to_history=True)
        elif agent.opening == "own_words" or not is_first_agent:
            self._engine.submit_user_text(agent.introduction or DEFAULT_INTRODUCTION)

    def _handle_idle_frame(self) -> None:
        self._user_mute.end_opening()
        self._background_mixer.reset_comfort_tone()
        self._playout.latency_tracker.stop()
        if self._context.audio_enabled:
            self._idle_timer.count_frame()

    def _submit_text(self, text: str) -> None:
        now = self._context.timeline.now
        self._engine.submit_user_text(text)
        self._playout.latency_tracker.start(now)
        self._context.log_event(UtteranceEvent(speaker="caller", text=text, at=now, until=now))

    def _prompt_idle_caller(self) -> None:
        self._phrase_player.say(
            self._context.agent.limits.idle_prompt or self._context.phrases.idle_prompt, add_to_history=True
        )


def _create_engine(
    context: AgentContext,
    synthesizer: SpeechSynthesizer,
    tool_executor: ToolExecutor,
    call_control: CallControl,
) -> AgentEngine:
    if context.agent.cascade:
        return CascadeEngine(context, context.agent.cascade, synthesizer, tool_executor)
    assert context.agent.realtime, f"agent {context.agent.slug} has neither a cascade nor a realtime config"
    if get_hosting_vendor(context.agent, context.config):
        return HostedEngine(context, context.agent.realtime, synthesizer, tool_executor, call_control)
    return RealtimeEngine(context, context.agent.realtime, tool_executor)


def _build_agent_joined_event(context: AgentContext) -> AgentJoinedEvent:
    agent = context.agent
    config = context.config
    configs = agent.model_configs_by_path.values()
    return AgentJoinedEvent(
        at=context.timeline.now,
        slug=agent.slug,
        name=agent.name,
        version=config.versions.get(agent.slug),
        engine="cascade" if agent.cascade else "realtime",
        providers=[model_config.provider for model_config in configs],
        models=[
            vendor.resolve_model(model_config)
            for model_config in configs
            if (vendor := config.find_vendor(model_config))
        ],
    )


def _build_ticket_request_event(context: AgentContext) -> TicketRequestEvent:
    agent = context.agent
    llm_config = select_ticket_llm(agent, context.config)
    return TicketRequestEvent(
        at=context.timeline.now,
        questions=agent.leading_questions,
        variants=[variant.to_json_object() for variant in agent.tickets.variants],
        model=llm_config.to_json_object() if llm_config else None,
    )
