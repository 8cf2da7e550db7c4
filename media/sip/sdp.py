"""SDP parsing, and offer/answer negotiation of one G.711 audio stream (RFC 3264)."""

import email
import re
import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

from sipmessage import Message

from hub.core.settings import Address
from media.rtp.srtp import SRTP_SUITES, SrtpKeys
from media.sip.exceptions import SdpNegotiationError
from media.sip.message import get_header_token
from media.sip.sdes import SdpCryptoAttribute, parse_crypto_attribute

CODECS = {0: "PCMU", 8: "PCMA"}
TELEPHONE_EVENT = "telephone-event"
DEFAULT_DTMF_PAYLOAD_TYPE = 101
RTP_PROFILE = "RTP/AVP"
SRTP_PROFILE = "RTP/SAVP"
METADATA_CONTENT_TYPES = "application/rs-metadata+xml", "application/rs-metadata"  # SIPREC (RFC 7865).
MAX_MULTIPART_COUNT = 8  # Bounds the nesting that the email parser has to walk.
_SUPPORTED_CONTENT_TYPES = "application/sdp", "multipart/", *METADATA_CONTENT_TYPES

# Direction attribute -> (its author sends, its author receives).
_DIRECTIONS = {
    "sendrecv": (True, True),
    "sendonly": (True, False),
    "recvonly": (False, True),
    "inactive": (False, False),
}
_MEDIA = re.compile(r"m=(\S+) +(\d{1,5})(?:/\d+)? +(\S+) *(.*)", re.ASCII)
_CONNECTION = re.compile(r"c=IN +IP[46] +([^\s/]+)", re.IGNORECASE)
_RTCP = re.compile(r"a=rtcp: *(\d{1,5})\b", re.ASCII)
_LABEL = re.compile(r"a=label: *([!-~]{1,100})")
_RTPMAP = re.compile(r"a=rtpmap: *(\d{1,3}) +([^\s/]+)/(\d+)", re.ASCII)


class SdpRemoteMedia(NamedTuple):
    """The negotiated parameters of the peer's end of an audio stream."""

    address: Address
    codec: str
    payload_type: int
    dtmf_payload_type: int | None
    is_sending: bool
    is_receiving: bool
    srtp_keys: SrtpKeys | None = None
    rtcp_port: int | None = None  # From a=rtcp (RFC 3605).
    rtcp_mux: bool = False  # RTCP shares the RTP port (RFC 5761).

    @property
    def is_alaw(self) -> bool:
        return self.codec == "PCMA"


@dataclass
class SdpMediaDescription:
    """One `m=` section, with the session-level defaults applied."""

    media_type: str = ""
    port: int = 0
    protocol: str = ""
    formats: list[str] = field(default_factory=list)
    host: str = ""
    direction: str = "sendrecv"
    encoding_names: dict[str, str] = field(
        default_factory=lambda: {str(payload_type): name for payload_type, name in CODECS.items()}
    )
    crypto_attributes: list[SdpCryptoAttribute] = field(default_factory=list)
    uses_dtls: bool = False
    rtcp_port: int | None = None
    rtcp_mux: bool = False
    label: str = ""  # RFC 4574

    @property
    def rejection_line(self) -> str:
        """The `m=` line with port 0 that rejects this stream in an answer."""
        return f"m={self.media_type} 0 {self.protocol} {(self.formats or '0')[0]}"

    def find_payload_type(self, *names: str) -> int | None:
        """Return the first listed payload type whose encoding is one of `names`, or None."""
        matches = (
            int(media_format)
            for media_format in self.formats
            if self.encoding_names.get(media_format) in names
        )
        return next((payload_type for payload_type in matches if payload_type < 128), None)

    def to_remote_media(self) -> SdpRemoteMedia | None:
        """Return the stream's parameters without SRTP keys, or None unless it is usable G.711 audio."""
        payload_type = self.find_payload_type(*CODECS.values())
        is_supported = (
            self.media_type == "audio"
            and self.protocol.upper() in (RTP_PROFILE, SRTP_PROFILE)
            and 0 < self.port < 2**16
        )
        if not is_supported or not self.host or payload_type is None:
            return None
        is_sending, is_receiving = _DIRECTIONS[self.direction]
        if self.host in ("0.0.0.0", "::"):  # Hold in the style of RFC 2543.
            is_receiving = False
        address = Address(self.host, self.port)
        codec = self.encoding_names[str(payload_type)]
        dtmf_payload_type = self.find_payload_type(TELEPHONE_EVENT.upper())
        return SdpRemoteMedia(
            address,
            codec,
            payload_type,
            dtmf_payload_type,
            is_sending,
            is_receiving,
            None,
            self.rtcp_port,
            self.rtcp_mux,
        )


