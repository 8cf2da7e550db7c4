"""A node's live transcription sessions: which calls get one, and their state for the Live Calls page."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import gevent
from gevent.pool import Group
from redis import RedisError

from hub.cdr.events import CallSide
from hub.config.live_transcription import LiveTranscription
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from hub.core import logging_config
from hub.core.errors import ProviderError
from hub.transcription import live_call_store
from hub.transcription.messages import CallParties
from media.call.call import Call
from media.runtime.lease_manager import LeaseManager
from media.transcription.session import TranscriptionSession, build_transcription_started_event

PUBLISH_INTERVAL_SECONDS = 0.3
BOTH_SIDES: tuple[CallSide, ...] = ("caller", "callee")

type TranscriptionOwner = Extension | CallQueue | RingGroup


def select_transcription(
    config: ConfigSnapshot,
    caller: str,
    callee: str,
    group: CallQueue | RingGroup | None,
    answering: Extension | None,
    calling: Extension | None,
) -> tuple[LiveTranscription | None, CallParties]:
    """Return the transcription configuration that applies to a call, if any, and the call's parties.

    The order of precedence is `group`, the `answering` extension, then the `calling` extension.
    """
    candidates: list[TranscriptionOwner] = [owner for owner in (group, answering, calling) if owner]
    default_owner = candidates[0] if candidates else None
    owner = next((candidate for candidate in candidates if candidate.live_transcription), default_owner)
    channel = group or owner
    parties = CallParties(
        caller_id=caller,
        channel_id=(owner.number or owner.name) if owner else "",
        channel_name=channel.name if channel else "",
        callee_id=answering.number if answering else callee,
        callee_name=answering.name if answering else "",
    )
    is_internal_call = answering and calling
    if not owner or (is_internal_call and not config.transcribe_internal_calls):
        return None, parties
    resource = config.find_resource(LiveTranscription.kind, owner.live_transcription)
    return (resource if isinstance(resource, LiveTranscription) else None), parties


class TranscriptionManager:
    def __init__(self, lease_manager: LeaseManager) -> None:
        self._lease_manager = lease_manager
        self._sessions: dict[Call, TranscriptionSession] = {}
        # Each session's last published JSON. An entry lasts until the session's final transcript.
        self._published_listings: dict[TranscriptionSession, str] = {}
        self.finishing_tasks = Group()

    def start_or_update(
        self,
        call: Call,
        configuration: LiveTranscription | None,
        parties: CallParties,
        sides: Sequence[CallSide] = BOTH_SIDES,
    ) -> TranscriptionSession | None:
        """Start transcribing `call` when a person answers, or update its session after a transfer.

        A call has at most one session, which continues across transfers. Return it, or None if there is
        none.
        """
        if session := self._sessions.get(call):
            session.update_parties(parties)
        if not configuration:
            return session
        try:
            with logging_config.log_context(call.log_context):
                if not session:
                    session = self._sessions[call] = TranscriptionSession(call, configuration, parties, sides)
                    self._published_listings[session] = ""
                    call.on_end.callback(self.stop_session, call)
                elif (
                    not session.is_redacted
                    and build_transcription_started_event(call.config, configuration).redacted
                ):
                    session.enable_redaction(configuration)
        except ProviderError as error:
            call.log_note(f"Live transcription: {error}", "live_transcription")
            self.stop_session(call)
            _preserve_redaction(call, [configuration])
            return None
        return session

    def set_hold(self, call: Call, held: bool) -> None:
        if session := self._sessions.get(call):
            session.listing.held = held

    def hand_off_call(self, call: Call) -> None:
        """Stop transcribing `call`, whose two parties have been joined into another call.

        That call may be on another node and use any configuration, so redaction is assumed if any of them
        redacts.
        """
        self.stop_session(call)
        _preserve_redaction(call, call.config.live_transcriptions)

    def stop_session(self, call: Call) -> None:
        if session := self._sessions.pop(call, None):
            with logging_config.log_context(call.log_context):
                self.finishing_tasks.spawn(self._finish_session, session)

    def run(self) -> NoReturn:
        while True:
            gevent.sleep(PUBLISH_INTERVAL_SECONDS)
            self.publish_updates()

    def publish_updates(self) -> None:
        for session, published in self._published_listings.items():
            listing = session.listing.model_dump_json()
            if listing != published:
                self._published_listings[session] = listing
                self._lease_manager.set_lease(
                    live_call_store.build_live_calls_key(session.call.config.tenant),
                    session.call.id,
                    listing,
                )
        _publish_text([session for session in self._published_listings if session.unpublished], ended=False)

    def _finish_session(self, session: TranscriptionSession) -> None:
        session.finish_transcript()
        del self._published_listings[session]
        self._lease_manager.release_lease(
            live_call_store.build_live_calls_key(session.call.config.tenant), session.call.id
        )
        publish_task = gevent.spawn(_publish_text, [session], ended=True)
        session.finish_delivery()
        publish_task.join()


def _preserve_redaction(call: Call, configurations: Sequence[LiveTranscription]) -> None:
    """If any of `configurations` redacts, mark the rest of the recording as not to be transcribed."""
    events = (
        build_transcription_started_event(call.config, configuration) for configuration in configurations
    )
    if event := next((event for event in events if event.redacted), None):
        call.log_event(replace(event, heard=False))


def _publish_text(sessions: list[TranscriptionSession], *, ended: bool) -> None:
    changes = [
        (session.call.config.tenant, session.call.id, session.unpublished, ended) for session in sessions
    ]
    for session in sessions:
        session.unpublished = {}
    with suppress(RedisError):  # Only the Live Calls page is affected; the CDR has the full text.
        live_call_store.write_live_transcripts(changes)
