"""The engine for agents that the vendor hosts and configures. The hub cannot control what they say or when.

They do not always signal the end of a reply or the start of caller speech, so both are detected locally.
"""

from collections.abc import Callable

from hub.audio.g711 import FRAME_SECONDS, SILENCE
from hub.cdr.events import UtteranceEvent
from hub.providers import events
from hub.providers.events import ChatMessage, RealtimeEvent, ToolCall
from hub.providers.realtime import SessionOptions
from hub.schema.model_configs import RealtimeConfigWithBackups
from media.agent.audio.speech_handle import SpeechHandle
from media.agent.core import prompt
from media.agent.core.ai_disclosure import AiDisclosureTracker
from media.agent.core.context import AgentContext
from media.agent.realtime.session_manager import RealtimeSessionManager
from media.agent.tools.base import CallControl
from media.agent.tools.executor import PLAYOUT_TAIL_SECONDS, ToolExecutor
from media.agent.tts.pipeline import play_fixed_phrase
from media.agent.tts.synthesizer import SpeechSynthesizer
from media.speech.vad_segmenter import SpeechSegment, VadSegmenter

REPLY_END_TIMEOUT_SECONDS = 0.6  # A fully played reply ends after this long without further output.
TOOL_BATCH_WINDOW_SECONDS = 0.06  # Tool calls that arrive within this window run as one round.
FIRST_AUDIO_TIMEOUT_SECONDS = 1.5  # How long a reply's audio may lag behind its text.