def extract_sdp(message: Message) -> bytes:
    """Return the SDP in the body of `message`, which may be multipart, or b"" if there is none.

    Raise SdpNegotiationError (415) if the content type is unsupported.
    """
    content_type = get_header_token(message, "Content-Type")
    if message.body.strip() and not content_type.startswith(_SUPPORTED_CONTENT_TYPES):
        raise SdpNegotiationError("The body is not SDP.", 415)
    return extract_body_part(message, "application/sdp")


def extract_body_part(message: Message, *content_types: str) -> bytes:
    """Return the body, or its first MIME part, that has one of `content_types`, or else b""."""
    content_type = get_header_token(message, "Content-Type")
    if not (content_type.startswith("multipart/") and message.body.strip()):
        return message.body if content_type in content_types and message.body.strip() else b""
    if message.body.lower().count(b"multipart/") > MAX_MULTIPART_COUNT:
        raise SdpNegotiationError("The body is not SDP.", 415)
    head = f"Content-Type: {message.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + message.body).walk()
    bodies = (part.get_payload(decode=True) for part in parts if part.get_content_type() in content_types)
    return next((body for body in bodies if isinstance(body, bytes)), b"")


def parse_media_descriptions(description: bytes) -> list[SdpMediaDescription]:
    session = current = SdpMediaDescription()
    sections = []
    for line in map(str.strip, description.decode("ascii", "ignore").splitlines()):
        if line.startswith("m="):
            if not (match := _MEDIA.fullmatch(line)):
                raise SdpNegotiationError("The SDP has a media line that cannot be read.", 400)
            current = SdpMediaDescription(
                match[1], int(match[2]), match[3], match[4].split(), session.host, session.direction
            )
            current.uses_dtls = session.uses_dtls
            sections.append(current)
        elif match := _CONNECTION.match(line):
            current.host = match[1].lower()
        elif match := _RTPMAP.match(line):
            current.encoding_names[match[1]] = match[2].upper() if match[3] == "8000" else ""
        elif line.startswith("a=") and line[2:] in _DIRECTIONS:
            current.direction = line[2:]
        elif crypto := parse_crypto_attribute(line):
            current.crypto_attributes.append(crypto)
        elif line.startswith("a=fingerprint:"):
            current.uses_dtls = True
        elif (match := _RTCP.match(line)) and 0 < int(match[1]) < 2**16:
            current.rtcp_port = int(match[1])
        elif line == "a=rtcp-mux":
            current.rtcp_mux = True
        elif match := _LABEL.match(line):
            current.label = match[1]
    return sections


