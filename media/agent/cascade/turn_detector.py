"""Turn detection for the cascade engine: barge-in and endpointing.

Any caller speech starts a user turn and pauses playout. If it transcribes to no words, playout resumes.

The exception is an overlap: speech while barge-in is suppressed by the wake phrase gate, the interruption
settings or persistent noise. An overlap becomes a turn only if its transcript meets those conditions.
"""

from contextlib import closing, suppress
from functools import partial
from typing import Protocol

from gevent.event import Event

from hub.audio.g711 import SAMPLE_RATE
from hub.cdr.events import UtteranceEvent
from hub.config.stt_capabilities import can_count_words, supports_mid_speech_transcription, uses_streaming_stt
from hub.core.errors import ProviderError
from hub.providers.base import AiProvider
from hub.schema.model_configs import SttConfig, SttConfigWithBackups
from hub.text.word_tokenizer import split_words
from media.agent.cascade.endpointing import get_endpointing_delay
from media.agent.cascade.user_turn import UserTurn
from media.agent.cascade.wake_phrase import WakePhraseGate
from media.agent.core.context import AgentContext
from media.agent.core.provider_fallback import ProviderFallback
from media.runtime.call_timers import Task, cancel_task
from media.speech.utterance_stt import UtteranceStt
from media.speech.vad_segmenter import SpeechSegment, VadSegmenter

WORD_COUNT_INTERVAL_SECONDS = 0.1
STT_TIMEOUT_PER_AUDIO_SECOND = 0.2  # Added to the STT response timeout, in seconds.


class TurnHandler(Protocol):
    def start_preemptive_reply(self, text: str) -> None:
        """Start generating a reply to `text`, the transcript of a turn that may still continue."""

    def wait_for_preemptive_reply(self) -> None:
        """Block until the reply is playable. Until then, extending the turn adds no latency."""

    def commit_user_turn(self) -> None:
        """End the turn with the text last passed to `start_preemptive_reply`, and play that reply."""


