"""Azure's TTS: its SSML requests, and the voices suggested until the account's list is fetched."""

import re
from collections.abc import Generator, Iterator, Mapping
from urllib.parse import urlencode
from xml.sax.saxutils import escape, quoteattr

from hub.core.errors import ProviderError
from hub.providers.azure_speech.client import AzureSpeechClient
from hub.providers.client import JsonDict
from hub.providers.common.locales import resolve_locale
from hub.providers.common.tts import iter_raw_audio
from hub.providers.error_mapping import get_text_field
from hub.providers.tts import BaseTts, TtsCapabilities
from hub.schema.model_configs import TtsConfig
from hub.text.languages import get_base_language

PROSODY_ATTRIBUTES = ("rate", "pitch", "volume")

_INVALID_XML_CHARS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TTS_HEADERS = {
    "Content-Type": "application/ssml+xml",
    "X-Microsoft-OutputFormat": "raw-8khz-8bit-mono-mulaw",
}
_VOICE_NAMES = {
    "en-US": ("Ava", "Andrew"),
    "en-GB": ("Libby", "Ryan"),
    "en-AU": ("Natasha",),
    "en-IN": ("Neerja",),
    "ar-SA": ("Hamed", "Zariyah"),
    "ar-AE": ("Fatima",),
    "ar-EG": ("Salma",),
    "cs-CZ": ("Antonin", "Vlasta"),
    "de-DE": ("Katja", "Conrad"),
    "es-ES": ("Alvaro", "Elvira"),
    "es-MX": ("Dalia",),
    "fr-FR": ("Denise", "Henri"),
    "fr-CA": ("Sylvie",),
    "hi-IN": ("Madhur", "Swara"),
    "it-IT": ("Isabella", "Diego"),
    "ja-JP": ("Nanami", "Keita"),
    "ko-KR": ("SunHi",),
    "nl-NL": ("Colette", "Maarten"),
    "pl-PL": ("Agnieszka", "Marek"),
    "pt-BR": ("Francisca", "Antonio"),
    "pt-PT": ("Duarte",),
    "sv-SE": ("Sofie", "Mattias"),
    "tr-TR": ("Ahmet", "Emel"),
    "uk-UA": ("Ostap", "Polina"),
    "zh-CN": ("Xiaoxiao", "Yunxi"),
    "zh-TW": ("HsiaoChen",),
}
VOICES = tuple(f"{locale}-{name}Neural" for locale, names in _VOICE_NAMES.items() for name in names)


class AzureTts(BaseTts):
    capabilities = TtsCapabilities(max_text_chars=2000)  # Well within Azure's limit of ten minutes of speech.
    voices = VOICES

    client: AzureSpeechClient

    @classmethod
    def list_voices(cls, language: str) -> tuple[str, ...]:
        """Return the voices of the base language of `language`, with those of its locale first."""
        locale = resolve_locale(language)
        voices = (voice for voice in VOICES if get_base_language(voice) == get_base_language(locale))
        return tuple(sorted(voices, key=lambda voice: not voice.startswith(locale)))

    def synthesize(self, config: TtsConfig, text: str) -> Generator[bytes]:
        if config.extra_options.keys() - set(PROSODY_ATTRIBUTES):
            raise ProviderError(
                f"{self.client.label} takes only these options: {', '.join(PROSODY_ATTRIBUTES)}."
            )
        yield from super().synthesize(config, text)

    def _request_speech(self, config: TtsConfig, text: str) -> Iterator[bytes]:
        client = self.client
        voice = self._require_voice(config)
        if config.model:
            query_string = urlencode({"deploymentId": config.model})
            url = f"{client.get_base_url('voice')}/cognitiveservices/v1?{query_string}"
        else:
            url = f"{client.get_base_url('tts')}/cognitiveservices/v1"
        client.trace_redacted("sent", {"type": "speech.request", "voice": voice, "text": text})
        body = build_ssml(text, voice, resolve_locale(config.language), config.extra_options)
        headers = client.auth_headers | _TTS_HEADERS
        with client.send_request("POST", url, headers=headers, content=body) as response:
            yield from iter_raw_audio(response)


def build_ssml(text: str, voice: str, locale: str, prosody: Mapping[str, object]) -> bytes:
    """Build an SSML document. Every argument is escaped, so none can inject markup."""
    content = escape(text)
    attributes = "".join(
        f" {name}={quoteattr(str(prosody[name]))}" for name in PROSODY_ATTRIBUTES if name in prosody
    )
    if attributes:
        content = f"<prosody{attributes}>{content}</prosody>"
    root = f'<speak version="1.0" xmlns="http://www.w3.org/2001/10/synthesis" xml:lang={quoteattr(locale)}>'
    ssml = f"{root}<voice name={quoteattr(voice)}>{content}</voice></speak>"
    return _INVALID_XML_CHARS.sub(" ", ssml).encode()


def format_voice_label(voice: JsonDict) -> str:
    """Format an entry of Azure's voice list, as in `Ava: English (United States), female`."""
    details = [get_text_field(voice, "LocaleName"), get_text_field(voice, "Gender").lower()]
    description = ", ".join(filter(None, details))
    name = get_text_field(voice, "DisplayName") or get_text_field(voice, "ShortName")
    return f"{name}: {description}" if description else name
