"""STT for one utterance: streamed if the provider supports it, and otherwise sent when the audio ends."""

from collections.abc import Iterator
from contextlib import closing

import gevent
from gevent.event import Event
from gevent.queue import Queue

from hub.audio.g711 import SAMPLE_RATE
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.base import AiProvider
from hub.providers.events import InterimTranscript, TextDelta
from hub.providers.stt import SttStream
from hub.schema.model_configs import StreamingSttConfig
from media.speech.safe_stt_stream import SafeSttStream, wrap_unexpected_errors

STT_CHUNK_BYTES = SAMPLE_RATE // 10


class UtteranceStt:
    """Opens the STT stream while the person is still speaking, which hides the connection latency."""

    def __init__(self, provider: AiProvider, stt_config: StreamingSttConfig, ulaw: bytes) -> None:
        self._provider = provider
        self._stt_config = stt_config
        self._audio_buffer = bytearray(ulaw)
        self._stream: SttStream | None = None
        self._audio_ended = Event()
        self._interim_events: Queue[TextDelta | InterimTranscript | None] = Queue()
        self._final_texts: list[str] = []
        self._interim_text = ""
        self._task = gevent.spawn(self._transcribe_utterance)

    @property
    def partial_text(self) -> str:
        return " ".join(filter(None, [*self._final_texts, self._interim_text])).strip()

    def add_audio(self, ulaw: bytes) -> None:
        self._audio_buffer += ulaw
        if len(self._audio_buffer) >= STT_CHUNK_BYTES:
            self._flush_audio()

    def end_audio(self) -> None:
        self._audio_ended.set()
        self._flush_audio()

    def iter_interim_events(self) -> Iterator[TextDelta | InterimTranscript]:
        """Iterate over the provider's interim results until the transcript is complete."""
        return iter(self._interim_events.get, None)

    def wait_for_text(self) -> str:
        """Block until the transcript is complete and return it, or raise ProviderError."""
        result = self._task.get()
        if isinstance(result, ProviderError):
            raise result
        return str(result)

    def close(self) -> None:
        self._task.kill(block=False)

    def _flush_audio(self) -> None:
        if self._stream:
            if self._audio_buffer:
                self._stream.send_audio(bytes(self._audio_buffer))
                self._audio_buffer.clear()
            if self._audio_ended.is_set():
                self._stream.end_input()

    def _transcribe_utterance(self) -> str | ProviderError:
        try:
            if self._provider.stt_class.capabilities.supports_streaming:
                return self._transcribe_streaming()
            self._audio_ended.wait()
            with wrap_unexpected_errors():
                return self._provider.stt.transcribe(self._stt_config, bytes(self._audio_buffer)).strip()
        except ProviderError as error:
            return error
        finally:
            self._stream = None
            self._interim_events.put(None)

    def _transcribe_streaming(self) -> str:
        with closing(SafeSttStream(self._provider, self._stt_config)) as stream:
            self._stream = stream
            self._flush_audio()
            stable_text = ""
            for event in stream.iter_events():
                if isinstance(event, FinalTranscript):
                    self._final_texts.append(event.text)
                    self._interim_text = stable_text = ""
                    continue
                if isinstance(event, TextDelta):
                    stable_text += event.text
                self._interim_text = event.text if isinstance(event, InterimTranscript) else stable_text
                self._interim_events.put(event)
        self._interim_text = ""
        return self.partial_text
