"""Offer/answer negotiation of a SIPREC session's receive-only streams (RFC 7866 8)."""

from collections.abc import Callable
from copy import copy

from media.sip.exceptions import SdpNegotiationError
from media.sip.sdp import SdpMediaDescription, SdpNegotiator, SdpRemoteMedia, parse_media_descriptions

MAX_SIPREC_STREAMS = 8


class SiprecStreamNegotiator(SdpNegotiator):
    """The negotiation state of one `m=` line."""

    media: SdpRemoteMedia
    label = ""

    def negotiate_copy(self, section: SdpMediaDescription, is_answer: bool) -> SiprecStreamNegotiator:
        """Return a copy with `section` applied, so that rejecting a later stream changes nothing."""
        stream = copy(self)
        stream._select_media([section], is_answer)
        stream.label = section.label or self.label
        return stream

    def build_media_lines(self) -> list[str]:
        direction = "recvonly" if self.media.is_sending else "inactive"
        lines = self._build_audio_lines(self._get_negotiated_formats(), direction)
        return [*lines, f"a=label:{self.label}"] if self.label else lines


class SiprecSdpNegotiator(SdpNegotiator):
    def __init__(self) -> None:
        super().__init__()
        self.streams: dict[int, SiprecStreamNegotiator] = {}  # By the index of the m= line.
        # Set by the application. Returns the RTP port for an index, or raises SdpNegotiationError.
        self.allocate_port: Callable[[int], int] = lambda index: 0

    def receive_description(self, description: bytes, *, is_answer: bool = False) -> None:
        sections = parse_media_descriptions(description)
        audio_sections = {
            index: section
            for index, section in enumerate(sections)
            if section.media_type == "audio" and section.port
        }
        if not (audio_sections or self.media):
            raise SdpNegotiationError(self._get_rejection_reason(sections))
        if max(audio_sections, default=0) >= MAX_SIPREC_STREAMS:
            raise SdpNegotiationError(f"The SIPREC session has more than {MAX_SIPREC_STREAMS} streams.")
        streams = {
            index: self._get_stream(index).negotiate_copy(section, is_answer)
            for index, section in audio_sections.items()
        }
        for index, stream in streams.items():
            stream.local_address = self.local_address._replace(port=self.allocate_port(index))
        self.streams = streams
        self._rejection_lines = [section.rejection_line for section in sections]
        self.media = next((stream.media for stream in streams.values()), self.media)

    def create_answer(self) -> bytes:
        return self._serialize_description(
            [
                self.streams[index].build_media_lines() if index in self.streams else [str(rejection_line)]
                for index, rejection_line in enumerate(self._rejection_lines)
            ]
        )

    def create_offer(self) -> bytes:
        """Offer every stream as `recvonly`, so that the answer can resume a paused one."""
        for stream in self.streams.values():
            stream.media = stream.media._replace(is_sending=True)
        return self.create_answer()

    def _get_stream(self, index: int) -> SiprecStreamNegotiator:
        stream = self.streams.get(index) or SiprecStreamNegotiator()
        stream.requires_srtp = self._must_encrypt
        return stream
