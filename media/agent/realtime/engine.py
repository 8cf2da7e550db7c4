"""The engine for realtime speech-to-speech models.

A provider generates one reply at a time, so reply requests are queued.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hub.providers import events
from hub.providers.events import ChatMessage, RealtimeEvent, ToolCall
from hub.providers.realtime import SessionOptions
from hub.schema.model_configs import RealtimeConfigWithBackups
from hub.text.ai_disclosure import has_ai_disclosure
from media.agent.audio.speech_handle import SpeechHandle
from media.agent.core import prompt
from media.agent.core.ai_disclosure import AiDisclosureTracker
from media.agent.core.context import AgentContext
from media.agent.core.engine import ToolRunner
from media.agent.realtime.session_manager import RealtimeSessionManager
from media.agent.realtime.user_transcripts import UserTranscriptTracker
from media.speech.vad_segmenter import VadSegmenter

DISCLOSURE_INSTRUCTIONS = 'Until you have said that you are an AI, start your reply with it, as in "{}"'
RESUME_INSTRUCTIONS = "The line broke up for a moment. Go on where the call left off."
ASK_TO_REPEAT_INSTRUCTIONS = (
    "The line broke up, and you missed the caller's last words. Ask them to say that again."
)


class _ReplyRequest(NamedTuple):
    speech: SpeechHandle
    instructions: str
    allow_tools: bool


class RealtimeEngine:
    def __init__(
        self, context: AgentContext, realtime_config: RealtimeConfigWithBackups, tools: ToolRunner
    ) -> None:
        self._context = context
        self._tools = tools
        self._session_manager = RealtimeSessionManager(context, realtime_config, self)
        self._user_transcripts = UserTranscriptTracker(context)
        self._disclosure = AiDisclosureTracker(context)
        self._is_interruptible = context.agent.interruptions.allowed
        self._requests: deque[_ReplyRequest] = deque()
        self._pending_reply: SpeechHandle | None = None  # Queued for playout, and awaiting ReplyStarted.
        self._current_reply: SpeechHandle | None = None
        self._reply_ids: dict[SpeechHandle, str] = {}
        self._tool_call_ids: set[str] = set()  # Issued by the current provider session.
        self._sent_definitions = tools.definitions
        self._unsent_items: list[ChatMessage | SpeechHandle] = []
        self._fixed_phrase: SpeechHandle | None = None
        self._repeat_request: SpeechHandle | None = None
        # Local VAD, for providers that report the start of speech late or never.
        self._segmenter = VadSegmenter(
            context.agent.voice_detection, context.timeline, self._on_local_speech_started, lambda _: None
        )

    @property
    def is_user_speaking(self) -> bool:
        return self._is_user_turn or (
            self._segmenter.is_speaking and not self._session_manager.has_server_vad
        )

    @property
    def _is_user_turn(self) -> bool:
        """Whether the provider has detected a turn in progress, to which it will therefore reply."""
        return self._user_transcripts.active_utterance_id is not None

    @property
    def is_waiting_for_provider(self) -> bool:
        return self._session_manager.session is None

    @property
    def is_expecting_event(self) -> bool:
        return bool(self._pending_reply or self._current_reply) and not self._is_user_turn

    def build_session_options(self) -> SessionOptions:
        context = self._context
        turn_taking = context.agent.turn_taking
        disclosure_instructions = ""
        if self._disclosure.is_pending:
            disclosure_instructions = DISCLOSURE_INSTRUCTIONS.format(context.phrases.disclosure)
        recap = prompt.build_recap(context.history[context.history_start_index :])
        self._sent_definitions = self._tools.definitions
        return SessionOptions(
            prompt.build_instructions(context, disclosure_instructions, recap),
            self._sent_definitions,
            context.agent.language,
            endpointing_seconds=turn_taking.speech_timeout_seconds if turn_taking.end == "pause" else None,
            allow_interruptions=self._is_interruptible,
            audio_enabled=context.audio_enabled,
        )

    def connect(self) -> None:
        self._session_manager.open()
        self.update_tools()  # MCP tools may have loaded while the session was connecting.

    def receive_frame(self, frame: bytes) -> None:
        self._user_transcripts.recent_frames.append(frame)
        if not self._session_manager.has_server_vad:
            self._segmenter.vad_stream.feed(frame)
            if self._fixed_phrase and self._fixed_phrase.done.is_set():
                self._fixed_phrase = None
                # Send now: by the time that this provider reports the caller's turn, it is already replying.
                self._send_unsent_items()
        self._session_manager.send_audio(frame, turn_open=self._is_user_turn)

    def submit_user_text(self, text: str) -> None:
        self._interrupt(cancel=True)
        self._tools.start_turn()
        self._unsent_items.append(ChatMessage("user", text))
        self._request_reply("", allow_tools=True)

    def generate_phrase(self, guidance: str) -> SpeechHandle:
        return self._request_reply(prompt.build_rephrase_instructions(guidance), allow_tools=False)

    def add_to_history(self, speech: SpeechHandle) -> None:
        self._unsent_items.append(speech)
        self._fixed_phrase = speech
        if self._context.agent.greeting:
            self._disclosure.attach_speech(speech)

    def update_tools(self) -> None:
        if self._session_manager.session and self._sent_definitions != self._tools.definitions:
            self._sent_definitions = self._tools.definitions
            self._session_manager.session.update_tools(self._sent_definitions)

    def add_tool_result(self, call: ToolCall, result: str) -> None:
        if call.id in self._tool_call_ids:
            self._unsent_items.append(ChatMessage("tool", result, tool_call_id=call.id))
        else:
            self._unsent_items.append(ChatMessage("system", f"The tool {call.name} answered: {result}"))
        self._send_unsent_items()

    def generate_reply(self, *, allow_tools: bool = True) -> None:
        if not self._is_user_turn:
            self._request_reply("", allow_tools)

    def close(self) -> None:
        self._segmenter.vad_stream.close()
        self._session_manager.close()

    def receive_event(self, event: RealtimeEvent) -> None:
        match event:
            case events.AudioDelta(ulaw) if self._current_reply and self._context.audio_enabled:
                if not self._current_reply.has_audio:
                    self._context.playout.latency_tracker.end_stage("model")
                self._current_reply.add_audio(ulaw)
            case events.TextDelta(text) if self._current_reply:
                self._current_reply.add_text(text)
            case events.ReplyStarted(reply_id):
                self._on_reply_started(reply_id)
            case events.ReplyDone(tool_calls) if self._current_reply:
                self._on_reply_done(self._current_reply, tool_calls)
            case events.SpeechStarted(utterance_id):
                if self._is_interruptible or not self._context.playout.is_speaking:
                    self._interrupt(cancel=not self._is_interruptible)
                self._user_transcripts.start_utterance(utterance_id)
            case events.SpeechStopped():
                self._on_user_speech_stopped()
            case events.InputTranscript(utterance_id, text):
                self._user_transcripts.receive_transcript(utterance_id, text)

    def handle_ignored_speech(self) -> None:
        """Have the model ask the caller to repeat.

        A provider that only missed the speech replies, and a stalled one reaches its response timeout.
        """
        self._user_transcripts.discard_pending()
        self._repeat_request = self._request_reply(ASK_TO_REPEAT_INSTRUCTIONS, allow_tools=True)

    def handle_session_lost(self) -> Callable[[], None]:
        was_repeat_request_ignored = (
            self._pending_reply is not None and self._pending_reply is self._repeat_request
        )
        has_unfinished_reply = self.is_expecting_event
        if has_unfinished_reply:
            self._interrupt(cancel=False)
        self._pending_reply = None
        self._current_reply = None
        self._reply_ids.clear()
        self._tool_call_ids.clear()
        self._unsent_items.clear()  # The new session's recap includes them.
        if self._user_transcripts.discard_pending() or was_repeat_request_ignored:
            return partial(self._resume_conversation, ASK_TO_REPEAT_INSTRUCTIONS)
        if has_unfinished_reply:
            return partial(self._resume_conversation, RESUME_INSTRUCTIONS)
        return self._send_next_request

    def _on_local_speech_started(self) -> None:
        """Handle barge-in during a fixed phrase. The provider can interrupt only its own replies."""
        is_phrase_playing = (
            self._fixed_phrase and not self._fixed_phrase.done.is_set() and self._context.playout.is_speaking
        )
        if is_phrase_playing and self._is_interruptible and not (self._current_reply or self._pending_reply):
            self._interrupt(cancel=False)

    def _resume_conversation(self, instructions: str) -> None:
        self._request_reply(instructions, allow_tools=True)

    def _request_reply(self, instructions: str, allow_tools: bool) -> SpeechHandle:
        speech = SpeechHandle()
        self._requests.append(_ReplyRequest(speech, instructions, allow_tools))
        self._send_next_request()
        return speech

    def _send_next_request(self) -> None:
        session = self._session_manager.session
        if (
            session
            and self._requests
            and not (self._pending_reply or self._current_reply or self._is_user_turn)
        ):
            request = self._requests.popleft()
            self._pending_reply = self._context.playout.enqueue_speech(request.speech)
            self._send_unsent_items()
            session.request_reply(request.instructions, allow_tools=request.allow_tools)

    def _send_unsent_items(self) -> None:
        while self._unsent_items and self._session_manager.session:
            item = self._unsent_items.pop(0)
            if item.text:
                message = item if isinstance(item, ChatMessage) else ChatMessage("assistant", item.text)
                self._session_manager.session.send_message(message)

    def _interrupt(self, cancel: bool) -> None:
        """Stop playout, drop queued requests, and truncate the provider's history to what was played.

        With `cancel`, also cancel the reply that the provider is generating.
        """
        while self._requests:
            self._context.playout.enqueue_speech(self._requests.popleft().speech)
        interrupted = self._context.playout.interrupt()
        if session := self._session_manager.session:
            if cancel and (self._current_reply or self._pending_reply):
                session.cancel_reply()
            for speech in filter(self._reply_ids.__contains__, interrupted):
                session.truncate_reply(self._reply_ids[speech], speech.played_seconds)
        self._reply_ids.clear()
        self._send_unsent_items()

    def _on_reply_started(self, reply_id: str) -> None:
        if self._current_reply:
            self._current_reply.finish()
        self._current_reply = self._pending_reply or self._context.playout.enqueue_speech(SpeechHandle())
        self._pending_reply = None
        if not self._current_reply.is_interrupted:
            self._reply_ids[self._current_reply] = reply_id
        elif self._session_manager.session:  # The caller spoke again before the reply started.
            self._session_manager.session.cancel_reply()

    def _on_reply_done(self, speech: SpeechHandle, tool_calls: tuple[ToolCall, ...]) -> None:
        speech.finish()
        self._current_reply = None
        if not speech.has_audio and not speech.is_interrupted:
            self._context.playout.latency_tracker.end_stage("model")
        if speech.text and not speech.is_interrupted and self._disclosure.is_pending:
            self._disclosure.attach_speech(speech)
            if not has_ai_disclosure(speech.text):
                self._context.log_note(
                    "The model did not say that it is an AI. A fixed greeting always does.", "harmless"
                )
        if tool_calls:
            self._tool_call_ids |= {call.id for call in tool_calls}
            self._tools.run_calls(tool_calls, after=speech)
        self._send_next_request()

    def _on_user_speech_stopped(self) -> None:
        playout = self._context.playout
        playout.latency_tracker.start(self._user_transcripts.stop_utterance())
        playout.latency_tracker.end_stage("turn")
        self._tools.start_turn()
        if not self._is_interruptible:
            self._request_reply("", allow_tools=True)
        elif not self._pending_reply or self._pending_reply.is_interrupted:
            self._pending_reply = playout.enqueue_speech(SpeechHandle())
