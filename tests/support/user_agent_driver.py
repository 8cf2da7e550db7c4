"""Drives a sans-I/O `SipUserAgent` in tests."""

from hub.core.settings import Address
from media.sip.flow import Flow
from media.sip.user_agent import SipUserAgent
from tests.support.fake_pbx import RawSipMessage, build_response, build_sdp

PBX_ADDRESS = Address("192.0.2.1", 5060)
HUB_ADDRESS = Address("192.0.2.9", 5060)


class UserAgentDriver:
    """A user agent on a virtual clock. Each step returns the messages that it sent."""

    def __init__(self):
        self.user_agent = SipUserAgent(0)
        self.now = 0
        self.session = None  # The session of the latest event.
        self._events = []

    def send_data(self, data, source=PBX_ADDRESS):
        self.user_agent.receive_data(data, Flow(source, HUB_ADDRESS), self.now)
        return self.take_sent()

    def take_sent(self):
        for session, event in self.user_agent.events_received():
            self.session = session
            self._events.append(event)
        return [RawSipMessage(data, flow.remote) for data, flow in self.user_agent.data_to_send()]

    def advance_with_times(self, seconds):
        """Advance the clock by `seconds`, and return (elapsed seconds, message) for each message sent."""
        sent = []
        for step in range(1, int(seconds * 4) + 1):
            self.now += 0.25
            self.user_agent.advance_time(self.now)
            sent += [(step / 4, message) for message in self.take_sent()]
        return sent

    def advance_time(self, seconds):
        return [message for _, message in self.advance_with_times(seconds)]

    def take_events(self):
        events = self._events
        self._events = []
        return events

    def answer_invite(self, invite, source=PBX_ADDRESS):
        self.send_data(invite, source)
        self.session.process_offer()
        self.session.answer(20000)
        self.take_events()
        return self.take_sent()[0]

    def establish_call(self, pbx, source=PBX_ADDRESS, **headers):
        ok_response = self.answer_invite(pbx.build_request("INVITE", build_sdp(), **headers), source)
        self.send_data(pbx.build_ack(ok_response), source)
        self.take_events()
        return ok_response

    @property
    def is_empty(self):
        layer = self.user_agent.transactions
        return not (self.user_agent.sessions or layer.server_transactions or layer.client_transactions)


def build_ok_response(invite, tag="a", **headers):
    return build_response(
        invite, 200, build_sdp(), To=f"{invite['To']};tag={tag}", Contact="<sip:x@192.0.2.3>", **headers
    )
