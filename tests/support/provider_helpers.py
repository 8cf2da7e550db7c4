"""Helpers for the contract suites and the tests of individual vendors."""

import traceback
from pathlib import Path

import pytest

import hub.audio
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers import health_checks
from hub.providers.events import TextDelta, ToolDefinition
from tests.doubles.openai import OpenAIServer
from tests.doubles.stt_base import encode_words

LOOK_UP_TOOL = ToolDefinition(
    "look_up", "Finds things.", {"type": "object", "properties": {"query": {"type": "string"}}}
)
_VOICEMAIL_GREETING = (Path(hub.audio.__file__).parent / "voicemail-en.ulaw").read_bytes()
# A real vendor recognizes the voicemail greeting in this audio, and a double the tone-encoded word.
REAL_AND_TONE_SPEECH = _VOICEMAIL_GREETING + encode_words("twenty")

also_real = pytest.mark.also_real


def only_where(predicate):
    return pytest.mark.only(where=predicate)


def uses_openai_protocol(case):
    return case.double is OpenAIServer


def matches_sample_speech(text):
    return "message" in text.lower() or "twenty" in text.lower()


def stream_audio(provider, config, audio, chunk_bytes=800):
    return health_checks.run_stt_stream(provider, config, audio, chunk_bytes=chunk_bytes)


def get_final_transcripts(events):
    return [event for event in events if isinstance(event, FinalTranscript)]


def get_final_texts(events):
    return [transcript.text for transcript in get_final_transcripts(events) if transcript.text]


def join_text_deltas(events):
    return "".join(event.text for event in events if isinstance(event, TextDelta))


def call_lazily(method, *arguments):
    """Yield the result of `method`, so that a single call can be tested like an event stream."""
    yield method(*arguments)


def find_leaked_secrets(provider, text):
    """Return the names of the provider's secrets in `text`, except unmasked fields such as a region."""
    public_names = [field.name for field in provider.info.credential_fields if not field.masked]
    return [
        name
        for name, secret in provider.client.secrets.items()
        if secret in text and name not in public_names
    ]


def expect_provider_error(provider, events):
    with pytest.raises(ProviderError) as caught:
        list(events)
    formatted_traceback = "".join(traceback.format_exception(caught.value))
    assert find_leaked_secrets(provider, formatted_traceback) == []
    assert str(caught.value).startswith(provider.info.label)
    return caught.value
