"""Google Cloud Text-to-Speech."""

import re
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from typing import Any

from hub.audio.format_detection import parse_wav_header
from hub.audio.g711 import SAMPLE_RATE
from hub.providers.common.locales import resolve_locale
from hub.providers.common.tts import find_voices
from hub.providers.google_speech.client import GoogleSpeechClient, fill_message, finish_call
from hub.providers.google_speech.protobuf_messages import (
    TTS_MULAW_ENCODING,
    Audio,
    SpeechRequest,
    SpeechStreamRequest,
)
from hub.providers.tts import BaseTts, TtsCapabilities
from hub.schema.model_configs import TtsConfig

_VOICE_NAMES = ("Kore", "Charon", "Aoede", "Puck", "Leda", "Orus")
_LOCALES = {
    **{code: resolve_locale(code) for code in "en cs de es fr hi it ja ko nl pl pt sv tr uk".split()},  # noqa: SIM905
    **{locale: locale for locale in ("en-AU", "en-GB", "en-IN", "es-US", "fr-CA")},
    "ar": "ar-XA",
    "zh": "cmn-CN",
}
VOICES = {
    tag: tuple(f"{locale}-Chirp3-HD-{name}" for name in _VOICE_NAMES) for tag, locale in _LOCALES.items()
}
_GENDERS = {1: "male", 2: "female"}


class GoogleTts(BaseTts):
    capabilities = TtsCapabilities(max_text_chars=1250)  # The limit is 5000 bytes, at up to 4 per character.
    voices = tuple(voice for voices in VOICES.values() for voice in voices)

    client: GoogleSpeechClient

    @classmethod
    def list_voices(cls, language: str) -> tuple[str, ...]:
        return find_voices(VOICES, language)

    def _request_speech(self, config: TtsConfig, text: str) -> Iterator[bytes]:
        voice = self._require_voice(config)
        audio_config = config.extra_options | {
            "audio_encoding": TTS_MULAW_ENCODING,
            "sample_rate_hertz": SAMPLE_RATE,
        }
        fields = {"voice": build_voice_selection(config, voice), "audio_config": audio_config}
        is_streaming = supports_streaming_synthesis(config, voice)
        if is_streaming:
            method = "StreamingSynthesize"
            request = SpeechStreamRequest()
            fill_message(request.config, fields)
        else:
            method = "SynthesizeSpeech"
            request = SpeechRequest(input={"text": text})
            fill_message(request, fields)
        self.client.trace_redacted("sent", {"type": method, **fields, "text": text})
        with closing(self.client.start_call(method, request, "texttospeech")) as call:
            if is_streaming:
                call.send_message(SpeechStreamRequest(input={"text": text}).SerializeToString())
            for response in finish_call(call, Audio, self.client.timeout_seconds):
                yield strip_wav_header(response.content)


def build_voice_selection(config: TtsConfig, voice: str) -> dict[str, str]:
    """Select `voice`, with the locale in its name if it has one: Google rejects any other."""
    locale_match = re.match(r"[a-z]{2,3}-[A-Z]{2}(?=-)", voice)
    locale = locale_match[0] if locale_match else resolve_locale(config.language)
    return {"name": voice, "language_code": locale, "model_name": config.model}


def supports_streaming_synthesis(config: TtsConfig, voice: str) -> bool:
    """Return whether to stream. Older voices cannot, and a stream has no option but `speaking_rate`."""
    return bool(config.model or "-Chirp" in voice) and config.extra_options.keys() <= {"speaking_rate"}


def strip_wav_header(audio: bytes) -> bytes:
    """Return the samples of `audio`, without any WAV header, which would play as a click."""
    if audio[:4] != b"RIFF" or audio[8:12] != b"WAVE":
        return audio
    header = parse_wav_header(BytesIO(audio))
    if not (header and header.is_telephone_ulaw and header.channels == 1):
        raise ValueError("its audio is not mu-law at 8 kHz")
    return audio[header.data_offset :][: header.declared_bytes or None]


def parse_voice_labels(response: Any) -> dict[str, str]:
    """Return the labels of a `ListVoices` response by voice name."""
    labels = {}
    for voice in response.voices:
        if "-" in voice.name:  # A voice without a locale in its name works only with a Gemini model.
            gender = _GENDERS.get(voice.ssml_gender)
            labels[voice.name] = f"{voice.name} ({gender})" if gender else voice.name
    return labels
