"""Plays the phrases that an admin configured: greetings, tool announcements and fillers."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice

from hub.config.phrases import FillerPhrases, Phrase
from media.agent.audio.speech_handle import SpeechHandle
from media.agent.core.context import AgentContext
from media.agent.core.engine import AgentEngine
from media.agent.tts.pipeline import play_fixed_phrase
from media.agent.tts.synthesizer import SpeechSynthesizer
from media.runtime.call_timers import cancel_task


class PhrasePlayer:
    def __init__(self, context: AgentContext, synthesizer: SpeechSynthesizer, engine: AgentEngine) -> None:
        self._context = context
        self._synthesizer = synthesizer
        self._engine = engine
        self._can_rephrase = True
        cascade = context.agent.cascade
        if cascade and (vendor := context.config.find_vendor(cascade.llm)):
            self._can_rephrase = vendor.llm_class.is_instruction_model(cascade.llm.model)

    def say(self, phrase: Phrase | str, *, add_to_history: bool = False) -> SpeechHandle | None:
        """Queue `phrase`, verbatim or reworded by the model, and return its handle, or None if it is empty.

        Verbatim text enters the model's history only with `add_to_history`, because next to a tool call
        the model would mistake it for its own answer.
        """
        if not phrase:
            return None
        text = phrase.text if isinstance(phrase, Phrase) else phrase
        if isinstance(phrase, Phrase) and phrase.phrased and self._can_rephrase:
            return self._engine.generate_phrase(text)
        speech = play_fixed_phrase(self._context, self._synthesizer, text)
        if add_to_history:
            self._engine.add_to_history(speech)
        return speech

    @contextmanager
    def play_fillers(self, fillers: FillerPhrases) -> Iterator[None]:
        """Play `fillers` at their configured intervals while the `with` block runs."""
        task = self._context.tasks.spawn(self._run_fillers, fillers) if fillers.lines else None
        try:
            yield
        finally:
            cancel_task(task)

    def is_cached(self, text: str) -> bool:
        """Return whether `text` can be played without a TTS request."""
        return not self._context.audio_enabled or self._synthesizer.is_cached(text)

    def prefetch_phrases(self) -> None:
        """Cache the audio of the verbatim phrases, once the opening no longer needs the TTS provider."""
        agent = self._context.agent
        playout = self._context.playout
        self._context.timeline.wait_while(lambda: playout.is_busy and not playout.is_speaking)
        phrases = [value for _, _, value in agent.walk_fields() if isinstance(value, Phrase)]
        texts = [agent.fallback.say_before, agent.limits.last_line]
        texts += [phrase.text for phrase in phrases if not (phrase.phrased and self._can_rephrase)]
        self._synthesizer.prefetch_phrases(texts)

    def _run_fillers(self, fillers: FillerPhrases) -> None:
        timeline = self._context.timeline
        timeline.sleep(fillers.first_after_seconds)
        for phrase in islice(cycle(fillers.lines), fillers.at_most):
            timeline.wait_while(lambda: self._context.playout.is_speaking or self._engine.is_user_speaking)
            self.say(phrase)
            timeline.sleep(fillers.every_seconds)
