"""TTS with provider failover, and a process-wide cache of the audio of fixed phrases."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from cachetools import TTLCache

from hub.core.errors import ProviderError
from hub.providers.errors import TtsMismatchError
from hub.schema.model_configs import RealtimeConfig, TtsConfig
from hub.text import sentence_tokenizer
from hub.text.tts_text_filter import filter_tts_text
from media.agent.core.context import AgentContext
from media.agent.core.provider_fallback import ProviderFallback

phrase_cache: TTLCache[Hashable, bytes] = TTLCache(32_000_000, ttl=24 * 3600, getsizeof=len)
_prefetching_keys: set[Hashable] = set()


class SpeechSynthesizer:
    def __init__(self, context: AgentContext) -> None:
        self._context = context
        primary = context.agent.cascade.tts if context.agent.cascade else context.agent.realtime
        assert primary, f"agent {context.agent.slug} has neither a cascade nor a realtime config"
        self._fallback: ProviderFallback[TtsConfig | RealtimeConfig] = ProviderFallback(
            context, [primary, *primary.backups], "voice"
        )

    def synthesize_sentence(self, sentence: str, *, cache: bool) -> Iterator[bytes]:
        """Yield mu-law chunks for `sentence`. With `cache`, store them unless a provider failed meanwhile."""
        if cached_audio := self._get_cached_audio(sentence):
            yield cached_audio
            return
        config = self._fallback.active_config
        failure_count = self._fallback.failure_count
        chunks = []
        try:
            for ulaw in self._fallback.stream_request(
                lambda provider, config: provider.synthesize(config, sentence)
            ):
                chunks.append(ulaw)
                yield ulaw
        except TtsMismatchError as error:
            self._context.log_provider_failure(str(error), error.provider_name)
        else:
            if cache and self._fallback.failure_count == failure_count:
                phrase_cache[self._build_cache_key(config, sentence)] = b"".join(chunks)

    def synthesize_text(self, text: str) -> bytes:
        """Return the complete audio of `text`, or b"" if TTS fails."""
        try:
            return b"".join(
                ulaw
                for sentence in _split_sentences(text)
                for ulaw in self.synthesize_sentence(sentence, cache=False)
            )
        except ProviderError as error:
            self._context.log_provider_failure(str(error), error.provider_name)
            return b""

    def is_cached(self, text: str) -> bool:
        return all(map(self._get_cached_audio, _split_sentences(text)))

    def prefetch_phrases(self, texts: Iterable[str]) -> None:
        """Synthesize `texts` into the cache. A failure is ignored, and does not trigger failover."""
        with suppress(ProviderError):
            for sentence in chain.from_iterable(map(_split_sentences, texts)):
                config = self._fallback.active_config
                key = self._build_cache_key(config, sentence)
                if key in _prefetching_keys or self._get_cached_audio(sentence):
                    continue
                _prefetching_keys.add(key)
                try:
                    audio = self._context.open_provider(config).synthesize(config, sentence)
                    phrase_cache[key] = b"".join(self._fallback.iter_with_timeout(audio, config))
                finally:
                    _prefetching_keys.remove(key)

    def _get_cached_audio(self, sentence: str) -> bytes | None:
        for config in self._fallback.configs:
            if audio := phrase_cache.get(self._build_cache_key(config, sentence)):
                return audio
        return None

    def _build_cache_key(self, config: TtsConfig | RealtimeConfig, sentence: str) -> Hashable:
        provider = self._context.config.get_provider(config.provider)
        settings = config.model_dump_json(exclude={"backups"})
        return self._context.config.tenant, provider.vendor, provider.url, settings, sentence


def _split_sentences(text: str) -> Iterator[str]:
    return filter(None, map(filter_tts_text, sentence_tokenizer.split_sentences(text)))
