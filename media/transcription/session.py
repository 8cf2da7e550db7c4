"""One call's live transcription: STT for each side, with output to the callback, the CDR and the UI."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import gevent
from gevent.pool import Group

from hub.audio.g711 import SILENCE
from hub.cdr.events import CallSide, TranscriptGapEvent, TranscriptionStartedEvent, TranscriptSegmentEvent
from hub.config.live_transcription import LiveTranscription
from hub.config.snapshot import ConfigSnapshot
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.monitoring.provider_health import ProviderHealthKey
from hub.providers.events import InterimTranscript, SttEvent, TextDelta
from hub.providers.registry import VENDORS
from hub.transcription.live_call_store import LiveCall, LiveUtterance
from hub.transcription.messages import (
    CallParties,
    CompletedPayload,
    DeltaPayload,
    GapPayload,
    InterimPayload,
    render_metadata,
)
from media.call.call import Call
from media.transcription.callback_sender import CallbackSender
from media.transcription.channel_stt import ChannelStt
from media.transcription.segmented_stt import SegmentedStt
from media.transcription.streaming_stt import StreamingStt

MAINTENANCE_INTERVAL_SECONDS = 0.5
MAX_LAG_FRAMES = 15  # A side whose audio lags the call by more is padded with silence.
FINAL_TRANSCRIPT_TIMEOUT_SECONDS = 30
MAX_NOTES = 10
RECEIVER_RECOVERED_NOTE = "The receiver is back."

log = logging.getLogger(__name__)


def build_transcription_started_event(
    config: ConfigSnapshot, configuration: LiveTranscription
) -> TranscriptionStartedEvent:
    stt_config = configuration.build_stt_config(config.language)
    vendor = VENDORS[config.get_provider(stt_config.provider).vendor]
    return TranscriptionStartedEvent(
        configuration=configuration.name,
        provider=stt_config.provider,
        model=vendor.resolve_model(stt_config),
        language=stt_config.language,
        redacted=vendor.stt_class.has_redaction(stt_config),
    )


class TranscriptionChannel:
    """Feeds one side's audio to its `ChannelStt`, and acts as that STT's `TranscriptSink`."""

    stt: ChannelStt
    provider_health: ProviderHealthKey

    def __init__(self, session: TranscriptionSession, side: CallSide) -> None:
        self._session = session
        self._call = session.call
        self._side = side
        self._frame_count = self._call.timeline.frame_count
        self._sentence_count = 0
        # The state of the current sentence.
        self._interim_text = ""
        self._sentence_started_at = 0.0
        self._delta_text = ""
        self._sends_deltas = True

    def receive_frame(self, frame: bytes) -> None:
        self._frame_count += 1
        self.stt.receive_frame(frame)

    def run_maintenance(self, max_lag_frames: int = MAX_LAG_FRAMES) -> None:
        """Pad missing audio with silence to keep the provider's stream open and its timestamps aligned."""
        lag_frames = self._call.timeline.frame_count - self._frame_count
        if lag_frames > max_lag_frames:
            for _ in range(lag_frames):
                self.receive_frame(SILENCE)
        self.stt.run_maintenance()

    def receive_stt_event(self, event: SttEvent) -> None:
        session = self._session
        item_id = f"{self._side}_{self._sentence_count + 1}"
        match event:
            case FinalTranscript():
                if event.text:
                    self.provider_health.record_success()
                self._complete_sentence(item_id, event)
            case _ if session.is_redacted or not event.text:
                pass
            case TextDelta(text) if self._sends_deltas:
                session.callback_sender.send(DeltaPayload(item_id=item_id, speaker=self._side, delta=text))
                self._delta_text += text
                self._publish_interim(item_id, self._delta_text)
            case InterimTranscript(text):
                if session.configuration.guesses:
                    session.callback_sender.send(
                        InterimPayload(item_id=item_id, speaker=self._side, guess=text)
                    )
                self._publish_interim(item_id, text)

    def restart_sentence(self) -> None:
        """Suppress further deltas for this sentence if any were sent, since they would be duplicates."""
        self._sends_deltas = not self._delta_text

    def close(self) -> None:
        """Stop the STT, and complete any unfinished sentence with empty text."""
        self.stt.close()
        self.receive_stt_event(FinalTranscript("", self._sentence_started_at, self._call.timeline.now))

    def report_gap(self, start: float, end: float) -> None:
        start = round(start, 2)
        end = round(end, 2)
        self._session.callback_sender.send(GapPayload(cause="provider", start=start, end=end))
        self._call.event_log.write(TranscriptGapEvent(at=start, until=end))

    def report_status(self, error_message: str) -> None:
        if error_message:
            self.provider_health.record_failure(ProviderError(error_message))
        else:
            self.provider_health.record_success()
        self._session.report_status(self._side, error_message)

    def _complete_sentence(self, item_id: str, sentence: FinalTranscript) -> None:
        text = sentence.text.strip()
        start = round(sentence.start, 2)
        end = round(sentence.end, 2)
        side = self._side
        sentiment = sentence.sentiment
        if text or self._interim_text:
            self._session.callback_sender.send(
                CompletedPayload(
                    item_id=item_id, speaker=side, transcript=text, start=start, end=end, sentiment=sentiment
                )
            )
            self._session.unpublished[item_id] = LiveUtterance(
                item_id=item_id, speaker=side, text=text, start=start, finished=True
            )
            self._sentence_count += 1
        if text:
            self._call.event_log.write(
                TranscriptSegmentEvent(at=start, until=end, speaker=side, text=text, sentiment=sentiment)
            )
        self._interim_text = ""
        self._delta_text = ""
        self._sends_deltas = True

    def _publish_interim(self, item_id: str, text: str) -> None:
        if not self._interim_text:
            self._sentence_started_at = self._call.timeline.now
        self._interim_text = text
        self._session.unpublished[item_id] = LiveUtterance(
            item_id=item_id, speaker=self._side, text=text, start=self._sentence_started_at, finished=False
        )


