"""A sans-I/O, bidirectional RTP stream. Frames are mu-law; A-law is converted at this boundary."""

from collections import deque
from collections.abc import Callable
from secrets import randbits

from hub.audio.g711 import ALAW_TO_ULAW, FRAME_BYTES, ULAW_TO_ALAW
from media.rtp.dtmf import DIGIT_SAMPLES, MAX_QUEUED_DIGITS, RtpDtmfReceiver, build_dtmf_payloads
from media.rtp.jitter_buffer import JitterBuffer
from media.rtp.latching import RtpLatch, SocketAddress
from media.rtp.packet import MARKER_BIT, RTP_HEADER, VERSION_2, parse_rtp_packet
from media.rtp.receiver_stats import RtpReceiverStats
from media.rtp.srtp import SrtpContext, SrtpKeys

# Payload types (RFC 3551).
PCMU = 0
PCMA = 8
COMFORT_NOISE = 13
FIRST_DYNAMIC_PAYLOAD_TYPE = 96


class RtpStream:
    """Packetizes outbound audio and DTMF, and passes inbound ones to `on_frame` and `on_dtmf`."""

    def __init__(
        self, signalling_host: str, on_frame: Callable[[bytes], None], on_dtmf: Callable[[str], None]
    ) -> None:
        self.latch = RtpLatch(signalling_host)
        self.receiver_stats = RtpReceiverStats()
        self.ticks = 0
        self.last_packet_tick = 0  # When the last inbound packet was accepted.
        self.suppresses_silence = False
        self.is_on_hold = False
        self.srtp: SrtpContext | None = None
        self.dtmf_queue: deque[deque[bytes]] = deque()  # The unsent payloads of each queued digit.
        self._on_dtmf = on_dtmf
        self._jitter_buffer = JitterBuffer(on_frame)
        self._dtmf_receiver = RtpDtmfReceiver()
        # Both codecs are always decoded, because packets in the old one still arrive after a codec change.
        self._is_alaw = {PCMU: False, PCMA: True}  # By payload type.
        self._payload_type = PCMU
        self._dtmf_payload_type = -1
        self._sends_alaw = False
        self._peer_ssrc = -1
        self.timestamp = randbits(31)  # Unbounded here; wrapped to 32 bits when serialized.
        self._dtmf_timestamp: int | None = None  # Start of the DTMF event that is being sent.
        self._reset_sender()

    def set_callbacks(self, on_frame: Callable[[bytes], None], on_dtmf: Callable[[str], None]) -> None:
        self._jitter_buffer.on_frame = on_frame
        self._on_dtmf = on_dtmf

    def configure(
        self, peer: SocketAddress, payload_type: int, dtmf_payload_type: int | None, *, alaw: bool, held: bool
    ) -> None:
        """Apply the result of an offer/answer exchange. If `held`, the latch keeps its current address."""
        if not held:
            self.latch.set_signalled_address(peer, self.ticks)
        self._payload_type = payload_type
        self._dtmf_payload_type = -1 if dtmf_payload_type is None else dtmf_payload_type
        self._sends_alaw = self._is_alaw[payload_type] = alaw
        self.is_on_hold = held
        self.receiver_stats.resynchronize()

    def enable_srtp(self, keys: SrtpKeys) -> None:
        if not self.srtp or keys != self.srtp.keys:
            self.srtp = SrtpContext(keys)
            # After rekeying, a peer may or may not keep our rollover counter. A new SSRC resets the counter
            # at both ends, and ensures that our key is never reused for the same packet index.
            self._reset_sender()

    def receive_data(self, data: bytes, source: SocketAddress, now: float = 0) -> None:
        """Handle the datagram `data` from `source`. `now` is its arrival time, for the jitter statistics."""
        packet = parse_rtp_packet(self.srtp.unprotect_rtp(data) if self.srtp else data)
        if packet is None:
            return
        payload_type, sequence, timestamp, ssrc, payload = packet
        is_alaw = self._is_alaw.get(payload_type)
        # With direct media, a phone sends DTMF with its own payload type, not the one that its PBX signalled.
        is_dtmf = is_alaw is None and (
            payload_type == self._dtmf_payload_type
            or (payload_type >= FIRST_DYNAMIC_PAYLOAD_TYPE and len(payload) == 4)
        )
        if is_alaw is None and not is_dtmf and payload_type != COMFORT_NOISE:
            return
        if source != self.latch.source and not self.latch.accept_source(
            source, self.ticks, self.ticks - self.last_packet_tick, ssrc == self._peer_ssrc
        ):
            return
        self.last_packet_tick = self.ticks
        self._peer_ssrc = ssrc
        if is_alaw is None:
            self.receiver_stats.record_non_audio_packet(ssrc, sequence)
        else:
            self.receiver_stats.record_audio_packet(ssrc, sequence, timestamp, data[1], now)
        if is_alaw is not None and not self.is_on_hold:  # Music on hold must not be treated as caller audio.
            self._jitter_buffer.receive_packet(
                ssrc, sequence, timestamp, payload.translate(ALAW_TO_ULAW) if is_alaw else payload
            )
            return
        self._jitter_buffer.skip_sequence(ssrc, sequence)
        if payload_type == COMFORT_NOISE:
            self.suppresses_silence = True
        elif is_dtmf and (digit := self._dtmf_receiver.receive_payload(timestamp, payload)):
            self._on_dtmf(digit)

    def build_audio_packet(self, frame: bytes) -> bytes | None:
        """Packetize `frame` for `latch.destination`. Return None on hold and during a DTMF event."""
        self.timestamp += FRAME_BYTES
        if self.is_on_hold or self._dtmf_timestamp is not None:
            self._marker = MARKER_BIT
            return None
        marker_and_type = self._marker | self._payload_type
        self._marker = 0
        payload = frame.translate(ULAW_TO_ALAW) if self._sends_alaw else frame
        return self._build_packet(marker_and_type, self.timestamp, payload)

    def queue_dtmf(self, digit: str) -> None:
        if len(self.dtmf_queue) < MAX_QUEUED_DIGITS:
            self.dtmf_queue.append(deque(build_dtmf_payloads(digit)))

    def build_dtmf_packet(self) -> bytes | None:
        """Return the next DTMF packet, or None for a pause. Call once per tick while `dtmf_queue` has items.

        Audio frames cannot pace the packets, because they may arrive in bursts or stop.
        """
        if self.is_on_hold or self._dtmf_payload_type < 0:
            self.dtmf_queue.clear()
            self._end_dtmf_event()
            return None
        payload = self.dtmf_queue[0].popleft()
        if not self.dtmf_queue[0]:
            self.dtmf_queue.popleft()
        if not payload:
            self._end_dtmf_event()
            return None
        marker_and_type = self._dtmf_payload_type
        if self._dtmf_timestamp is None:
            self._dtmf_timestamp = self.timestamp + FRAME_BYTES
            marker_and_type |= MARKER_BIT
        return self._build_packet(marker_and_type, self._dtmf_timestamp, payload)

    def tick(self, up_to_date: bool = True) -> None:
        self.ticks += 1
        self._jitter_buffer.tick(up_to_date)

    def _reset_sender(self) -> None:
        self.ssrc = randbits(32)
        self._marker = MARKER_BIT
        self._sequence = randbits(15)
        self.sent_packets = 0
        self.sent_bytes = 0

    def _end_dtmf_event(self) -> None:
        if self._dtmf_timestamp is not None:
            self.timestamp = max(self.timestamp, self._dtmf_timestamp + DIGIT_SAMPLES)
            self._dtmf_timestamp = None

    def _build_packet(self, marker_and_type: int, timestamp: int, payload: bytes) -> bytes:
        self._sequence = sequence = self._sequence + 1 & 0xFFFF
        self.sent_packets += 1
        self.sent_bytes += len(payload)
        packet = (
            RTP_HEADER.pack(VERSION_2, marker_and_type, sequence, timestamp & 0xFFFFFFFF, self.ssrc) + payload
        )
        return self.srtp.protect_rtp(packet) if self.srtp else packet
