"""Wake phrase gating: the agent ignores the caller until it detects a configured phrase."""

from hub.text.word_tokenizer import has_phrase
from media.agent.core.context import AgentContext


class WakePhraseGate:
    def __init__(self, context: AgentContext) -> None:
        self._context = context
        self._settings = context.agent.wake
        self._phrases = self._settings.phrases
        self._last_turn_at: float | None = None

    @property
    def is_asleep(self) -> bool:
        """Whether a wake phrase is required: before the first turn, and again after the idle timeout."""
        if not self._phrases or self._last_turn_at is None:
            return bool(self._phrases)
        playout = self._context.playout
        idle_seconds = self._context.timeline.now - max(self._last_turn_at, playout.last_audio_at)
        return idle_seconds > self._settings.timeout_seconds and not (self._settings.once or playout.is_busy)

    def has_wake_phrase(self, text: str) -> bool:
        return any(has_phrase(text, phrase) for phrase in self._phrases)

    def record_user_turn(self) -> None:
        self._last_turn_at = self._context.timeline.now