class TranscriptionSession:
    def __init__(
        self, call: Call, configuration: LiveTranscription, parties: CallParties, sides: Sequence[CallSide]
    ) -> None:
        """Start transcribing `sides`. Raise ProviderError, with nothing started, if STT is unavailable."""
        self.call = call
        self.configuration = configuration
        self.channels = {side: TranscriptionChannel(self, side) for side in sides}
        self._start_stt(configuration)
        self._retiring_tasks = Group()  # Drain the STTs that `enable_redaction` replaced.
        self.unpublished: dict[str, LiveUtterance] = {}  # Changes not yet sent to the Live Calls page.
        self.listing = LiveCall(
            id=call.id, started_at=datetime.now(UTC), configuration=configuration.name, parties=parties
        )
        self.callback_sender = CallbackSender(
            call.config.tenant, configuration, call.id, self._report_receiver_status
        )
        self._error_messages: dict[str, str] = {}
        self._logged_notes: set[str] = set()
        self._timer = call.timeline.call_later(MAINTENANCE_INTERVAL_SECONDS, self._run_maintenance)
        self.update_parties(parties)
        call.writer.add_reference()

    def update_parties(self, parties: CallParties) -> None:
        """Apply the call's new `parties` after a transfer, and clear the hold state."""
        self.listing.parties = parties
        self.listing.held = False
        self.callback_sender.metadata = render_metadata(self.configuration.metadata, parties)
        for channel in self.channels.values():
            channel.run_maintenance(max_lag_frames=0)

    def enable_redaction(self, configuration: LiveTranscription) -> None:
        """Use the redacting provider of `configuration`, keeping the callback. Raises ProviderError."""
        stts = [channel.stt for channel in self.channels.values()]
        self._start_stt(configuration)
        self._retiring_tasks.spawn(_retire_stts, stts)

    def report_status(self, source: str, error_message: str) -> None:
        """Set the error of `source`, a side or the receiver. An empty `error_message` clears it."""
        self._error_messages[source] = error_message
        self.listing.problem = " ".join(dict.fromkeys(filter(None, self._error_messages.values())))
        if error_message and self._claim_note(error_message):
            self.call.log_note(f"Live transcription: {error_message}", "live_transcription")

    def finish_transcript(self) -> None:
        """Block until the final transcripts have been written to the CDR."""
        self._timer.cancel()
        try:
            _finish_stts([channel.stt for channel in self.channels.values()])
            self._retiring_tasks.join()
        finally:
            for channel in self.channels.values():
                channel.close()
            self.call.usage_meter.flush()
            self.call.writer.close()

    def finish_delivery(self) -> None:
        if not self.callback_sender.finish():
            log.warning(
                "The receiver of %s never got the last text of call %s.",
                self.call.config.tenant,
                self.call.id,
            )

    def _report_receiver_status(self, error_message: str) -> None:
        self.report_status("receiver", error_message)
        if not error_message and self._claim_note(RECEIVER_RECOVERED_NOTE):
            self.call.log_note(f"Live transcription: {RECEIVER_RECOVERED_NOTE}")

    def _claim_note(self, text: str) -> bool:
        """Return whether to log `text` as a note: each distinct text once, up to `MAX_NOTES`."""
        if text in self._logged_notes or len(self._logged_notes) >= MAX_NOTES:
            return False
        self._logged_notes.add(text)
        return True

    def _start_stt(self, configuration: LiveTranscription) -> None:
        call = self.call
        stt_config = configuration.build_stt_config(call.config.language)
        usage_counter = call.usage_meter.get_counter("live_transcription")
        usage_counter.check_limit()
        provider_health = ProviderHealthKey(
            call.config.tenant, stt_config.provider, stt_config.capability, "live_transcription"
        )
        try:
            provider = call.config.get_provider(stt_config.provider).create_client(
                usage_counter=usage_counter
            )
        except ProviderError as error:
            provider_health.record_failure(error)
            raise
        self.is_redacted = provider.stt_class.has_redaction(stt_config)
        for channel in self.channels.values():
            channel.provider_health = provider_health
            if provider.stt_class.has_endpointing(stt_config):
                channel.stt = StreamingStt(provider, stt_config, channel, call.timeline.now)
            else:
                channel.stt = SegmentedStt(provider, stt_config, channel, call.timeline)
        call.log_event(build_transcription_started_event(call.config, configuration))

    def _run_maintenance(self) -> None:
        self._timer = self.call.timeline.call_later(MAINTENANCE_INTERVAL_SECONDS, self._run_maintenance)
        for channel in self.channels.values():
            channel.run_maintenance()


def _finish_stts(stts: list[ChannelStt]) -> None:
    tasks = [gevent.spawn(stt.finish) for stt in stts]
    try:
        gevent.joinall(tasks, FINAL_TRANSCRIPT_TIMEOUT_SECONDS)
    finally:
        gevent.killall(tasks, block=False)


def _retire_stts(stts: list[ChannelStt]) -> None:
    _finish_stts(stts)
    for stt in stts:
        stt.close()
