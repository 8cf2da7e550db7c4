"""The built-in TTS, Piper."""

from hub.providers.builtin.models import LANGUAGES, TTS_MODEL
from hub.providers.openai.tts import OpenAICompatibleTts
from hub.text.languages import get_base_language


class BuiltinTts(OpenAICompatibleTts):
    models = (TTS_MODEL,)
    voices = ("ljspeech", "john")
    speech_format = "ulaw"

    @classmethod
    def list_voices(cls, language: str) -> tuple[str, ...]:
        return cls.voices if not language or get_base_language(language) in LANGUAGES else ()
