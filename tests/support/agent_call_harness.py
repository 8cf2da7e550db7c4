"""A SIP harness whose calls run real agent sessions against a scripted provider."""

import gevent

from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS, SILENCE
from hub.audio.vad import get_vad
from hub.cdr.events import CALL_EVENT_ADAPTER, EVENTS_FILE, CallEndedEvent
from tests.support.agent_engines import ENGINE_SETTINGS, SCRIPTED_PROVIDERS
from tests.support.fake_pbx import list_kinds
from tests.support.media_config import build_media_config
from tests.support.sip_harness import SipHarness


class AgentCallHarness(SipHarness):
    def __init__(self, primary_provider, engine, spool_directory):
        super().__init__()
        self.provider = primary_provider
        self.spool_directory = spool_directory
        self._engine = engine
        self.callback(self.active_calls.stop_all_calls, "The test is over.")
        self.clock.post_read_hooks.append(get_vad().process_pending)
        self.words = []  # Decoded from the audio that any phone received.

    def configure_agent(self, **settings):
        opening = {} if {"greeting", "introduction"} & settings.keys() else {"opening": "caller"}
        agent = {"slug": "desk", "name": "Desk", "number": "700", self._engine: ENGINE_SETTINGS[self._engine]}
        agents = [agent | opening | settings]
        self.config_index.put_snapshot(
            build_media_config(revision=2, ai_disclosure=False, providers=SCRIPTED_PROVIDERS, agents=agents)
        )

    def answer_invite(self, offer):
        ok = self.send_sip(self.create_dialog().build_request("INVITE", offer))[-1]
        while ok.kind != 200:
            self._step_clock()
            ok = (self.read_responses() or [ok])[-1]
        self.hub_port = ok.rtp_port
        return ok

    def send_speech(self, text):
        """Send the synthesized `text` as RTP, with no trailing silence."""
        audio = self.provider.speech.synthesize(text)
        for start in range(0, len(audio), FRAME_BYTES):
            self.run(FRAME_SECONDS, self.phone, payload=audio[start : start + FRAME_BYTES])

    def run(self, seconds, *senders, **rtp_options):
        super().run(seconds, *senders, **rtp_options)
        frames = (packet[12:] for phone in self._phones for packet in phone.received_packets)
        self.words += filter(None, map(self.provider.speech.get_word_starting_with, frames))

    def measure_silence_before(self, method):
        """Run until the hub sends a `method` request, and return the seconds of silence before it."""
        silence_seconds = 0
        while method not in list_kinds(self.requests):
            self.run(FRAME_SECONDS)
            has_audio = any(packet[12:] != SILENCE for packet in self.phone.received_packets)
            silence_seconds = 0 if has_audio else silence_seconds + FRAME_SECONDS
            assert silence_seconds < 10
        return silence_seconds

    @property
    def received_text(self):
        return " ".join(self.words)

    def read_ended_events(self):
        event_lines = (
            path.read_bytes().splitlines() for path in self.spool_directory.glob(f"*/{EVENTS_FILE}")
        )
        events = (CALL_EVENT_ADAPTER.validate_json(line) for lines in event_lines for line in lines)
        return [event for event in events if isinstance(event, CallEndedEvent)]

    def _step_clock(self):
        super()._step_clock()
        if self._step_count % 4 == 0:
            self.provider.clock.advance()
        gevent.idle()

    def _create_call(self, leg, route):
        return self.create_call_factory(self.spool_directory).create_call(leg, route)
