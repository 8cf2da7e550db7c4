"""Media handlers, which produce and consume the audio of one participant of a call."""

from gevent.queue import Queue

from hub.audio.g711 import FRAME_BYTES, SILENCE
from media.legs.base import TransferRequest

MAX_QUEUED_DIGITS = 32


class AudioPlayer:
    def __init__(self, audio: bytes = b"", *, loop: bool = False) -> None:
        self.position = 0
        self._audio = audio
        self._loop = loop

    @property
    def is_playing(self) -> bool:
        return self.position < len(self._audio)

    def get_next_frame(self) -> bytes:
        frame = self._audio[self.position : self.position + FRAME_BYTES]
        self.position += FRAME_BYTES
        if self._loop and not self.is_playing:
            self.position = 0
        return frame + SILENCE[len(frame) :]


class MediaHandler:
    """The base handler, which plays audio and collects DTMF. Agents, bridges and voicemail extend it."""

    def __init__(self) -> None:
        self.player = AudioPlayer()
        self.dtmf_digits: Queue[str] = Queue()

    def play_audio(self, audio: bytes, *, loop: bool = False) -> None:
        self.player = AudioPlayer(audio, loop=loop)

    @property
    def is_waiting_for_caller(self) -> bool:
        return False

    def receive_frame(self, frame: bytes) -> None:
        pass

    def get_next_frame(self) -> bytes:
        return self.player.get_next_frame()

    def receive_dtmf(self, digit: str) -> None:
        if self.dtmf_digits.qsize() < MAX_QUEUED_DIGITS:
            self.dtmf_digits.put(digit)

    def receive_text(self, text: str) -> None:
        pass

    def set_hold(self, is_on_hold: bool) -> None:
        pass

    def handle_refer(self, transfer_request: TransferRequest) -> None:
        transfer_request.report_status(603)

    def handle_caller_change(self) -> None:
        pass

    def close(self) -> None:
        pass


class Participant:
    """One party of a call. It forwards the events of its leg to its current `media_handler`."""

    def __init__(self) -> None:
        self.media_handler = MediaHandler()
        self.is_on_hold = False

    def receive_dtmf(self, digit: str) -> None:
        self.media_handler.receive_dtmf(digit)

    def set_hold(self, is_on_hold: bool) -> None:
        self.is_on_hold = is_on_hold
        self.media_handler.set_hold(is_on_hold)

    def handle_refer(self, transfer_request: TransferRequest) -> None:
        self.media_handler.handle_refer(transfer_request)
