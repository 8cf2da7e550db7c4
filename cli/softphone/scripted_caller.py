"""A scripted caller with energy-based endpointing."""

from collections import deque
from collections.abc import Iterable

from hub.audio import g711
from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS, SILENCE

SPEECH_LEVEL_THRESHOLD = 100  # RMS, of a full scale of 32,767.
REPLY_TIMEOUT_SECONDS = 15  # For the agent to start speaking.
END_OF_TURN_SILENCE_SECONDS = 1.5
FINAL_SILENCE_SECONDS = 2.5  # Longer, so that the hang-up does not cut off the result of a tool call.


class ScriptedCaller:
    """Plays each mu-law utterance once the agent has finished speaking, and then sets `finished`."""

    def __init__(self, utterances: Iterable[bytes], *, agent_speaks_first: bool) -> None:
        self.utterances = deque(utterances)
        self.finished = False
        self._pending_audio = memoryview(b"")
        self._awaiting_reply = agent_speaks_first
        self._silence_seconds = 0.0

    def receive_frame(self, frame: bytes) -> None:
        if _has_speech(frame):
            self._awaiting_reply = False
            self._silence_seconds = 0

    def get_next_frame(self) -> bytes:
        """Return the next 20 ms frame to send, which is silence between utterances."""
        self._silence_seconds += FRAME_SECONDS
        if not self._pending_audio and self._silence_seconds >= self._silence_timeout_seconds:
            if self.utterances:
                self._pending_audio = memoryview(self.utterances.popleft())
            else:
                self.finished = True
        frame = bytes(self._pending_audio[:FRAME_BYTES])
        self._pending_audio = self._pending_audio[FRAME_BYTES:]
        frame += SILENCE[len(frame) :]
        if _has_speech(frame):
            self._awaiting_reply = True
            self._silence_seconds = 0
        return frame

    @property
    def _silence_timeout_seconds(self) -> float:
        if self._awaiting_reply:
            return REPLY_TIMEOUT_SECONDS
        return END_OF_TURN_SILENCE_SECONDS if self.utterances else FINAL_SILENCE_SECONDS


def _has_speech(frame: bytes) -> bool:
    return bool(g711.decode(frame).std() > SPEECH_LEVEL_THRESHOLD)
