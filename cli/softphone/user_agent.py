"""A SIP UAC for one call, built on the media process's SIP and RTP stacks."""

import select
import time
from contextlib import suppress
from socket import socket

from sipmessage import URI

from cli.softphone.scripted_caller import ScriptedCaller
from hub.audio.g711 import FRAME_SECONDS
from hub.core.settings import Address
from media.rtp.stream import RtpStream
from media.sip import events
from media.sip.dialog import SipDialog
from media.sip.flow import Flow
from media.sip.invite_session import SipSessionState
from media.sip.message import SipHeaders
from media.sip.uac import SipUacSession
from media.sip.user_agent import SipUserAgent
from media.transports import udp_ports

DEFAULT_CALLER = "aihub-call"
HANGUP_TIMEOUT_SECONDS = 2
RTP_TIMEOUT_SECONDS = 10


class SoftphoneUserAgent:
    """Places one call to the media node at `node_address`, with audio from `scripted_caller`."""

    def __init__(self, node_address: Address, scripted_caller: ScriptedCaller) -> None:
        self._node_address = node_address
        self._scripted_caller = scripted_caller
        self._endpoint = SipUserAgent(time.monotonic())
        self._stream = RtpStream(node_address.host, scripted_caller.receive_frame, on_dtmf=lambda digit: None)
        self._next_frame_at: float | None = None

    def run_call(self, number: str, headers: SipHeaders, caller: str = DEFAULT_CALLER) -> SipUacSession:
        """Call `number`, and return the session when the call has ended.

        Raises:
            ConnectionError: The node is unreachable, or sends no RTP for RTP_TIMEOUT_SECONDS.
        """
        bind_address = Address(udp_ports.get_source_host(self._node_address.host), 0)
        with (
            udp_ports.bind_udp(bind_address) as self._sip_socket,
            udp_ports.bind_udp(bind_address) as self._rtp_socket,
        ):
            # Send all requests here, whatever address the node advertises.
            self._sip_socket.connect(self._node_address)
            self._flow = Flow(
                self._node_address, bind_address._replace(port=_get_local_port(self._sip_socket))
            )
            sender = URI("sip", str(self._flow.local), caller)
            target = URI("sip", str(self._node_address), number)
            session = self._endpoint.create_uac_session(
                SipDialog.create_outgoing(f"<{sender}>", str(target), self._flow), self._flow
            )
            session.send_invite(_get_local_port(self._rtp_socket), headers)
            try:
                while session.state is not SipSessionState.ENDED and not self._scripted_caller.finished:
                    self._poll_once(session)
            finally:  # Hang up on Ctrl-C too.
                session.hang_up()
                deadline = time.monotonic() + HANGUP_TIMEOUT_SECONDS
                with suppress(ConnectionError):
                    while self._endpoint.sessions and time.monotonic() < deadline:
                        self._poll_once(session)
        return session

    def _poll_once(self, session: SipUacSession) -> None:
        """Wait for a packet or the next frame time, then handle input and send what is due."""
        self._send_sip()
        timeout_seconds = self._next_frame_at - time.monotonic() if self._next_frame_at else FRAME_SECONDS
        readable, _, _ = select.select([self._sip_socket, self._rtp_socket], [], [], max(timeout_seconds, 0))
        now = time.monotonic()
        if self._rtp_socket in readable:
            data, source = self._rtp_socket.recvfrom(udp_ports.MAX_DATAGRAM_BYTES)
            self._stream.receive_data(data, source[:2])
        if self._sip_socket in readable:
            self._endpoint.receive_data(self._sip_socket.recv(udp_ports.MAX_DATAGRAM_BYTES), self._flow, now)
        self._endpoint.advance_time(now)
        for _, event in self._endpoint.events_received():
            self._handle_event(session, event)
        self._send_sip()
        if session.state is SipSessionState.ENDED:
            self._next_frame_at = None
        if self._next_frame_at and now >= self._next_frame_at:
            self._next_frame_at += FRAME_SECONDS
            self._send_frame()

    def _handle_event(self, session: SipUacSession, event: events.SipEvent) -> None:
        match event:
            case events.MediaNegotiated(media):
                peer = self._node_address.host, media.address.port
                self._stream.configure(peer, media.payload_type, None, alaw=media.is_alaw, held=False)
                self._next_frame_at = self._next_frame_at or time.monotonic()
            case events.ReferReceived():
                session.respond_to_refer(event)

    def _send_sip(self) -> None:
        for data, _ in self._endpoint.data_to_send():
            self._sip_socket.send(data)

    def _send_frame(self) -> None:
        stream = self._stream
        if packet := stream.build_audio_packet(self._scripted_caller.get_next_frame()):
            self._rtp_socket.sendto(packet, stream.latch.destination)
        stream.tick()
        if (stream.ticks - stream.last_packet_tick) * FRAME_SECONDS > RTP_TIMEOUT_SECONDS:
            raise ConnectionError(f"No RTP from {self._node_address} for {RTP_TIMEOUT_SECONDS} s")


def _get_local_port(sock: socket) -> int:
    return int(sock.getsockname()[1])
