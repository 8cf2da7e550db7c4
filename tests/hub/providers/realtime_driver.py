"""A driver for a realtime session with a test double."""

import json
from contextlib import closing, contextmanager
from threading import Thread

from hub.providers.events import AudioDelta, ChatMessage, InputTranscript, ReplyDone, TextDelta
from tests.doubles.openai import generate_silence, generate_tone
from tests.support.waiting import wait_until


class RealtimeDriver:
    """Drives `session`, and reads its events in a thread, as a call does concurrently with sending."""

    def __init__(self, session):
        self.session = session
        self.events = []
        self.error = None
        self.on_event = lambda event: None
        self._consumed_count = 0
        self.reader = Thread(target=self._read_events)
        self.reader.start()

    def _read_events(self):
        try:
            for event in self.session.iter_events():
                self.on_event(event)
                self.events.append(event)
        except Exception as error:
            self.error = error

    def send_text_turn(self, text):
        self.session.send_message(ChatMessage("user", text))
        self.session.request_reply()
        return self.wait_for_reply()

    def send_audio(self, ulaw):
        for offset in range(0, len(ulaw), 160):
            self.session.send_audio(ulaw[offset : offset + 160])

    def send_utterance(self):
        self.send_audio(generate_tone(300, 0.4) + generate_silence(0.6))

    def wait_for_event(self, event_class):
        """Consume and return the events up to and including the next `event_class`."""

        def find_end_index():
            for index in range(self._consumed_count, len(self.events)):
                if isinstance(self.events[index], event_class):
                    return index + 1
            return None

        wait_until(lambda: find_end_index() or self.error)
        end_index = find_end_index()
        assert end_index, self.error
        events = self.events[self._consumed_count : end_index]
        self._consumed_count = end_index
        return events

    def wait_for_reply(self):
        return self.wait_for_event(ReplyDone)

    def wait_for_error(self):
        wait_until(lambda: self.error)
        return self.error

    @property
    def input_transcripts(self):
        return [event.text for event in self.events if isinstance(event, InputTranscript)]


@contextmanager
def drive_session(session):
    with closing(session):
        driver = RealtimeDriver(session)
        yield driver
    driver.reader.join()


def join_text_deltas(events):
    return "".join(event.text for event in events if isinstance(event, TextDelta))


def join_audio(events):
    return b"".join(event.ulaw for event in events if isinstance(event, AudioDelta))


def get_tool_calls(events):
    return [(call.name, json.loads(call.arguments)) for call in events[-1].tool_calls]
