"""The state needed to resume a Gemini session on a new WebSocket."""

import math
import time

from hub.audio import g711
from hub.providers.client import JsonDict
from hub.providers.error_mapping import get_text_field

GO_AWAY_MARGIN_SECONDS = 2.0  # Subtracted from the `timeLeft` of a `goAway`.
MAX_RESUME_ATTEMPTS = 2  # Consecutive. After that, the agent engine opens a new session.
STABLE_CONNECTION_SECONDS = 30  # A connection that lasts this long resets the attempt count.
MAX_REPLAY_BYTES = 15 * g711.SAMPLE_RATE
SILENCE_TIMEOUT_BYTES = 4 * g711.SAMPLE_RATE  # After this much silence, no reply is expected.


class ResumptionState:
    """Tracks the resumption handle, the `goAway` deadline and the reconnection attempts."""

    def __init__(self) -> None:
        self.handle = ""
        self.is_handle_current = True  # It covers every turn. True at the start, when there are none.
        self.messages_since_handle: list[JsonDict] = []  # Sent messages that the handle does not cover.
        self.is_reconnect_requested = False
        self._deadline = math.inf
        self._attempt_count = 0
        self._last_attempt_at = 0.0

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() >= self._deadline

    def update_from_message(self, message: JsonDict) -> None:
        update = message.get("sessionResumptionUpdate") or {}
        if update.get("resumable") and (handle := get_text_field(update, "newHandle")):
            self.handle = handle
            self.is_handle_current = True
            self.messages_since_handle = []
        go_away = message.get("goAway")
        if go_away is not None:
            seconds_left = float(get_text_field(go_away, "timeLeft").removesuffix("s") or 0)
            self.is_reconnect_requested = True
            self._deadline = time.monotonic() + seconds_left - GO_AWAY_MARGIN_SECONDS

    def record_turn(self) -> None:
        self.is_handle_current = False
        self._attempt_count = 0

    def try_start_attempt(self) -> bool:
        """Count a reconnection attempt, and return whether it is within `MAX_RESUME_ATTEMPTS`."""
        now = time.monotonic()
        if now - self._last_attempt_at > STABLE_CONNECTION_SECONDS:
            self._attempt_count = 0
        self._attempt_count += 1
        self._last_attempt_at = now
        return self._attempt_count <= MAX_RESUME_ATTEMPTS

    def reset_attempts(self) -> None:
        """Reset the attempt count before a deliberate reconnection, which is not a failure."""
        self._attempt_count = 0

    def start_connection(self) -> None:
        self.is_reconnect_requested = False
        self._deadline = math.inf


class AudioReplayBuffer:
    """The caller's recent audio that has had no reply, to replay on a new connection."""

    def __init__(self) -> None:
        self.unanswered_audio = bytearray()
        self.silence_bytes = 0  # The length of the current run of silence.

    @property
    def is_silence_timed_out(self) -> bool:
        return self.silence_bytes >= SILENCE_TIMEOUT_BYTES

    def append(self, ulaw: bytes) -> None:
        self.silence_bytes = self.silence_bytes + len(ulaw) if g711.is_quiet(ulaw) else 0
        if self.is_silence_timed_out:
            self.unanswered_audio.clear()
        elif self.unanswered_audio or not self.silence_bytes:
            self.unanswered_audio += ulaw
            del self.unanswered_audio[:-MAX_REPLAY_BYTES]
