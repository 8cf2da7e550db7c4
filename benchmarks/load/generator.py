"""The load generator: places and answers SIP calls and carries their RTP, in one loop."""

import itertools
import select
import socket
import struct
import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, Protocol

from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS
from hub.core.settings import Address
from media.rtp import rtcp
from media.rtp.packet import RTP_HEADER, VERSION_2
from media.sip import events
from media.sip.dialog import SipDialog
from media.sip.flow import Flow
from media.sip.invite_session import SipInviteSession
from media.sip.uas import SipUasSession
from media.sip.user_agent import SipUserAgent
from media.transports import udp_ports

CALLED_NUMBER = "700"
NO_ANSWER_NUMBER = "299"  # Calls from the hub to this number ring and are never answered.
CALLS_PER_SECOND = 20
PHASE_COUNT = 5
PHASE_SECONDS = FRAME_SECONDS / PHASE_COUNT
ANSWER_TIMEOUT_SECONDS = 10
# Linux timestamps each packet on arrival, so the generator's own latency does not affect measurements.
SO_TIMESTAMP = 29
TIMEVAL = struct.Struct("ll")


class Party(Protocol):
    """The source and sink of one call leg's audio."""

    is_last_turn: bool

    def get_next_frame(self, now: float) -> bytes | None:
        """Return the next frame to send, or None to hang up."""

    def receive_frame(self, frame: bytes, arrived_at: float) -> None: ...


@dataclass(eq=False)
class CallLeg:
    index: int
    party: Party
    session: SipInviteSession
    socket: socket.socket
    packets_sent: int = 0
    opened_at: float = field(default_factory=time.monotonic)
    answered_at: float = 0
    ended_at: float = 0
    end_reason: Literal["", "completed", "transferred", "hub_hangup"] = ""

    def send(self, frame: bytes) -> None:
        self.packets_sent += 1
        header = RTP_HEADER.pack(
            VERSION_2, 0, self.packets_sent & 0xFFFF, self.packets_sent * FRAME_BYTES, self.index + 1
        )
        with suppress(ConnectionError):  # The hub has closed its RTP port, and its BYE is in transit.
            self.socket.send(header + frame)

    def read(self) -> None:
        with suppress(ConnectionError):
            packet, [(_, _, timestamp)], _, _ = self.socket.recvmsg(2048, 64)
            seconds, microseconds = TIMEVAL.unpack(timestamp)
            if not rtcp.is_rtcp(packet):  # RTCP is multiplexed on the RTP port.
                self.party.receive_frame(packet[RTP_HEADER.size :], seconds + microseconds / 1e6)


