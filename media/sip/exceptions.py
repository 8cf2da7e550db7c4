"""Exceptions of the SIP package."""

from sipmessage import Request, Response


class ParserPatchError(Exception):
    """The installed sipmessage lacks a regular expression fragment that `parser_patches` must replace."""


class SipMessageTooLargeError(Exception):
    """A message on a stream exceeds the size limit. Framing is lost, so the connection must be closed."""


class SipParseError(Exception):
    """The data is not a SIP message, or lacks the Via header that a response needs."""


class SipMalformedMessageError(Exception):
    """`message` is invalid, but has a usable Via header, so a request can be answered with 400."""

    def __init__(self, message: Request | Response, reason: str) -> None:
        super().__init__(reason)
        self.message = message


class MetadataParseError(Exception):
    """SIPREC metadata is invalid. The error message is shown to admins."""


class SdpNegotiationError(Exception):
    """An SDP body or session parameter is unacceptable.

    `reason` is shown to admins, and `status` is the SIP status with which to reject the request.
    """

    def __init__(self, reason: str, status: int = 488) -> None:
        super().__init__(reason)
        self.status = status