class SdpNegotiator:
    """The offer/answer state of one call. A rejected description leaves it unchanged."""

    def __init__(self) -> None:
        # Set these two before the first offer or answer.
        self.local_address = Address("", 0)  # Where we receive RTP.
        self.requires_srtp = False
        self.media: SdpRemoteMedia | None = None
        self._rejection_lines: list[str | None] = [None]  # One for each m= line; None for the accepted one.
        self._session_id = self._version = secrets.randbits(30)
        self._last_lines: list[str] = []
        self._protocol = ""
        self._crypto_tag = 0
        self._local_keys: dict[str, bytes] = {}  # By crypto suite.

    @property
    def _must_encrypt(self) -> bool:
        """Whether plain RTP is refused. A call that has negotiated SRTP cannot be downgraded."""
        return self.requires_srtp or bool(self.media and self.media.srtp_keys)

    def receive_description(self, description: bytes, *, is_answer: bool = False) -> None:
        """Apply the peer's offer or answer, selecting its first supported codec and crypto suite.

        Raise SdpNegotiationError if it has no acceptable stream.
        """
        self._select_media(parse_media_descriptions(description), is_answer)

    def _select_media(self, sections: list[SdpMediaDescription], is_answer: bool) -> None:
        if is_answer:  # Only a suite for which we offered a key is usable.
            for section in sections:
                section.crypto_attributes = [
                    crypto for crypto in section.crypto_attributes if crypto.suite in self._local_keys
                ]
        for selected in sorted(sections, key=lambda section: not section.crypto_attributes):
            allows_plain_rtp = selected.protocol.upper() == RTP_PROFILE and not self._must_encrypt
            if (media := selected.to_remote_media()) and (selected.crypto_attributes or allows_plain_rtp):
                break
        else:
            raise SdpNegotiationError(self._get_rejection_reason(sections))
        if selected.crypto_attributes:
            self._crypto_tag, suite, remote_key = selected.crypto_attributes[0]
            media = media._replace(srtp_keys=SrtpKeys(suite, self._get_local_key(suite), remote_key))
        self.media = media
        self._protocol = selected.protocol.upper()
        self._rejection_lines = [
            None if section is selected else section.rejection_line for section in sections
        ]

    def create_offer(self) -> bytes:
        formats = CODECS
        dtmf_payload_type = DEFAULT_DTMF_PAYLOAD_TYPE
        if self.media:  # A payload type's mapping must not change during a session (8.3.2).
            formats = {self.media.payload_type: self.media.codec} | CODECS
            dtmf_payload_type = self.media.dtmf_payload_type or dtmf_payload_type
        return self._build_description(formats | {dtmf_payload_type: TELEPHONE_EVENT}, "sendrecv")

    def create_answer(self) -> bytes:
        assert self.media, "create_answer() requires an accepted offer"
        mirrored = self.media.is_receiving, self.media.is_sending
        direction = next(name for name, flags in _DIRECTIONS.items() if flags == mirrored)
        return self._build_description(self._get_negotiated_formats(), direction)

    def get_last_description(self) -> bytes:
        """Return our last description. Its version is unchanged, so as an offer it modifies nothing (8)."""
        origin = f"o=- {self._session_id} {self._version} {self._connection_address}"
        return "\r\n".join(["v=0", origin, *self._last_lines, ""]).encode()

    def _get_negotiated_formats(self) -> dict[int, str]:
        """Return one codec and telephone-event. Given two codecs, Asterisk switches between them mid-call."""
        assert self.media, "no media has been negotiated"
        formats = {self.media.payload_type: self.media.codec}
        if self.media.dtmf_payload_type is not None:
            formats[self.media.dtmf_payload_type] = TELEPHONE_EVENT
        return formats

    def _get_rejection_reason(self, sections: list[SdpMediaDescription]) -> str:
        audio_sections = [section for section in sections if section.media_type == "audio" and section.port]
        without_keys = [
            section
            for section in audio_sections
            if not section.crypto_attributes and "SAVP" in section.protocol.upper()
        ]
        if any(section.uses_dtls or "TLS" in section.protocol.upper() for section in without_keys):
            return "The audio is encrypted by DTLS-SRTP, which the hub lacks. Set the other side to SDES."
        if without_keys:
            return "The SRTP keys cannot be used. Set the other side to AES_CM_128_HMAC_SHA1_80, without MKI."
        if any(section.to_remote_media() for section in audio_sections):
            return "The audio must be encrypted, and is not. Turn on SRTP (SDES) on the other side."
        if any(section.protocol.upper().endswith("AVPF") for section in audio_sections):
            return "The audio is on offer with AVPF, which the hub lacks. Turn that off on the other side."
        return "No audio is on offer in PCMU or PCMA. Allow ulaw or alaw on the trunk."

    def _get_local_key(self, suite: str) -> bytes:
        return self._local_keys.setdefault(suite, secrets.token_bytes(SRTP_SUITES[suite].key_bytes))

    def _get_local_crypto_attributes(self) -> list[SdpCryptoAttribute]:
        if self.media and (srtp_keys := self.media.srtp_keys):
            return [SdpCryptoAttribute(self._crypto_tag, srtp_keys.suite, srtp_keys.local_key)]
        suites = SRTP_SUITES if self.requires_srtp else {}
        return [
            SdpCryptoAttribute(tag, suite, self._get_local_key(suite)) for tag, suite in enumerate(suites, 1)
        ]

    @property
    def _connection_address(self) -> str:
        return f"IN {'IP6' if ':' in self.local_address.host else 'IP4'} {self.local_address.host}"

    def _build_description(self, formats: dict[int, str], direction: str) -> bytes:
        audio_lines = self._build_audio_lines(formats, direction)
        return self._serialize_description(
            [[rejection_line] if rejection_line else audio_lines for rejection_line in self._rejection_lines]
        )

    def _build_audio_lines(self, formats: dict[int, str], direction: str) -> list[str]:
        protocol = self._protocol or (SRTP_PROFILE if self.requires_srtp else RTP_PROFILE)
        return [
            f"m=audio {self.local_address.port} {protocol} {' '.join(map(str, formats))}",
            *(f"a=rtpmap:{payload_type} {name}/8000" for payload_type, name in formats.items()),
            *(
                f"a=fmtp:{payload_type} 0-15"
                for payload_type, name in formats.items()
                if name == TELEPHONE_EVENT
            ),
            *(crypto.line for crypto in self._get_local_crypto_attributes()),
            *(["a=rtcp-mux"] if not self.media or self.media.rtcp_mux else []),
            "a=ptime:20",
            f"a={direction}",
        ]

    def _serialize_description(self, streams: list[list[str]]) -> bytes:
        """Serialize the media sections in `streams`, incrementing the version only if the content changed."""
        lines = [
            "s=AI Hub",
            f"c={self._connection_address}",
            "t=0 0",
            *(line for media_lines in streams for line in media_lines),
        ]
        if lines != self._last_lines:
            self._last_lines = lines
            self._version += 1
        return self.get_last_description()
