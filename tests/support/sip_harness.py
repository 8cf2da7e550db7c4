"""A node's SIP stack on loopback sockets and a virtual clock, with a party that only records events."""

import select
from contextlib import ExitStack, suppress

from hub.core.settings import Address
from media.auth.digest_authenticator import DigestAuthenticator
from media.call.active_calls import ActiveCalls
from media.call.config_index import ConfigIndex
from media.call.rejections import RejectionLog
from media.call.spool_writer import Spool
from media.inbound.call_factory import CallFactory
from media.inbound.invite_handler import InviteHandler
from media.inbound.sip_dispatcher import SipDispatcher
from media.legs.sip_leg_manager import SipLegManager
from media.routing.dialer import Dialer
from media.routing.presence import Presence
from media.runtime.lease_manager import LeaseManager
from media.runtime.media_clock import PHASE_SECONDS, MediaClock
from media.transcription.manager import TranscriptionManager
from media.transports import udp_ports
from media.transports.sip import SipTransport
from tests.support.fake_pbx import PbxDialog, RawSipMessage, build_response, build_rtp, build_sdp
from tests.support.media_config import build_media_config
from tests.support.ports import allocate_rtp_ports

AGENT_FRAME = b"\x20" * 160
CALLER_FRAME = b"\x10" * 160
RTP_PORTS = allocate_rtp_ports()[::2]


class FakeParty:
    """Stands in for `Call`. It sends AGENT_FRAME, and records what its leg reports."""

    id = "call-1"

    def __init__(self, leg, on_end):
        self.leg = leg
        self._on_end = on_end
        self.received_frames = []
        self.hold_changes = []
        self.digits = ""
        self.hangup_cause = None
        self.events = []
        self.receive_frame = self.received_frames.append
        self.set_hold = self.hold_changes.append
        self.log_event = self.events.append

    def start(self):
        self.leg.attach_party(self)

    def get_next_frame(self):
        return AGENT_FRAME

    def receive_dtmf(self, digit):
        self.digits += digit

    def handle_refer(self, transfer_request):
        transfer_request.report_status(603)

    def handle_hangup(self, disconnected_by, reason=""):
        self.hangup_cause = disconnected_by, reason
        self._on_end(self)

    def stop(self, reason):
        self.leg.hang_up()
        self._on_end(self)


def drain_socket(sock):
    packets = []
    while select.select([sock], [], [], 0)[0]:
        packets.append(sock.recv(4096))
    return packets


def bind_socket_pair(stack):
    """Bind RTP and RTCP sockets on consecutive ports, and close them with the ExitStack `stack`."""
    for _ in range(100):
        with suppress(OSError):  # The RTCP port was in use.
            return tuple(map(stack.enter_context, udp_ports.bind_rtp_pair(Address("127.0.0.1", 0))))
    raise OSError("Found no two consecutive free UDP ports in 100 attempts")


class RtpPeer:
    """The remote end of an RTP stream, with its RTP and RTCP sockets."""

    def __init__(self, sock, rtcp_socket):
        self.socket = sock
        self.rtcp_socket = rtcp_socket
        self.port = sock.getsockname()[1]
        self.received_packets = []
        self._sequence = 0

    def send_rtp(self, port, payload=CALLER_FRAME, timestamp=None, payload_type=0):
        self._sequence += 1
        timestamp = self._sequence * 160 if timestamp is None else timestamp
        self.socket.sendto(
            build_rtp(payload, self._sequence, timestamp, self.port, payload_type), ("127.0.0.1", port)
        )


