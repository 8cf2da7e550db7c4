"""The voicemail destination: greeting, beep and message recording."""

from hub.audio import g711, tones
from hub.audio.g711 import FRAME_SECONDS
from media.call import playback
from media.call.call import Call
from media.call.media_handler import MediaHandler
from media.call.route import Hangup, VoicemailTarget, build_leg_started_event

SILENCE_TIMEOUT_SECONDS = 10
SILENCE_PEAK_AMPLITUDE = 500


class _VoicemailRecorder(MediaHandler):
    def __init__(self, call: Call) -> None:
        super().__init__()
        self.duration_seconds = 0.0
        self.silence_seconds = 0.0
        self.is_finished = False
        self._writer = call.writer

    def receive_frame(self, frame: bytes) -> None:
        self._writer.voicemail_audio += frame
        self.duration_seconds += FRAME_SECONDS
        if g711.get_peak(frame) < SILENCE_PEAK_AMPLITUDE:
            self.silence_seconds += FRAME_SECONDS
        else:
            self.silence_seconds = 0

    def receive_dtmf(self, digit: str) -> None:
        if digit == "#":
            self.is_finished = True


def record_voicemail(call: Call, voicemail: VoicemailTarget) -> Hangup:
    """Play the greeting, and record until #, the mailbox's length limit or SILENCE_TIMEOUT_SECONDS."""
    mailbox = voicemail.extension.voicemail
    media_handler = MediaHandler()
    call.set_media_handler(media_handler)
    call.log_event(build_leg_started_event(voicemail))
    call.outcome.update("missed", "voicemail")
    call.answer()
    media_handler.play_audio(
        playback.load_sound(call, mailbox.greeting) or tones.load_voicemail_greeting(call.config.language)
    )
    # Any DTMF digit skips the greeting.
    call.timeline.wait_while(lambda: media_handler.player.is_playing and media_handler.dtmf_digits.empty())
    playback.play_to_end(call, tones.generate_beep())
    recorder = _VoicemailRecorder(call)
    call.set_media_handler(recorder)
    while (
        not recorder.is_finished
        and recorder.duration_seconds < mailbox.max_seconds
        and recorder.silence_seconds < SILENCE_TIMEOUT_SECONDS
    ):
        call.timeline.sleep(0.1)
    return Hangup("caller" if recorder.is_finished else "system")