class HostedEngine:
    def __init__(
        self,
        context: AgentContext,
        realtime_config: RealtimeConfigWithBackups,
        synthesizer: SpeechSynthesizer,
        tools: ToolExecutor,
        call_control: CallControl,
    ) -> None:
        self._context = context
        self._synthesizer = synthesizer
        self._tools = tools
        self._call_control = call_control
        self._session_manager = RealtimeSessionManager(context, realtime_config, self)
        self._segmenter = VadSegmenter(
            context.agent.voice_detection, context.timeline, lambda: None, self._on_speech_stopped
        )
        self._opening: SpeechHandle | None = None
        self._current_reply: SpeechHandle | None = None
        self._last_output_at = 0.0
        self._is_reply_pending = False
        self._has_hung_up = False
        self._was_ignored = False
        # Start and end of each caller speech segment since the last transcript or reply.
        self._speech_spans: list[tuple[float, float]] = []
        self._batched_calls: list[ToolCall] = []
        self._tool_call_ids: set[str] = set()  # Issued by the current provider session.

    @property
    def is_user_speaking(self) -> bool:
        return self._segmenter.is_speaking

    @property
    def is_waiting_for_provider(self) -> bool:
        return self._session_manager.session is None or self._is_reply_pending or self._has_hung_up

    @property
    def is_expecting_event(self) -> bool:
        return self._is_reply_pending and not self.is_user_speaking

    def build_session_options(self) -> SessionOptions:
        """Pass only the handoff briefing and the recap, since the hosted agent has its own prompt."""
        context = self._context
        history = context.history[context.history_start_index :]
        sections = [context.handoff.briefing, prompt.build_recap(history)]
        return SessionOptions("\n\n".join(filter(None, sections)), audio_enabled=context.audio_enabled)

    def connect(self) -> None:
        """Queue the greeting or the AI disclosure, and open the session.

        A hosted agent cannot be made to disclose that it is an AI, so the hub speaks first. A greeting
        always includes the disclosure.
        """
        context = self._context
        opening = context.agent.greeting
        if not opening and AiDisclosureTracker(context).is_pending:
            opening = context.phrases.disclosure
        if opening:
            self._opening = self.generate_phrase(opening)
        self._session_manager.open()
        self._get_or_start_reply()  # The hosted agent may speak first.

    def receive_frame(self, frame: bytes) -> None:
        if self._is_opening_playing:
            frame = SILENCE
        self._segmenter.vad_stream.feed(frame)
        self._session_manager.send_audio(frame)

    def submit_user_text(self, text: str) -> None:
        self._interrupt()
        self._start_turn()
        if session := self._session_manager.session:
            session.send_message(ChatMessage("user", text))
            session.request_reply()

    def generate_phrase(self, guidance: str) -> SpeechHandle:
        """Speak `guidance` verbatim, since a hosted agent cannot be asked to reword it."""
        return play_fixed_phrase(self._context, self._synthesizer, guidance)

    def add_to_history(self, speech: SpeechHandle) -> None:
        self._context.tasks.spawn(self._send_phrase_after_playout, speech)

    def update_tools(self) -> None:
        """Do nothing: a hosted agent calls tools by the names configured at the vendor."""

    def add_tool_result(self, call: ToolCall, result: str) -> None:
        if call.id in self._tool_call_ids:
            self._send_message(ChatMessage("tool", result, tool_call_id=call.id))
        else:
            self._send_message(ChatMessage("system", f"The tool {call.name} answered: {result}"))

    def generate_reply(self, *, allow_tools: bool = True) -> None:
        """End the current reply. The agent continues unprompted, and must play after the tool's phrases."""
        self._end_reply()

    def close(self) -> None:
        self._segmenter.vad_stream.close()
        self._session_manager.close()

    def receive_event(self, event: RealtimeEvent) -> None:
        self._was_ignored = False
        match event:
            case events.AudioDelta(ulaw) if self._context.audio_enabled:
                speech = self._get_or_start_reply()
                if not speech.has_audio:
                    self._context.playout.latency_tracker.end_stage("model")
                speech.add_audio(ulaw)
            case events.TextDelta(text):
                self._get_or_start_reply().add_text(f" {text}")
            case events.ReplyDone(tool_calls) if tool_calls:  # Speech that precedes them may still arrive.
                if not self._batched_calls:
                    self._context.tasks.spawn(self._run_batched_calls, self._get_or_start_reply())
                self._batched_calls += tool_calls
                self._tool_call_ids |= {call.id for call in tool_calls}
            case events.ReplyStarted():
                self._is_reply_pending = False
            case events.ReplyDone():
                self._end_reply()
            case events.SpeechStarted():
                self._interrupt()
            case events.InputTranscript(_, text) if text:
                self._on_user_transcript(text)
            case events.HostedAgentHangup():
                self._has_hung_up = True
                self._is_reply_pending = False
                self._context.tasks.spawn(self._hang_up)

    def handle_ignored_speech(self) -> None:
        """Start the response timeout, but only for the second ignored utterance in a row.

        A hosted agent cannot be told to ask again, and may legitimately ignore a murmur.
        """
        self._is_reply_pending = self._was_ignored
        self._was_ignored = True

    def handle_session_lost(self) -> Callable[[], object]:
        self._end_reply()
        self._is_reply_pending = False
        self._tool_call_ids.clear()
        return self._get_or_start_reply

    @property
    def _is_opening_playing(self) -> bool:
        return bool(self._opening and not self._opening.done.is_set())

    def _send_message(self, message: ChatMessage) -> None:
        if self._session_manager.session:
            self._session_manager.session.send_message(message)

    def _send_phrase_after_playout(self, speech: SpeechHandle) -> None:
        if speech.wait_for_playout():
            self._send_message(ChatMessage("assistant", speech.text))

    def _get_or_start_reply(self) -> SpeechHandle:
        """Return the reply in progress, or queue a new one."""
        self._last_output_at = self._context.timeline.now
        if not self._current_reply or self._current_reply.is_interrupted:
            self._current_reply = self._context.playout.enqueue_speech(SpeechHandle())
            self._speech_spans.clear()
            self._context.tasks.spawn(self._detect_reply_end, self._current_reply)
        return self._current_reply

    def _detect_reply_end(self, speech: SpeechHandle) -> None:
        timeline = self._context.timeline
        while speech is self._current_reply:
            timeout_seconds = REPLY_END_TIMEOUT_SECONDS if speech.has_audio else FIRST_AUDIO_TIMEOUT_SECONDS
            if (
                speech.unplayed_seconds < FRAME_SECONDS
                and timeline.now - self._last_output_at >= timeout_seconds
            ):
                self._end_reply()
            timeline.sleep(5 * FRAME_SECONDS)

    def _end_reply(self) -> None:
        if self._current_reply:
            self._current_reply.finish()
        self._current_reply = None

    def _run_batched_calls(self, speech: SpeechHandle) -> None:
        """Run parallel tool calls as one round.

        They arrive separately, and a hangup must not preempt a transfer.
        """
        self._context.timeline.sleep(TOOL_BATCH_WINDOW_SECONDS)
        calls = self._batched_calls
        self._batched_calls = []
        self._tools.run_calls(calls, after=speech)

    def _interrupt(self) -> None:
        if not self._is_opening_playing:
            self._end_reply()
            self._context.playout.interrupt()

    def _start_turn(self) -> None:
        self._tools.start_turn()
        self._is_reply_pending = True

    def _on_speech_stopped(self, segment: SpeechSegment) -> None:
        self._speech_spans.append((segment.started_at, segment.ended_at))

    def _on_user_transcript(self, text: str) -> None:
        if self._segmenter.is_speaking:
            self._segmenter.end_segment()
        now = self._context.timeline.now
        spans = self._speech_spans or [(now, now)]
        self._speech_spans = []
        started_at = spans[0][0]
        ended_at = spans[-1][1]
        self._context.log_event(UtteranceEvent(speaker="caller", text=text, at=started_at, until=ended_at))
        latency_tracker = self._context.playout.latency_tracker
        latency_tracker.start(ended_at)
        latency_tracker.end_stage("turn")
        self._start_turn()

    def _hang_up(self) -> None:
        """Hang up once the agent's last reply has played and any requested transfer has run."""
        self._context.timeline.wait_while(
            lambda: bool(
                self._context.playout.is_busy or self._batched_calls or self._tools.active_round_count
            )
        )
        self._context.timeline.sleep(PLAYOUT_TAIL_SECONDS)
        self._call_control.hang_up()
