"""TTS through Amazon Polly."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import quote

import httpx2
import orjson
from cachetools import TTLCache

from hub.net import http_client
from hub.providers.aws.auth import AwsSigner
from hub.providers.aws.client import AwsClient
from hub.providers.aws.errors import UNSUPPORTED_ENGINE, PollyApiError
from hub.providers.base import ModelCatalog
from hub.providers.client import TraceCallback
from hub.providers.common.http_request import send_request
from hub.providers.common.tts import find_voices, iter_raw_audio
from hub.providers.error_mapping import ErrorTranslator, get_text_field
from hub.providers.tts import BaseTts, TtsCapabilities
from hub.schema.model_configs import TtsConfig
from hub.text.languages import get_base_language

MAX_TEXT_CHARS = 3000
MAX_VOICE_PAGES = 20
ENGINES = ("neural", "standard", "generative", "long-form")
# All of these support the neural engine. Polly has no Ukrainian voice.
VOICES = {
    "en": ("Joanna", "Matthew", "Danielle", "Ruth", "Stephen"),
    "en-AU": ("Olivia",),
    "en-GB": ("Amy", "Brian", "Emma", "Arthur"),
    "en-IN": ("Kajal",),
    "ar": ("Hala", "Zayd"),
    "cs": ("Jitka",),
    "de": ("Vicki", "Daniel"),
    "es": ("Lucia", "Sergio"),
    "es-MX": ("Mia", "Andres"),
    "es-US": ("Lupe", "Pedro"),
    "fr": ("Lea", "Remi"),
    "fr-CA": ("Gabrielle", "Liam"),
    "hi": ("Kajal",),
    "it": ("Bianca", "Adriano"),
    "ja": ("Kazuha", "Takumi", "Tomoko"),
    "ko": ("Seoyeon",),
    "nl": ("Laura",),
    "pl": ("Ola",),
    "pt": ("Camila", "Thiago", "Vitoria"),
    "pt-PT": ("Ines",),
    "sv": ("Elin",),
    "tr": ("Burcu",),
    "zh": ("Zhiyu",),
    "zh-HK": ("Hiujin",),
}
_BILINGUAL_HINDI_VOICES = ("Aditi", "Kajal")  # Without a LanguageCode, these speak Indian English.

# By URL and voice, so that only the first sentence has the latency of trying engines.
_working_engines: TTLCache[tuple[str, str], str] = TTLCache(1000, 24 * 3600)
_lock = threading.Lock()


class PollyClient:
    def __init__(
        self,
        url: str,
        signer: AwsSigner,
        error_translator: ErrorTranslator,
        trace: TraceCallback,
        timeout_seconds: float,
    ) -> None:
        self._url = url
        self._signer = signer
        self._error_translator = error_translator
        self._trace = trace
        self._timeout_seconds = timeout_seconds

    def synthesize(self, config: TtsConfig, voice: str, text: str) -> Iterator[bytes]:
        """Yield mu-law audio for `text`.

        `config.model` names the engine. If it is empty, use the first of `ENGINES` that the voice and
        region support.
        """
        fields = {"VoiceId": voice} | config.extra_options
        if voice in _BILINGUAL_HINDI_VOICES and get_base_language(config.language) == "hi":
            fields.setdefault("LanguageCode", "hi-IN")
        fields |= {"Text": text, "OutputFormat": "mulaw", "SampleRate": "8000"}
        if configured_engine := fields.get("Engine") or config.model:
            yield from self._request_speech(fields | {"Engine": configured_engine})
            return
        with _lock:
            cached_engine = _working_engines.get((self._url, voice))
        engines = sorted(ENGINES, key=lambda engine: engine != cached_engine)
        for engine in engines:
            try:
                yield from self._request_speech(fields | {"Engine": engine})
            except PollyApiError as error:
                if error.get_mapping() is not UNSUPPORTED_ENGINE or engine == engines[-1]:
                    raise
            else:
                with _lock:
                    _working_engines[self._url, voice] = engine
                return

    def list_voices(self) -> ModelCatalog:
        voices: dict[str, str] = {}
        query = ""
        for _ in range(MAX_VOICE_PAGES):
            with self._send_request("GET", f"/v1/voices{query}") as response:
                page = orjson.loads(response.read())
            voices |= {
                get_text_field(voice, "Id"): _format_voice_label(voice)
                for voice in page["Voices"]
                if voice.get("Status", "active") == "active"
            }
            next_token = get_text_field(page, "NextToken")
            if not next_token:
                break
            query = f"?NextToken={quote(next_token, safe='')}"
        return ModelCatalog(voices=voices)

    def _request_speech(self, fields: dict[str, Any]) -> Iterator[bytes]:
        self._trace("sent", self._error_translator.redact({"type": "SynthesizeSpeech", **fields}))
        with self._send_request("POST", "/v1/speech", orjson.dumps(fields)) as response:
            yield from iter_raw_audio(response)

    def _send_request(
        self, method: str, target: str, body: bytes = b""
    ) -> AbstractContextManager[httpx2.Response]:
        url = self._url + target
        headers = {"content-type": "application/json"} if body else {}
        return send_request(
            http_client.get_guarded_client(),
            method,
            url,
            error_class=PollyApiError,
            timeout_seconds=self._timeout_seconds,
            headers=self._signer.sign_headers("polly", method, url, headers, body),
            content=body,
        )


def _format_voice_label(voice: dict[str, Any]) -> str:
    traits = [get_text_field(voice, "LanguageName"), get_text_field(voice, "Gender").lower()]
    traits += voice.get("SupportedEngines") or ()
    return f"{get_text_field(voice, 'Name')} ({', '.join(filter(None, traits))})"


class AwsTts(BaseTts):
    capabilities = TtsCapabilities(max_text_chars=MAX_TEXT_CHARS)
    models = ENGINES
    voices = tuple(dict.fromkeys(voice for voices in VOICES.values() for voice in voices))

    client: AwsClient

    @classmethod
    def list_voices(cls, language: str) -> tuple[str, ...]:
        return find_voices(VOICES, language)

    def _request_speech(self, config: TtsConfig, text: str) -> Iterator[bytes]:
        return create_polly_client(self.client).synthesize(config, self._require_voice(config), text)


def create_polly_client(client: AwsClient) -> PollyClient:
    region = client.resolve_region()
    signer = AwsSigner(client.secrets, region)
    return PollyClient(
        client.get_polly_url(region), signer, client.error_translator, client.trace, client.timeout_seconds
    )
