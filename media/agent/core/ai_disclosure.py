"""Tracks whether the caller has been told that the agent is an AI."""

from hub.cdr.events import UtteranceEvent
from hub.text.ai_disclosure import has_ai_disclosure
from media.agent.audio.speech_handle import SpeechHandle
from media.agent.core.context import AgentContext


class AiDisclosureTracker:
    def __init__(self, context: AgentContext) -> None:
        earlier_utterances = (
            event.text
            for event in context.history
            if isinstance(event, UtteranceEvent) and event.speaker == "agent"
        )
        self._is_required = context.config.ai_disclosure and not any(
            map(has_ai_disclosure, earlier_utterances)
        )
        self._speech: SpeechHandle | None = None

    @property
    def is_pending(self) -> bool:
        """Whether the disclosure is still due. If interrupted, only the part that was played counts."""
        speech = self._speech
        return self._is_required and (
            not speech or (speech.is_interrupted and not has_ai_disclosure(speech.text))
        )

    def attach_speech(self, speech: SpeechHandle) -> None:
        """Record that `speech` carries the disclosure, if one is pending."""
        if self.is_pending:
            self._speech = speech
