"""Events that INVITE sessions emit through `SipUserAgent.events_received`."""

from dataclasses import dataclass

from media.sip.sdp import SdpRemoteMedia
from media.sip.transactions import SipServerTransaction


@dataclass(frozen=True)
class InviteReceived:
    """A new inbound call. The application must reject or answer the session."""


@dataclass(frozen=True)
class MediaNegotiated:
    """An offer/answer exchange completed. Emitted again on a change of address, codec or hold state."""

    media: SdpRemoteMedia


@dataclass(frozen=True)
class MetadataUpdated:
    """A SIPREC session accepted a re-INVITE or UPDATE, which may have changed its metadata."""

    error_message: str  # Empty unless the metadata could not be parsed.


@dataclass(frozen=True)
class DtmfInfoReceived:
    digit: str


@dataclass(frozen=True)
class ReferReceived:
    """The peer requests a transfer to `number`. Answer it with `SipInviteSession.respond_to_refer`."""

    number: str
    replaces: str  # The Replaces value of an attended transfer (RFC 3891); empty for a blind one.
    transaction: SipServerTransaction


@dataclass(frozen=True)
class ReferSucceeded:
    """The transfer that our REFER requested succeeded. The session ends without `SessionTerminated`."""


@dataclass(frozen=True)
class ReferFailed:
    """Our REFER was rejected, failed or timed out."""

    reason: str
    caller_may_be_gone: bool  # The PBX may have moved the caller off this leg without ending the dialog.


@dataclass(frozen=True)
class ProbeFailed:
    """An in-dialog OPTIONS request timed out or was answered with 481."""


@dataclass(frozen=True)
class SessionTerminated:
    """The peer or an error ended the session. Not emitted after the application's own `hang_up`."""

    error_message: str = ""  # Empty if the peer hung up.


type SipEvent = (
    InviteReceived
    | MediaNegotiated
    | MetadataUpdated
    | DtmfInfoReceived
    | ReferReceived
    | ReferSucceeded
    | ReferFailed
    | ProbeFailed
    | SessionTerminated
)
