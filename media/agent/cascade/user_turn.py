"""The caller's speech since the agent's last reply."""

from collections.abc import Callable

from hub.audio.g711 import SAMPLE_RATE
from hub.cdr.events import UtteranceEvent
from media.speech.vad_segmenter import SpeechSegment

# STT is more accurate with context, so adjacent segments are merged and transcribed again, up to this size.
MAX_MERGED_BYTES = 8 * SAMPLE_RATE


class UserTurn:
    def __init__(self) -> None:
        self.text = ""
        self.ended_at = 0.0  # The end of the last segment that changed the text.
        self._segments: list[SpeechSegment] = []
        self._transcripts: dict[bytes, str] = {}  # By the segment's audio.

    def add_segment(self, segment: SpeechSegment, text: str | None = None, *, streamed: bool = False) -> None:
        """Append `segment`, with its transcript `text` if that is known. A `streamed` one is never merged."""
        if text is not None:
            self._transcripts[segment.ulaw] = text
        if (
            self._segments
            and not streamed
            and len(self._segments[-1].ulaw) + len(segment.ulaw) <= MAX_MERGED_BYTES
        ):
            previous = self._segments.pop()
            segment = SpeechSegment(previous.ulaw + segment.ulaw, previous.started_at, segment.ended_at)
        self._segments.append(segment)

    def transcribe(self, transcribe_audio: Callable[[bytes], str]) -> str:
        """Return the turn's text, calling `transcribe_audio` for each segment that has no transcript yet."""
        for ulaw in [segment.ulaw for segment in self._segments]:
            if ulaw not in self._transcripts:
                self._transcripts[ulaw] = transcribe_audio(ulaw)
        text = " ".join(filter(None, (self._transcripts.get(segment.ulaw) for segment in self._segments)))
        if text and text != self.text:  # Added noise can yield an empty transcript, which must not erase it.
            self.text = text
            self.ended_at = self._segments[-1].ended_at
        return self.text

    def to_utterance_event(self) -> UtteranceEvent:
        return UtteranceEvent(
            speaker="caller", text=self.text, at=self._segments[0].started_at, until=self.ended_at
        )