class LoadGenerator:
    """A SIP endpoint with one `CallLeg` for each call that it places or answers.

    Legs are spread over `PHASE_COUNT` phases of the frame interval, so that packets are not sent in one
    burst.
    """

    def __init__(self, hub_address: Address, create_party: Callable[[int], Party]) -> None:
        self.lateness = array("f")  # Seconds behind schedule, for each packet sent.
        self.completed = 0  # Calls that lasted until the generator hung up.
        self._create_party = create_party
        self._leg_indexes = itertools.count()
        self._user_agent = SipUserAgent(time.monotonic())
        self._sip_socket = udp_ports.bind_udp(hub_address._replace(port=0))
        self.address = Address(*self._sip_socket.getsockname())
        self._flow = Flow(hub_address, self.address)
        self._legs: dict[SipInviteSession, CallLeg] = {}
        self._phases: list[list[CallLeg]] = [[] for _ in range(PHASE_COUNT)]
        self._poll = select.epoll()
        self._readers: dict[int, Callable[[], None]] = {}
        self._register_reader(self._sip_socket, self._read_sip)
        self._step_count = 0
        self._started_at = time.monotonic()

    @property
    def active_leg_count(self) -> int:
        return sum(map(len, self._phases))

    def dial_calls(self, call_count: int) -> None:
        """Place `call_count` calls at `CALLS_PER_SECOND`, and wait until they are answered."""
        self._step_count = 0
        self._started_at = time.monotonic()
        for number in range(1000, 1000 + call_count):
            self.place_call(str(number), CALLED_NUMBER)
            self.run(1 / CALLS_PER_SECOND)
        self.run(ANSWER_TIMEOUT_SECONDS, until=lambda: self.active_leg_count == len(self._legs))

    def place_call(self, caller: str, callee: str, party: Party | None = None) -> CallLeg:
        sender = f"<sip:{caller}@{self.address}>"
        target = f"sip:{callee}@{self._flow.remote}"
        session = self._user_agent.create_uac_session(
            SipDialog.create_outgoing(sender, target, self._flow), self._flow
        )
        session.send_invite(self._open_leg(session, party), {})
        return self._legs[session]

    def hang_up(self, leg: CallLeg) -> None:
        if not leg.end_reason:
            self.completed += 1
            leg.end_reason = "completed"
            leg.session.hang_up()
            self._close_leg(leg)

    def finish_calls(self) -> None:
        """Let each caller finish its turn and hang up, then close the generator."""
        for leg in self._legs.values():
            leg.party.is_last_turn = not isinstance(leg.session, SipUasSession)
        self.run(60, until=lambda: not self._user_agent.sessions)
        self.close()

    def close(self) -> None:
        for leg in tuple(self._legs.values()):
            self._close_leg(leg)
        self._sip_socket.close()
        self._poll.close()

    def run(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Run the loop for `seconds`, or until `until` returns true."""
        for _ in range(round(seconds / PHASE_SECONDS)):
            if until():
                return
            self._step_count += 1
            self._run_step(
                self._started_at + self._step_count * PHASE_SECONDS,
                self._phases[self._step_count % PHASE_COUNT],
            )

    def _run_step(self, due_at: float, legs: list[CallLeg]) -> None:
        time.sleep(max(due_at - time.monotonic(), 0))
        now = time.time()
        for leg in tuple(legs):
            if frame := leg.party.get_next_frame(now):
                leg.send(frame)
                self.lateness.append(time.monotonic() - due_at)
            else:
                self.hang_up(leg)
        for descriptor, _ in self._poll.poll(0):
            self._readers[descriptor]()
        self._user_agent.advance_time(time.monotonic())
        for session, event in self._user_agent.events_received():
            if session in self._legs:
                self._handle_event(self._legs[session], event)
            elif isinstance(session, SipUasSession) and session.is_new:
                session.process_offer()
                if session.request.uri.user == NO_ANSWER_NUMBER:
                    session.send_ringing()
                else:
                    session.answer(self._open_leg(session))
        for data, flow in self._user_agent.data_to_send():
            self._sip_socket.sendto(data, flow.remote)

    def _open_leg(self, session: SipInviteSession, party: Party | None = None) -> int:
        """Create the leg of `session` and return its RTP port."""
        index = next(self._leg_indexes)
        rtp_socket = udp_ports.bind_udp(self.address._replace(port=0))
        rtp_socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._legs[session] = CallLeg(index, party or self._create_party(index), session, rtp_socket)
        return int(rtp_socket.getsockname()[1])

    def _read_sip(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self._user_agent.receive_data(
                    self._sip_socket.recv(udp_ports.MAX_DATAGRAM_BYTES), self._flow, time.monotonic()
                )

    def _handle_event(self, leg: CallLeg, event: events.SipEvent) -> None:
        match event:
            case events.MediaNegotiated(media) if not leg.answered_at:
                leg.answered_at = time.monotonic()
                leg.socket.connect(media.address)
                self._register_reader(leg.socket, leg.read)
                self._phases[leg.index % PHASE_COUNT].append(leg)
            case events.ReferReceived():
                leg.end_reason = "transferred"
                leg.session.respond_to_refer(event)
            case events.SessionTerminated():
                self._close_leg(leg)

    def _register_reader(self, sock: socket.socket, read: Callable[[], None]) -> None:
        self._readers[sock.fileno()] = read
        self._poll.register(sock, select.EPOLLIN)

    def _close_leg(self, leg: CallLeg) -> None:
        leg.end_reason = leg.end_reason or "hub_hangup"
        leg.ended_at = time.monotonic()
        del self._legs[leg.session]
        with suppress(ValueError):  # An unanswered leg is in no phase.
            self._phases[leg.index % PHASE_COUNT].remove(leg)
        leg.socket.close()
