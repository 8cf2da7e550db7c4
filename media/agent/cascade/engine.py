"""The cascade engine. It generates a reply preemptively, while endpointing is still in progress."""

from collections.abc import Generator, Iterator, Sequence

from hub.config.agent.turn_handling import COMPLETE_MARKER, CUT_OFF_MARKER, THINKING_MARKER
from hub.providers import events
from hub.providers.base import AiProvider
from hub.providers.events import ChatMessage, LlmEvent, ToolCall, ToolDefinition
from hub.schema.model_configs import CascadeConfig, LlmConfig
from media.agent.audio.speech_handle import SpeechHandle
from media.agent.cascade.chat_context import ChatContext
from media.agent.cascade.turn_detector import TurnDetector
from media.agent.core import prompt
from media.agent.core.ai_disclosure import AiDisclosureTracker
from media.agent.core.context import AgentContext
from media.agent.core.engine import ToolRunner
from media.agent.core.provider_fallback import ProviderFallback
from media.agent.tts.pipeline import TtsPipeline
from media.agent.tts.synthesizer import SpeechSynthesizer
from media.runtime.call_timers import Task, cancel_task

CONTINUE_INSTRUCTIONS = "Your reply broke off. Go on from its last word, and repeat nothing."


class CascadeEngine:
    def __init__(
        self, context: AgentContext, cascade: CascadeConfig, synthesizer: SpeechSynthesizer, tools: ToolRunner
    ) -> None:
        self._context = context
        self._synthesizer = synthesizer
        self._tools = tools
        self._llm_fallback: ProviderFallback[LlmConfig] = ProviderFallback(
            context, [cascade.llm, *cascade.llm.backups]
        )
        self._turn_detector = TurnDetector(context, cascade.stt, self)
        self._disclosure = AiDisclosureTracker(context)
        self._incomplete_turns = context.agent.incomplete_turns
        self._filters_incomplete_turns = self._incomplete_turns.enabled and context.audio_enabled
        # A model stops emitting turn markers if its earlier replies in the history have none.
        self._chat_context = ChatContext(
            self._build_instructions(), f"{COMPLETE_MARKER} " if self._filters_incomplete_turns else ""
        )
        self._preemptive_reply: tuple[ChatMessage, SpeechHandle] | None = None
        self._generation_task: Task | None = None
        self._reprompt_task: Task | None = None

    @property
    def is_user_speaking(self) -> bool:
        return not self._turn_detector.agent_turn.is_set()

    @property
    def is_waiting_for_provider(self) -> bool:
        return self._turn_detector.is_waiting_for_provider

    def connect(self) -> None:
        pass

    def receive_frame(self, frame: bytes) -> None:
        self._turn_detector.segmenter.vad_stream.feed(frame)

    def submit_user_text(self, text: str) -> None:
        cancel_task(self._reprompt_task)
        self._context.playout.interrupt()
        self._tools.start_turn()
        self._chat_context.add_item(ChatMessage("user", text))
        self._play_reply(self._start_generation(self._chat_context.iter_messages(), self._tools.definitions))

    def start_preemptive_reply(self, text: str) -> None:
        cancel_task(self._reprompt_task)
        if self._preemptive_reply:
            self._preemptive_reply[1].interrupt()
        message = ChatMessage("user", text)
        self._preemptive_reply = (
            message,
            self._start_generation(self._chat_context.iter_messages(message), self._tools.definitions),
        )

    def wait_for_preemptive_reply(self) -> None:
        # With a tool running, the reply cannot start yet, and the tool's phrases must not be held back.
        if self._preemptive_reply and not self._chat_context.has_pending_results:
            self._preemptive_reply[1].ready.wait()

    def commit_user_turn(self) -> None:
        assert self._preemptive_reply, "commit_user_turn() requires start_preemptive_reply()"
        message, speech = self._preemptive_reply
        self._preemptive_reply = None
        self._tools.start_turn()
        self._chat_context.add_item(message)
        self._play_reply(speech)

    def generate_phrase(self, guidance: str) -> SpeechHandle:
        return self._context.playout.enqueue_speech(
            self._start_instructed_generation(prompt.build_rephrase_instructions(guidance))
        )

    def add_to_history(self, speech: SpeechHandle) -> None:
        self._chat_context.add_item(speech)
        if self._context.agent.greeting and not self._context.playout.has_spoken:
            self._disclosure.attach_speech(speech)

    def update_tools(self) -> None:
        """Do nothing: every LLM request includes the current tool definitions."""

    def add_tool_result(self, call: ToolCall, result: str) -> None:
        self._chat_context.add_tool_result(call, result)

    def generate_reply(self, *, allow_tools: bool = True) -> None:
        if self._generation_task or self._preemptive_reply:
            return  # That generation is already waiting for the tool results.
        tools = self._tools.definitions if allow_tools else ()
        self._play_reply(self._start_generation(self._chat_context.iter_messages(), tools))

    def close(self) -> None:
        self._turn_detector.close()

    def _build_instructions(self) -> str:
        instructions = [self._incomplete_turns.instructions] if self._filters_incomplete_turns else []
        if self._disclosure.is_pending and not self._context.agent.greeting:
            disclosure = self._context.phrases.disclosure
            instructions.append(f'"{disclosure}" is said for you before your first reply. Go on from there.')
        return prompt.build_instructions(self._context, *instructions)

    def _play_reply(self, speech: SpeechHandle) -> None:
        self._chat_context.add_item(speech)
        self._context.playout.enqueue_speech(speech)

    def _start_generation(
        self, messages: Iterator[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> SpeechHandle:
        speech = SpeechHandle()
        self._generation_task = self._context.tasks.spawn(
            self._run_generation, speech, messages, tools, self._filters_incomplete_turns
        )
        speech.add_producer_task(self._generation_task)
        return speech

    def _start_instructed_generation(self, instructions: str) -> SpeechHandle:
        """Start generating speech that follows `instructions`, without tools or waiting for tool results."""
        speech = SpeechHandle()
        messages = self._chat_context.iter_messages(_build_instruction_message(instructions), wait=False)
        speech.add_producer_task(self._context.tasks.spawn(self._run_generation, speech, messages, (), False))
        return speech

    def _run_generation(
        self,
        speech: SpeechHandle,
        history: Iterator[ChatMessage],
        tools: Sequence[ToolDefinition],
        filters_incomplete_turns: bool,
    ) -> None:
        pipeline = TtsPipeline(self._context, self._synthesizer, speech)
        messages = list(history)  # Blocks until running tools have returned.
        generated_text = ""
        calls: tuple[ToolCall, ...] = ()

        def request_reply(provider: AiProvider, llm_config: LlmConfig) -> Generator[LlmEvent]:
            continuation = []
            if generated_text:  # After a failover, the reply continues instead of restarting.
                continuation = [
                    ChatMessage("assistant", generated_text),
                    _build_instruction_message(CONTINUE_INSTRUCTIONS),
                ]
            return provider.llm.stream_chat(llm_config, messages + continuation, tools)

        for event in self._llm_fallback.stream_request(request_reply):
            match event:
                case events.TextDelta(text) if generated_text or text.strip():
                    if filters_incomplete_turns and not generated_text:
                        marker = text.lstrip()[0]
                        if marker in (CUT_OFF_MARKER, THINKING_MARKER):
                            self._reprompt_task = self._context.tasks.spawn(
                                self._reprompt_after_delay, marker
                            )
                            break
                    self._add_disclosure(speech, pipeline)
                    generated_text += text
                    pipeline.push_text(text)
                case events.ReplyDone(calls):
                    self._add_disclosure(speech, pipeline)
        pipeline.end_input()
        if calls:
            self._context.playout.latency_tracker.end_stage("model")
            self._turn_detector.agent_turn.wait()  # Tools must not run for an incomplete user turn.
            self._chat_context.add_tool_calls(speech, calls)
            self._tools.run_calls(calls, after=speech)

    def _add_disclosure(self, speech: SpeechHandle, pipeline: TtsPipeline) -> None:
        if self._disclosure.is_pending:
            self._disclosure.attach_speech(speech)
            pipeline.push_fixed_phrase(self._context.phrases.disclosure)

    def _reprompt_after_delay(self, marker: str) -> None:
        """Prompt a caller whose turn the model marked as incomplete, unless a new turn cancels this first."""
        settings = self._incomplete_turns
        is_cut_off = marker == CUT_OFF_MARKER
        self._context.timeline.sleep(
            settings.short_wait_seconds if is_cut_off else settings.long_wait_seconds
        )
        self._turn_detector.agent_turn.wait()
        instructions = settings.short_wait_prompt if is_cut_off else settings.long_wait_prompt
        self._play_reply(self._start_instructed_generation(instructions))


def _build_instruction_message(instructions: str) -> ChatMessage:
    """Wrap `instructions` in a user message: many chat templates accept a system message only first."""
    return ChatMessage("user", f"[From the phone system, not the caller: {instructions}]")
