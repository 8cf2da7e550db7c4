"""Streams text into a speech handle through TTS, one sentence at a time, while more text is arriving."""

from gevent.queue import Queue

from hub.text.sentence_tokenizer import SentenceTokenizer
from hub.text.tts_text_filter import filter_tts_text
from media.agent.audio.speech_handle import SpeechHandle
from media.agent.core.context import AgentContext
from media.agent.tts.synthesizer import SpeechSynthesizer


class TtsPipeline:
    def __init__(self, context: AgentContext, synthesizer: SpeechSynthesizer, speech: SpeechHandle) -> None:
        self._context = context
        self._synthesizer = synthesizer
        self._speech = speech
        self._tokenizer = SentenceTokenizer()
        # Each item is (sentence, is_fixed). None marks the end of the input.
        self._sentence_queue: Queue[tuple[str, bool] | None] = Queue()
        self._is_first_sentence = True
        speech.add_producer_task(context.tasks.spawn(self._synthesize_sentences))

    def push_text(self, text: str) -> None:
        self._enqueue_sentences(self._tokenizer.push_text(text), is_fixed=False)

    def push_fixed_phrase(self, text: str) -> None:
        """Queue `text` as complete sentences, whose audio is cached for later calls."""
        self._enqueue_sentences(self._tokenizer.push_text(text + "\n"), is_fixed=True)

    def end_input(self) -> None:
        self._enqueue_sentences(self._tokenizer.flush(), is_fixed=False)
        self._sentence_queue.put(None)

    def _enqueue_sentences(self, sentences: list[str], is_fixed: bool) -> None:
        for sentence in filter(None, map(filter_tts_text, sentences)):
            if self._is_first_sentence and not is_fixed:
                self._context.playout.latency_tracker.end_stage("model")
            self._is_first_sentence = False
            self._sentence_queue.put((sentence, is_fixed))

    def _synthesize_sentences(self) -> None:
        for sentence, is_fixed in iter(self._sentence_queue.get, None):
            self._speech.start_sentence(sentence)
            if not self._context.audio_enabled:
                continue
            for ulaw in self._synthesizer.synthesize_sentence(sentence, cache=is_fixed):
                if not self._speech.has_audio:
                    self._context.playout.latency_tracker.end_stage("voice")
                self._speech.add_audio(ulaw)
        self._speech.finish()


def play_fixed_phrase(context: AgentContext, synthesizer: SpeechSynthesizer, text: str) -> SpeechHandle:
    """Queue `text` to be spoken verbatim, after any speech that is already queued."""
    speech = context.playout.enqueue_speech(SpeechHandle())
    pipeline = TtsPipeline(context, synthesizer, speech)
    pipeline.push_fixed_phrase(text)
    pipeline.end_input()
    return speech
