"""IBM Watson's non-streaming STT."""

from hub.core.errors import ProviderError
from hub.providers.common.batch_stt import align_segments, pad_short_audio
from hub.providers.common.locales import resolve_locale
from hub.providers.error_mapping import get_text_field
from hub.providers.ibm.client import IbmClient
from hub.providers.stt import BaseStt, ChunkTranscript, SttCapabilities
from hub.schema.model_configs import BatchSttConfig, ModelConfig, SttConfig
from hub.text.languages import get_base_language

_MODEL_FAMILIES = ("Telephony", "Multimedia")
# The locales with a telephony model. A language's first locale is the fallback for its other regions.
_LOCALES = (
    *("ar-MS", "cs-CZ", "de-DE", "en-US", "en-AU", "en-GB", "en-IN", "es-ES", "es-LA", "fr-FR", "fr-CA"),
    *("hi-IN", "it-IT", "ja-JP", "ko-KR", "nl-NL", "nl-BE", "pt-BR", "sv-SE", "zh-CN"),
)
_DEFAULT_LOCALES = {get_base_language(locale): locale for locale in reversed(_LOCALES)}
LANGUAGES = tuple(sorted(_DEFAULT_LOCALES))


class IbmStt(BaseStt):
    capabilities = SttCapabilities(max_chunk_seconds=60)
    models = _MODEL_FAMILIES

    client: IbmClient

    @classmethod
    def resolve_model(cls, config: ModelConfig) -> str:
        """Expand a model family to the model for the language of `config`, such as `en-US_Telephony`."""
        model = config.model or _MODEL_FAMILIES[0]
        if model not in _MODEL_FAMILIES:
            return model
        locale = resolve_locale(config.language if isinstance(config, SttConfig) else "")
        if locale not in _LOCALES:
            locale = _DEFAULT_LOCALES.get(get_base_language(locale), locale)
        return f"{locale}_{model}"

    @classmethod
    def has_timestamps(cls, config: BatchSttConfig) -> bool:
        return True

    def transcribe(self, config: SttConfig, ulaw: bytes) -> str:
        transcript = self._recognize(config, ulaw, self.client.timeout_seconds)
        return " ".join(segment.text for segment in transcript.segments)

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        return self._recognize(config, ulaw, self.client.batch_timeout_seconds)

    def _recognize(self, config: SttConfig, ulaw: bytes, timeout_seconds: float) -> ChunkTranscript:
        client = self.client
        is_supported_language = not config.language or get_base_language(config.language) in LANGUAGES
        if config.model in ("", *_MODEL_FAMILIES) and not is_supported_language:
            raise ProviderError(
                f"{client.label} knows only: {', '.join(LANGUAGES)}. Choose another provider."
            )
        query = {"model": self.resolve_model(config), **config.extra_options, "timestamps": True}
        client.trace("sent", {"type": "recognize.request", "query": query})
        with client.error_translator.translate_errors():
            response = client.request_with_token(
                "POST", "recognize", timeout_seconds, params=query, content=pad_short_audio(ulaw)
            )
            alternatives = [
                result["alternatives"][0] for result in response["results"] if result["alternatives"]
            ]
            text = " ".join(get_text_field(alternative, "transcript") for alternative in alternatives)
            text = " ".join(text.replace("%HESITATION", "").split())
            words = [word for alternative in alternatives for word in alternative.get("timestamps") or ()]
            segments = align_segments(text, words, ulaw)
        client.trace_redacted("received", {"type": "recognize.result", "text": text})
        return ChunkTranscript(segments)