class TurnDetector:
    def __init__(self, context: AgentContext, stt_config: SttConfigWithBackups, handler: TurnHandler) -> None:
        self._context = context
        self._handler = handler
        agent = context.agent
        self._stt_fallback: ProviderFallback[SttConfig] = ProviderFallback(
            context, [stt_config, *stt_config.backups], "recognition"
        )
        self._min_words = (
            (agent.interruptions.min_words or 0) if can_count_words(agent, context.config) else 0
        )
        self.segmenter = VadSegmenter(
            agent.voice_detection, context.timeline, self._on_speech_started, self._on_speech_stopped
        )
        self._wake_gate = WakePhraseGate(context)
        self.agent_turn = Event()  # Cleared while a user turn is in progress.
        self.agent_turn.set()
        self.is_waiting_for_provider = False
        self._turn = UserTurn()
        self._active_stt: UtteranceStt | None = None  # Streams the speech segment in progress.
        self._finished_stts: dict[bytes, UtteranceStt] = {}  # By segment audio, until their text is read.
        self._is_overlap = False  # Whether the latest segment is an overlap.
        self._is_noisy = False  # Audio without words has outlasted the turn's stop timeout.
        self._overlap_task: Task | None = None
        self._endpointing_task: Task | None = None
        self._stop_timeout_task: Task | None = None

    def close(self) -> None:
        self.segmenter.vad_stream.close()
        for stt in filter(None, (self._active_stt, *self._finished_stts.values())):
            stt.close()
        if self._turn.text:
            self._context.log_event(self._turn.to_utterance_event())

    def _on_speech_started(self) -> None:
        self._start_streaming_stt()
        self._is_overlap = self._is_barge_in_suppressed()
        if self._is_overlap:
            self._overlap_task = self._context.tasks.spawn(self._monitor_overlap)
        else:
            self._start_user_turn()

    def _on_speech_stopped(self, segment: SpeechSegment) -> None:
        cancel_task(self._overlap_task)
        stt = self._active_stt
        self._active_stt = None
        if stt:
            stt.end_audio()
            self._finished_stts[segment.ulaw] = stt
        if self._is_overlap:
            self._context.tasks.spawn(self._evaluate_overlap, segment)
        else:
            self._turn.add_segment(segment, streamed=bool(stt))
            self._start_endpointing()

    def _start_streaming_stt(self) -> None:
        stt_config = self._stt_fallback.active_config
        if uses_streaming_stt(stt_config, self._context.config):
            with suppress(ProviderError):  # The error recurs, with failover, in `_transcribe`.
                self._active_stt = UtteranceStt(
                    self._context.open_provider(stt_config),
                    stt_config.streaming_config,
                    self.segmenter.get_recent_audio(),
                )
                self.segmenter.on_audio = self._active_stt.add_audio

    def _is_barge_in_suppressed(self) -> bool:
        playout = self._context.playout
        if not self.agent_turn.is_set():
            return self._is_noisy
        is_restricted = self._min_words > 0 or not self._context.agent.interruptions.allowed
        return (
            self._wake_gate.is_asleep
            or (self._is_noisy and playout.is_busy)
            or (is_restricted and playout.is_speaking)
        )

    def _start_user_turn(self) -> None:
        self._is_overlap = False
        self._is_noisy = False
        self.is_waiting_for_provider = False
        self.agent_turn.clear()
        self._context.playout.pause_reasons.add("caller")
        cancel_task(self._endpointing_task)
        if not self._stop_timeout_task:
            self._stop_timeout_task = self._context.tasks.spawn(self._enforce_stop_timeout)

    def _monitor_overlap(self) -> None:
        """Turn an ongoing overlap into a user turn once it has enough words or barge-in is allowed."""
        interruptions = self._context.agent.interruptions
        counts_words = (
            interruptions.allowed
            and interruptions.count_as_heard
            and self._min_words
            and not self._wake_gate.is_asleep
        )
        while self._is_barge_in_suppressed():
            if counts_words and len(split_words(self._get_interim_text())) >= self._min_words:
                break
            self._context.timeline.sleep(WORD_COUNT_INTERVAL_SECONDS)
        self._start_user_turn()

    def _get_interim_text(self) -> str:
        if self._active_stt:
            return self._active_stt.partial_text
        is_supported = supports_mid_speech_transcription(
            self._stt_fallback.active_config, self._context.config
        )
        return self._transcribe(self.segmenter.get_recent_audio()) if is_supported else ""

    def _evaluate_overlap(self, segment: SpeechSegment) -> None:
        """Transcribe a finished overlap, and start a user turn if it has a wake phrase or enough words."""
        is_asleep = self._wake_gate.is_asleep
        allows_barge_in = self._context.agent.interruptions.allowed
        min_words = 1 if is_asleep else self._min_words or 1
        text = self._transcribe(segment.ulaw)
        if is_asleep and not self._wake_gate.has_wake_phrase(text):
            if text:
                self._context.log_event(
                    UtteranceEvent(speaker="caller", text=text, at=segment.started_at, until=segment.ended_at)
                )
        elif len(split_words(text)) >= min_words:
            self._context.timeline.wait_while(
                lambda: not allows_barge_in and self._context.playout.is_speaking
            )
            self._turn.add_segment(segment, text)
            cancel_task(self._overlap_task)
            self._start_user_turn()
            if not self.segmenter.is_speaking:
                self._start_endpointing()

    def _start_endpointing(self) -> None:
        self._endpointing_task = self._context.tasks.spawn(self._run_endpointing, self._turn)

    def _run_endpointing(self, turn: UserTurn) -> None:
        """Transcribe `turn`, start a preemptive reply, and commit the turn after the endpointing delay.

        New caller speech cancels this task.
        """
        context = self._context
        previous_text = turn.text
        stopped_at = context.timeline.now
        self.is_waiting_for_provider = True
        text = turn.transcribe(self._transcribe)
        self.is_waiting_for_provider = False
        if text != previous_text:
            context.playout.interrupt()
            context.playout.latency_tracker.start(turn.ended_at)
            context.playout.latency_tracker.end_stage("turn", at=stopped_at)
            context.playout.latency_tracker.end_stage("recognition")
            self._handler.start_preemptive_reply(text)
        if text:
            if not self._is_noisy:
                context.timeline.sleep(
                    turn.ended_at + get_endpointing_delay(text, context.agent) - context.timeline.now
                )
            self.is_waiting_for_provider = True
            self._handler.wait_for_preemptive_reply()
            self.is_waiting_for_provider = False
            context.timeline.wait_while(lambda: self.segmenter.is_speech_pending and not self._is_noisy)
            context.log_event(turn.to_utterance_event())
            self._wake_gate.record_user_turn()
            self._handler.commit_user_turn()
        cancel_task(self._stop_timeout_task)
        self._turn = UserTurn()
        self._stop_timeout_task = None
        context.playout.pause_reasons.discard("caller")
        self.agent_turn.set()

    def _enforce_stop_timeout(self) -> None:
        """End the turn if VAD keeps it open for `stop_timeout_seconds` without any new words."""
        timeline = self._context.timeline
        timeout_seconds = self._context.agent.turn_taking.stop_timeout_seconds
        last_words_at = timeline.now
        while True:
            timeline.sleep(last_words_at + timeout_seconds - timeline.now)
            if self._turn.ended_at > last_words_at:
                last_words_at = self._turn.ended_at
            elif not self.segmenter.is_speaking:
                timeline.wait_while(lambda: not self.segmenter.is_speaking)
            elif self._transcribe(self.segmenter.get_recent_audio(timeout_seconds)):
                last_words_at = timeline.now
            elif self.segmenter.is_speaking:
                self._is_noisy = True
                self._stop_timeout_task = None
                self.segmenter.end_segment()
                return

    def _transcribe(self, ulaw: bytes) -> str:
        extra_seconds = len(ulaw) / SAMPLE_RATE * STT_TIMEOUT_PER_AUDIO_SECOND
        return self._stt_fallback.run_request(partial(self._request_transcript, ulaw), extra_seconds).strip()

    def _request_transcript(self, ulaw: bytes, provider: AiProvider, stt_config: SttConfig) -> str:
        """Read the streaming STT result for `ulaw` once. After a failure or cancellation, use batch STT."""
        stt = self._finished_stts.pop(ulaw, None)
        if not stt:
            return provider.stt.transcribe(stt_config, ulaw)
        with closing(stt):
            return stt.wait_for_text()