class SipHarness(ExitStack):
    def __init__(self, advertised_host="", rtp_ports=RTP_PORTS):
        super().__init__()
        self.clock = MediaClock(0)
        self.port_pool = udp_ports.RtpPortPool("127.0.0.1", rtp_ports)
        self.parties = []
        self._hub_socket = self._bind_socket()
        self._pbx_socket = self._bind_socket()
        self._phones = []
        self._step_count = 0
        self.sip_transport = SipTransport(self.clock, self._hub_socket, advertised_host)
        self.address = self.sip_transport.address
        self.config_index = ConfigIndex()
        self.config_index.put_snapshot(build_media_config())
        self.active_calls = ActiveCalls()
        self.rejection_log = RejectionLog()
        self._leg_manager = SipLegManager(self.clock, self.port_pool)
        self.user_agent = self._leg_manager.user_agent
        invite_handler = InviteHandler(
            clock=self.clock,
            sip_transport=self.sip_transport,
            leg_manager=self._leg_manager,
            config_index=self.config_index,
            authenticator=DigestAuthenticator(self.config_index),
            active_calls=self.active_calls,
            rejection_log=self.rejection_log,
            create_call=self._create_call,
            accept_siprec_session=lambda session: session.reject(503),
        )
        dispatcher = SipDispatcher(
            self.clock, self.sip_transport, self._leg_manager, invite_handler.handle_invite
        )
        dispatcher.start()
        self.callback(dispatcher.hang_up_all)
        self.phone = self.create_phone()
        self.requests = []  # Sent by the hub. OPTIONS probes that were answered are left out.
        self.probe_status = 200  # The response to OPTIONS probes. None leaves them unanswered.
        self._responses = []

    @property
    def is_idle(self):
        return not self.active_calls.routes and not self.user_agent.sessions

    def create_call_factory(self, spool_directory):
        """Return a factory for real calls that share this harness's clock and registries."""
        lease_manager = LeaseManager("node")
        return CallFactory(
            active_calls=self.active_calls,
            spool=Spool(spool_directory),
            lease_manager=lease_manager,
            sip_timers=self.user_agent.transactions.timers,
            presence=Presence(lease_manager),
            dialer=Dialer(self.clock.timeline, self.sip_transport, self._leg_manager),
            transcription_manager=TranscriptionManager(lease_manager),
        )

    def create_phone(self):
        self._phones.append(RtpPeer(*bind_socket_pair(self)))
        return self._phones[-1]

    def create_dialog(self, number="700"):
        self.dialog = PbxDialog(self._pbx_socket.getsockname(), number)
        return self.dialog

    def send_sip(self, data):
        """Send `data` to the hub, and return the new responses in the latest dialog."""
        self._pbx_socket.sendto(data, self.address)
        assert select.select([self._hub_socket], [], [], 10)[0]
        self._step_clock()
        return self.read_responses()

    def read_responses(self):
        self._read_sip()
        responses, self._responses = self._responses, []
        return [response for response in responses if response["Call-ID"] == self.dialog.call_id]

    def answer_invite(self, offer):
        """Start a call with the SDP `offer`, and return its 200 response without sending the ACK."""
        self.send_sip(self.create_dialog().build_request("INVITE", offer))
        self.party.leg.answer()
        self._step_clock()
        ok = self.read_responses()[-1]
        self.hub_port = ok.rtp_port
        return ok

    def connect_call(self, **offer):
        ok = self.answer_invite(build_sdp(self.phone.port, **offer))
        self.send_sip(self.dialog.build_ack(ok))
        return ok

    def send_reinvite(self, offer, answer=""):
        final_response = self.send_sip(self.dialog.build_request("INVITE", offer))[-1]
        self.send_sip(self.dialog.build_ack(final_response, answer))
        return final_response

    def run(self, seconds, *senders, **rtp_options):
        """Advance the clock by `seconds` while each of `senders` sends RTP.

        Afterwards, each phone's `received_packets` holds the packets of this run only.
        """
        for phone in self._phones:
            drain_socket(phone.socket)
            phone.received_packets = []
        for _ in range(round(seconds * 50)):
            for phone in senders:
                phone.send_rtp(self.hub_port, **rtp_options)
            for _ in range(4):
                self._step_clock()
            for phone in self._phones:
                phone.received_packets += drain_socket(phone.socket)
            self._read_sip()

    @property
    def party(self):
        return self.parties[-1]

    def _step_clock(self):
        self.clock.step((self._step_count + 0.5) * PHASE_SECONDS)
        self._step_count += 1

    def _read_sip(self):
        for message in map(RawSipMessage, drain_socket(self._pbx_socket)):
            if message.kind == "OPTIONS" and self.probe_status:
                self._pbx_socket.sendto(build_response(message, self.probe_status), self.address)
            elif isinstance(message.kind, str):
                self.requests.append(message)
            else:
                self._responses.append(message)

    def _bind_socket(self):
        return self.enter_context(udp_ports.bind_udp(Address("127.0.0.1", 0)))

    def _create_call(self, leg, route):
        self.parties.append(FakeParty(leg, self.active_calls.remove_call))
        return self.party
