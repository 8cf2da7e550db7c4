"""In-memory fakes of a streaming STT provider and of a transcription callback receiver."""

import orjson
from gevent.queue import Queue

from hub.audio.g711 import FRAME_BYTES, SAMPLE_RATE, SILENCE
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.events import InterimTranscript, TextDelta
from hub.transcription.callback_client import CallbackConnectionError

SENTENCE_PAUSE = SILENCE * 15


class FakeSttStream:
    """Emits a final transcript at each pause. A word with incomplete audio is not transcribed."""

    def __init__(self, stt_service):
        self.service = stt_service
        self.audio = bytearray()
        self.closed = False
        self._events = Queue()
        self._final_offset = 0
        self._interim_text = ""

    def iter_events(self):
        for event in iter(self._events.get, None):
            if isinstance(event, Exception):
                raise event
            yield event

    def send_audio(self, ulaw):
        self.audio += ulaw
        if len(self.audio) > self.service.max_stream_seconds * SAMPLE_RATE:
            self.drop_connection()
        elif self.audio.endswith(SENTENCE_PAUSE):
            self._finish_sentence()
        elif (text := self._transcribe_pending()) != self._interim_text:
            self._events.put(
                InterimTranscript(text)
                if self.service.sends_interim
                else TextDelta(text[len(self._interim_text) :])
            )
            self._interim_text = text

    def end_input(self):
        self._finish_sentence()
        self._events.put(None)

    def drop_connection(self):
        self._events.put(ProviderError("It dropped the connection.", retryable=True))

    def close(self):
        self.closed = True
        self._events.put(None)

    def _transcribe_pending(self):
        return self.service.speech.transcribe(bytes(self.audio[self._final_offset :]))

    def _finish_sentence(self):
        if text := self._transcribe_pending():
            start = len(self.audio) - len(self.audio[self._final_offset :].lstrip(SILENCE[:1]))
            self._final_offset = len(self.audio.rstrip(SILENCE[:1]))
            self._interim_text = ""
            self._events.put(FinalTranscript(text, start / SAMPLE_RATE, self._final_offset / SAMPLE_RATE))


class FakeSttService:
    def __init__(self, speech):
        self.speech = speech
        self.streams = []
        self.max_stream_seconds = float("inf")
        self.sends_interim = False
        self.is_down = False

    def open_stream(self, stt_config):
        if self.is_down:
            raise ProviderError("It cannot be reached.", retryable=True)
        self.streams.append(FakeSttStream(self))
        return self.streams[-1]


class FakeReceiverConnection:
    def __init__(self):
        self.messages = []
        self.closed = False
        self.is_reading = True
        self._incoming = Queue()

    def send(self, text):
        if self.is_reading:
            self.messages.append(orjson.loads(text))

    def receive_ping(self, payload):
        if self.is_reading:
            self._incoming.put(payload)

    def reset_connection(self):
        self._incoming.put(ConnectionError("reset"))

    def close(self):
        self.closed = True
        self._incoming.put(None)

    def wait_until_closed(self):
        for payload in iter(self._incoming.get, None):
            if isinstance(payload, Exception):
                raise payload
            self.on_pong(payload)
        return []


class FakeCallbackReceiver:
    def __init__(self):
        self.sockets = []
        self.is_down = False

    def connect(self, tenant, configuration, call_id):
        if self.is_down:
            raise CallbackConnectionError("The receiver cannot be reached.")
        socket = FakeReceiverConnection()
        self.sockets.append(socket)
        return FakeCallbackSocket(socket)

    @property
    def messages(self):
        return [message for socket in self.sockets for message in socket.messages]

    def get_data_by_type(self, type_suffix):
        return [
            message["transcribed_data"]
            for message in self.messages
            if message["transcribed_data"]["type"].endswith(type_suffix)
        ]

    @property
    def sentences(self):
        return [(data["speaker"], data["transcript"]) for data in self.get_data_by_type(".completed")]


class FakeCallbackSocket:
    """The hub's end of a `FakeReceiverConnection`, with the interface of `WebSocketClient`."""

    def __init__(self, socket):
        self.send_text = socket.send
        self.send_ping = socket.receive_ping
        self.close = socket.close
        self.iter_messages = socket.wait_until_closed
        socket.on_pong = lambda payload: self.on_pong(payload)


def say_text(speaker, text, pause=1):
    """Play `text` from the fake call or stream `speaker`, followed by `pause` seconds of silence."""
    routing_harness = speaker.phone.harness
    audio = routing_harness.provider.speech.synthesize(text)
    for start in range(0, len(audio), FRAME_BYTES):
        speaker.voice_frame = audio[start : start + FRAME_BYTES]
        routing_harness.run(0.02)
    speaker.voice_frame = SILENCE
    routing_harness.run(pause)
