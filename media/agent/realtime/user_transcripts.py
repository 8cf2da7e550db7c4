"""Adds timestamps to the caller's transcripts. Realtime providers send only the text, and send it late."""

from collections import deque

from hub.audio import g711
from hub.cdr.events import UtteranceEvent
from media.agent.core.context import AgentContext

SERVER_VAD_LATENCY_SECONDS = 0.2  # Typical delay before a provider reports the start of speech.
RECENT_FRAME_COUNT = 150


class UserTranscriptTracker:
    def __init__(self, context: AgentContext) -> None:
        self._context = context
        self.recent_frames: deque[bytes] = deque(maxlen=RECENT_FRAME_COUNT)
        self.active_utterance_id: str | None = None
        self._awaiting_text: dict[str, UtteranceEvent] = {}

    def start_utterance(self, utterance_id: str) -> None:
        self.active_utterance_id = utterance_id
        at = max(0, round(self._context.timeline.now - SERVER_VAD_LATENCY_SECONDS, 2))
        self._awaiting_text[utterance_id] = UtteranceEvent(speaker="caller", text="", at=at, until=at)

    def stop_utterance(self) -> float:
        """End the active utterance, and return the call time at which its speech ended.

        That is found from the recent audio, because the provider reports the end after its own endpointing
        delay.
        """
        peaks = [g711.get_peak(frame) for frame in reversed(self.recent_frames)]
        audible_peak = max(peaks, default=0) / 10
        quiet_frames = next((age for age, peak in enumerate(peaks) if peak >= audible_peak), 0)
        speech_ended_at = round(self._context.timeline.now - quiet_frames * g711.FRAME_SECONDS, 2)
        if utterance := self._awaiting_text.get(self.active_utterance_id or ""):
            utterance.until = max(utterance.at, speech_ended_at)
        self.active_utterance_id = None
        return speech_ended_at

    def receive_transcript(self, utterance_id: str, text: str) -> None:
        if utterance_id == self.active_utterance_id:
            self.active_utterance_id = None
        now = self._context.timeline.now
        utterance = self._awaiting_text.pop(utterance_id, None) or UtteranceEvent(
            speaker="caller", text="", at=now, until=now
        )
        if text := text.strip():
            utterance.text = text
            self._context.log_event(utterance)

    def discard_pending(self) -> bool:
        """Drop the utterances that await a transcript, and return whether there were any."""
        had_pending = bool(self._awaiting_text)
        self._awaiting_text = {}
        self.active_utterance_id = None
        return had_pending
