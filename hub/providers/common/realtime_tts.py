"""Using a realtime model as TTS for fixed text."""

from collections.abc import Iterable, Iterator

from hub.providers.common.tts_verification import is_verbatim
from hub.providers.errors import TtsMismatchError
from hub.providers.events import AudioDelta, RealtimeEvent, ReplyDone, TextDelta


def iter_verified_audio(
    vendor_label: str, events: Iterable[RealtimeEvent], text: str, language: str = ""
) -> Iterator[bytes]:
    """Yield the audio of one reply, then raise `TtsMismatchError` if its transcript differs from `text`."""
    transcript = ""
    for event in events:
        if isinstance(event, AudioDelta):
            yield event.ulaw
        elif isinstance(event, TextDelta):
            transcript += event.text
        elif isinstance(event, ReplyDone):
            break
    # The model's output is not deterministic, so a retry may match.
    if transcript and not is_verbatim(text, transcript, language):
        raise TtsMismatchError(f'{vendor_label} was given "{text}" and said "{transcript}"', retryable=True)
