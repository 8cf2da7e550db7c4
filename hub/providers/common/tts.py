"""Helpers for speech synthesis: text splitting, response validation and voice look-up."""

from collections.abc import Callable, Generator, Iterable, Mapping

import httpx2

from hub.audio.g711 import SAMPLE_RATE
from hub.core.errors import ProviderError
from hub.providers.client import ApiClient
from hub.providers.common.locales import resolve_locale
from hub.text.languages import get_base_language
from hub.text.sentence_tokenizer import split_sentences

# Played as raw samples, a body of one of these types would be loud noise on the call.
_NON_RAW_CONTENT_TYPES = ("json", "text/", "mpeg", "mp3", "ogg", "opus", "flac", "aac")


def synthesize_in_chunks(
    client: ApiClient, request_speech: Callable[[str], Iterable[bytes]], text: str, max_chars: int
) -> Generator[bytes]:
    """Yield the audio of `request_speech`, called once per sentence if `text` exceeds `max_chars`.

    Translate its errors, and raise a retryable `ProviderError` if there is no audio at all.
    """
    audio_bytes = 0
    with client.error_translator.translate_errors():
        chunks = [text] if len(text) <= max_chars else split_sentences(text, max_chars)
        for chunk in chunks:
            for ulaw in filter(None, request_speech(chunk)):
                audio_bytes += len(ulaw)
                yield ulaw
    if not audio_bytes:
        raise ProviderError(f"{client.label} sent no speech. Check the model and the voice.", retryable=True)
    client.trace("received", {"type": "speech.result", "seconds": audio_bytes / SAMPLE_RATE})


def iter_raw_audio(response: httpx2.Response) -> Iterable[bytes]:
    """Return the body's chunks. Raise `ValueError` if the content type is text or compressed audio."""
    content_type = response.headers.get("content-type", "")
    if any(marker in content_type for marker in _NON_RAW_CONTENT_TYPES):
        raise ValueError(f"it is {content_type}, not raw audio")
    return response.iter_bytes()


def find_voices(voices_by_language: Mapping[str, tuple[str, ...]], language: str) -> tuple[str, ...]:
    """Return the voices for the locale of `language`, or else for its base language."""
    locale = resolve_locale(language)
    return voices_by_language.get(locale) or voices_by_language.get(get_base_language(locale), ())
