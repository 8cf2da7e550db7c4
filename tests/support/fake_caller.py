"""A scripted caller that advances the test's virtual clock one frame at a time."""

import re

import gevent

from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS, SAMPLE_RATE, SILENCE, decode
from hub.audio.vad import get_vad
from hub.cdr.events import (
    CALL_EVENT_ADAPTER,
    EVENTS_FILE,
    CallEndedEvent,
    NoteEvent,
    ToolCallEvent,
    UtteranceEvent,
)
from media.legs.base import TransferError
from tests.support.fake_speech import apply_gain

ECHO_DELAY_BYTES = 1200  # 150 ms


class FakeCaller:
    """Implements the `Leg` protocol, and records the audio and words that the call sends to it."""

    caller = "+15550100199"
    callee = "700"

    def __init__(self, clock, speech):
        self.clock = clock
        self._speech = speech
        self.call = None
        self.directory = None  # The call's spool directory.
        self.answered = False
        self.ended_at = None
        self.last_audio_at = None
        self.transfers = []  # (time, number)
        self.transfer_seconds = 0
        self.transfer_error = None
        self.words = []  # (time, word) for each word received.
        self.audio = bytearray()  # All audio received.
        self.echo_db = None
        self._unsent = bytearray()

    def attach_party(self, party):
        pass

    def answer(self):
        self.answered = True

    def transfer(self, number):
        self.transfers.append((self.now, number))
        self.clock.sleep(self.transfer_seconds)
        if self.transfer_error:
            raise TransferError(self.transfer_error)

    def hang_up(self, status=503):
        if self.ended_at is None:
            self.ended_at = self.now

    @property
    def now(self):
        return self.clock.now

    def wait(self, seconds):
        gevent.idle()
        for _ in range(round(seconds / FRAME_SECONDS)):
            self._exchange_frames()

    def wait_until(self, condition, timeout_seconds=60):
        deadline = self.now + timeout_seconds
        while not condition():
            assert self.now < deadline, f"condition is still false after {timeout_seconds} s"
            self.wait(FRAME_SECONDS)

    def wait_for_word(self, word):
        start = len(self.words)
        self.wait_until(lambda: word in [received_word for _, received_word in self.words[start:]])

    def say(self, text, **speech_options):
        self.play_audio(self._speech.synthesize(text, **speech_options))

    def play_audio(self, ulaw):
        self._unsent += ulaw
        self.wait_until(lambda: not self._unsent, timeout_seconds=len(ulaw))

    def send_digits(self, digits):
        for digit in digits:
            self.call.receive_dtmf(digit)
            self.wait(0.2)

    def disconnect(self):
        self.call.handle_hangup("caller")
        gevent.idle()

    @property
    def received_text(self):
        return " ".join(word for _, word in self.words)

    def get_rms_level(self, start, end):
        """Return the RMS level of the audio received between the call times `start` and `end`."""
        samples = decode(self.audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)])
        return (samples.astype(float) ** 2).mean() ** 0.5

    def get_max_silence_seconds(self, since):
        runs = re.findall(b"\xff+", self.audio[round(since * SAMPLE_RATE) :])
        return max(map(len, runs)) / SAMPLE_RATE

    def get_word_time(self, word):
        return next(word_time for word_time, received_word in self.words if received_word == word)

    def get_events(self, event_class):
        """Hang up if the call is still active, and return its spooled events of type `event_class`."""
        self.disconnect()
        events = map(
            CALL_EVENT_ADAPTER.validate_json, (self.directory / EVENTS_FILE).read_bytes().splitlines()
        )
        return sorted(
            (event for event in events if isinstance(event, event_class)), key=lambda event: event.at
        )

    @property
    def transcript(self):
        return [(event.speaker, event.text) for event in self.get_events(UtteranceEvent)]

    @property
    def notes(self):
        return [event.text for event in self.get_events(NoteEvent)]

    @property
    def executed_tools(self):
        return [event.name for event in self.get_events(ToolCallEvent)]

    @property
    def ended_event(self):
        [ended] = self.get_events(CallEndedEvent)
        return ended

    def _exchange_frames(self):
        sent = bytes(self._unsent[:FRAME_BYTES]).ljust(FRAME_BYTES, SILENCE[:1])
        del self._unsent[:FRAME_BYTES]
        if self.echo_db and sent == SILENCE and len(self.audio) > ECHO_DELAY_BYTES:
            sent = apply_gain(self.audio[-ECHO_DELAY_BYTES:][:FRAME_BYTES], self.echo_db)
        if self.answered and self.ended_at is None:
            self._receive_frame(self.call.get_next_frame())
        if self.answered and self.ended_at is None:
            self.call.receive_frame(sent)
            get_vad().process_pending()
        self.clock.advance()
        gevent.idle()

    def _receive_frame(self, frame):
        assert len(frame) == FRAME_BYTES
        if self.now < 120:  # Bounded, so that tests of long calls can measure memory.
            self.audio += frame
        if frame != SILENCE:
            self.last_audio_at = self.now
        if word := self._speech.get_word_starting_with(frame):
            self.words.append((self.now, word))
