"""Credential checks for vendors whose keys can be restricted to STT or to TTS."""

from collections.abc import Callable

from hub.providers.base import AiProvider
from hub.providers.common.batch_stt import SHORT_SILENCE
from hub.schema.model_configs import SttConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability


def transcribe_silence(provider: AiProvider) -> None:
    """Make the smallest STT request. A key that may transcribe may have no other permission."""
    provider.stt.transcribe(SttConfig(provider=provider.info.key), SHORT_SILENCE)


def check_stt(provider: AiProvider) -> str:
    transcribe_silence(provider)
    return f"{provider.info.label} accepted the key, and listened to a moment of silence."


def check_stt_and_tts(provider: AiProvider, run_stt_check: Callable[[], str] | None = None) -> str:
    """Check STT, TTS or both, by `provider.enabled_scopes`. `run_stt_check` replaces `check_stt`."""
    results = []
    if set(provider.enabled_scopes) != {ProviderCapability.TTS}:
        results.append(run_stt_check() if run_stt_check else check_stt(provider))
    if ProviderCapability.TTS in provider.enabled_scopes:
        config = TtsConfig(provider=provider.info.key)
        list(provider.tts.synthesize(config, "Hello."))
        results.append(f"{provider.info.label} said a word as {provider.resolve_voice(config)}.")
    return " ".join(results)
