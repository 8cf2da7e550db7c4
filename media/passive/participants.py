"""The participants of a passive call as tenant resources, and their recording and transcription settings."""

from typing import NamedTuple

from hub.config.live_transcription import LiveTranscription
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from hub.config.telephony.trunks import Did, SipPeer, Trunk
from hub.schema.base import strip_plus_prefix
from hub.transcription.messages import CallParties
from media.call.rejections import CallRejectedError
from media.call.route import CallOrigin, CallRoute, ExternalNumber, Hangup, resolve_number
from media.transcription.manager import select_transcription


def find_extension(config: ConfigSnapshot, number: str) -> Extension | None:
    """Return the extension whose own number, DID or number on its trunk is `number`."""
    if isinstance(target := resolve_number(config, number), Extension):
        return target
    normalized_number = strip_plus_prefix(number)
    for extension in config.extensions:
        if extension.dial and strip_plus_prefix(extension.dial) == normalized_number:
            return extension
    return None


def find_group(config: ConfigSnapshot, number: str) -> CallQueue | RingGroup | None:
    target = resolve_number(config, number)
    return target if isinstance(target, CallQueue | RingGroup) else None


class Participants(NamedTuple):
    config: ConfigSnapshot
    sip_peer: SipPeer  # The trunk, or a placeholder that only names the transport.
    caller: str
    callee: str  # As dialled.
    group: CallQueue | RingGroup | None = None
    answered_by: str = ""  # Empty until a person answers.
    transcription_name: str = ""  # The live transcription config that the PBX requested.

    @property
    def calling_extension(self) -> Extension | None:
        return find_extension(self.config, self.caller)

    @property
    def answering_extension(self) -> Extension | None:
        return find_extension(self.config, self.answered_by)

    @property
    def is_recorded(self) -> bool:
        resources = self.group, self.answering_extension, self.calling_extension
        return any(resource and resource.record for resource in resources)

    @property
    def answering_party(self) -> Extension | ExternalNumber | None:
        """The party that answered. None before the answer, or if only the answering group is known."""
        if extension := self.answering_extension:
            return extension
        is_unidentified_member = self.group and (
            self.answered_by == self.callee or find_group(self.config, self.answered_by)
        )
        if not self.answered_by or is_unidentified_member:
            return None
        return ExternalNumber(self.answered_by, self.sip_peer)

    def select_transcription(self) -> tuple[LiveTranscription | None, CallParties]:
        """Select the config that the PBX requested, else a participant's, else the trunk's default."""
        answering_extension = self.answering_extension
        calling_extension = self.calling_extension
        participant_config, parties = select_transcription(
            self.config, self.caller, self.answered_by, self.group, answering_extension, calling_extension
        )
        if answering_extension and calling_extension and not self.config.transcribe_internal_calls:
            return None, parties
        trunk_default_name = self.sip_peer.live_transcription if isinstance(self.sip_peer, Trunk) else ""
        transcription_config = (
            self._find_transcription(self.transcription_name)
            or participant_config
            or self._find_transcription(trunk_default_name)
        )
        return transcription_config, parties

    def check_capture_enabled(self) -> None:
        """Raise CallRejectedError unless the call is to be recorded or transcribed.

        Before the answer, it is enough that one of the possible answering parties has either enabled.
        """
        if self.transcription_name and not self._find_transcription(self.transcription_name):
            raise CallRejectedError(
                404, f"There is no live transcription named {self.transcription_name}.", self.config.tenant
            )
        possible_numbers = [self.answered_by or self.callee]
        if self.group and not self.answering_party:
            possible_numbers += self.group.members
        for number in possible_numbers:
            participants = self._replace(answered_by=number)
            transcription_config, _ = participants.select_transcription()
            if participants.is_recorded or transcription_config:
                return
        hint = "Choose a live transcription for its extension, queue or ring group"
        hint += ", or for the trunk." if isinstance(self.sip_peer, Trunk) else "."
        if self.calling_extension and self.answering_extension and not self.config.transcribe_internal_calls:
            hint = "Internal calls are switched off under Live Transcription."
        reason = (
            f"The call to {self.callee or 'an unknown number'} is neither transcribed nor recorded. {hint}"
        )
        raise CallRejectedError(403, reason, self.config.tenant)

    def build_route(self) -> CallRoute:
        resource = self.config.number_plan.get(strip_plus_prefix(self.callee))
        is_outbound = self.calling_extension and not (resource or self.group or self.answering_extension)
        trunk = self.sip_peer if isinstance(self.sip_peer, Trunk) else None
        origin = CallOrigin(trunk, self.calling_extension)
        target = ExternalNumber(self.callee, self.sip_peer) if is_outbound else Hangup()
        return CallRoute(self.config, target, origin, resource if isinstance(resource, Did) else None)

    def _find_transcription(self, name: str) -> LiveTranscription | None:
        resource = self.config.find_resource(LiveTranscription.kind, name)
        return resource if isinstance(resource, LiveTranscription) else None
