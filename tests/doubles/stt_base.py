"""The base of the streaming STT doubles: words encoded as tones, and streams with injectable faults.

    # Two sentences: "one two" and "three".
    stream.send_audio(encode_words("one two") + generate_silence(1) + encode_words("three"))

Each of `WORDS` is a tone of its own frequency. A double therefore transcribes exactly the audio that it
receives, and lost or duplicated audio shows in the text. `SttServerMixin` gives a server these controls:

    server.schedule_drops(2.5)          # Drops the next stream's connection at that second of audio.
    server.idle_timeout_seconds = 0.2   # Closes a stream that receives nothing for this long.
    server.max_stream_seconds = 5       # Ends a stream at that second of audio.
    server.is_muted = True              # Answers pings and nothing else.
    server.streams[0].audio
"""

import json
import math
import time
from collections import deque
from typing import NamedTuple

import numpy as np
from websockets.frames import Opcode
from websockets.protocol import State
from websockets.server import ServerProtocol

from hub.audio import g711
from tests.doubles.openai_script import generate_silence, generate_tone

WORDS = (
    *("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
WORD_SECONDS = 0.3  # A tone of 0.24 s, then 0.06 s of silence.
FRAME_BYTES = 160

_WORD_BY_FREQUENCY = {500 + 100 * index: word for index, word in enumerate(WORDS)}


def encode_words(text):
    return b"".join(
        generate_tone(500 + 100 * WORDS.index(word), 0.24) + generate_silence(0.06) for word in text.split()
    )


class TimedWord(NamedTuple):
    text: str
    start: float
    end: float


class ToneRecognizer:
    """Decodes tone words from 20 ms frames. A word counts when its tone ends, if over half arrived."""

    def __init__(self):
        self.seconds = 0
        self.silence_seconds = math.inf
        self._frame_count = 0
        self._frequency = None
        self._run_length = 0

    def process_frame(self, frame):
        samples = g711.decode(frame).astype(float)
        frequency = int(np.abs(np.fft.rfft(samples)).argmax()) * 50 if samples.std() > 1000 else None
        word = self.flush() if frequency != self._frequency else None
        self._frequency = frequency
        self._run_length += 1
        self._frame_count += 1
        self.seconds = self._frame_count / 50
        self.silence_seconds = round(self.silence_seconds + 0.02, 2) if frequency is None else 0
        return word

    def flush(self):
        """End the current tone, and return its word if the tone was long enough."""
        run_length = self._run_length
        self._run_length = 0
        if run_length > 6 and self._frequency in _WORD_BY_FREQUENCY:
            start = (self._frame_count - run_length) / 50
            return TimedWord(_WORD_BY_FREQUENCY[self._frequency], start, self.seconds)
        return None


class SttServerMixin:
    """Adds the state and fault controls of STT streams to a `LoopbackServer`."""

    idle_timeout_seconds = math.inf
    max_stream_seconds = math.inf
    is_muted = False

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.streams = []
        self.validation_errors = []  # Whatever the real service would have rejected.
        self.drop_times = deque()

    def schedule_drops(self, *seconds):
        self.drop_times.extend(seconds)


class FakeWebSocketSttStream:
    """The server side of one WebSocket. A subclass implements its vendor's protocol."""

    def __init__(self, server, socket):
        self.audio = bytearray()
        self.received = []  # The client's messages, except for audio.
        self.closed = False
        self._server = server
        self._socket = socket
        self._protocol = ServerProtocol(state=State.OPEN, max_size=None)
        self._recognizer = ToneRecognizer()
        self._processed_bytes = 0
        self._drop_at = server.drop_times.popleft() if server.drop_times else math.inf
        server.streams.append(self)

    def drop(self):
        """Close the connection without a Close frame."""
        self.closed = True

    def run(self):
        self._socket.settimeout(0.01)
        self._last_activity_at = time.monotonic()
        try:
            self._on_open()
            while not (self.closed or self._server.stopping.is_set()):
                self._read_socket()
                idle_seconds = time.monotonic() - self._last_activity_at
                if self._is_open and idle_seconds > self._server.idle_timeout_seconds:
                    self._on_idle_timeout()
        finally:
            self.closed = True

    def _on_open(self):
        pass

    def _on_text(self, text):
        self._on_message(json.loads(text))

    def _on_message(self, message):
        raise NotImplementedError

    def _on_binary(self, data):
        raise NotImplementedError

    def _on_frame(self, word):
        """Handle 20 ms of audio. `word` is the word that ended in it, or None."""
        raise NotImplementedError

    def _on_idle_timeout(self):
        raise NotImplementedError

    def _on_duration_limit(self):
        raise NotImplementedError

    @property
    def _is_open(self):
        return self._protocol.state is State.OPEN and not self.closed

    def _read_socket(self):
        try:
            data = self._socket.recv(65536)
        except TimeoutError:
            return
        if not data:
            self.closed = True
            return
        self._protocol.receive_data(data)
        for frame in self._protocol.events_received():
            if frame.opcode is Opcode.CLOSE:
                self.closed = True
            elif self._is_open and frame.opcode is Opcode.TEXT:
                self._last_activity_at = time.monotonic()
                self._on_text(bytes(frame.data).decode())
            elif self._is_open and frame.opcode is Opcode.BINARY:
                self._last_activity_at = time.monotonic()
                self._on_binary(bytes(frame.data))
        self._flush()

    def _receive_audio(self, ulaw):
        """Process `ulaw`. Time is counted in samples, so a test may send audio at any speed."""
        self.audio += ulaw
        while self._is_open and len(self.audio) - self._processed_bytes >= FRAME_BYTES:
            frame = bytes(self.audio[self._processed_bytes : self._processed_bytes + FRAME_BYTES])
            self._processed_bytes += FRAME_BYTES
            self._on_frame(self._recognizer.process_frame(frame))
            if self._recognizer.seconds >= self._drop_at:
                self.drop()
            elif self._recognizer.seconds >= self._server.max_stream_seconds:
                self._on_duration_limit()

    def _send_json(self, message):
        self._send_text(json.dumps(message))

    def _send_text(self, text):
        if self._is_open and not self._server.is_muted:
            self._protocol.send_text(text.encode())
            self._flush()

    def _close(self, code, reason=""):
        if self._is_open and not self._server.is_muted:
            self._protocol.send_close(code, reason)
            self._flush()

    def _flush(self):
        self._socket.settimeout(10)
        self._socket.sendall(b"".join(self._protocol.data_to_send()))
        self._socket.settimeout(0.01)
