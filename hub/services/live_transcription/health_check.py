"""A health check that connects to a live transcription's provider and callback receiver."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256

from pydantic import BaseModel
from redis import RedisError

from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.tenant import TenantConfig
from hub.core.errors import ProviderError
from hub.core.redis_client import get_redis
from hub.providers.health_checks import probe_provider
from hub.schema.model_configs import StreamingSttConfig
from hub.transcription import callback_client

CHECK_CALL_ID = "check"
CACHE_TTL_SECONDS = 60  # Vendors charge for each check.
PROBE_TIMEOUT_SECONDS = 10


class LiveTranscriptionHealth(BaseModel):
    """The error messages of the STT provider and the callback receiver. Each is empty on success."""

    provider: str
    receiver: str


def check_live_transcription(
    tenant: TenantConfig, configuration: LiveTranscription, *, bypass_cache: bool = False
) -> LiveTranscriptionHealth:
    """Check `configuration`, in its stored form. The result is cached until it or its provider changes."""
    provider = tenant.get_provider(configuration.provider)
    stt_config = configuration.build_stt_config(tenant.language)
    fingerprint = "".join(model.model_dump_json() for model in (configuration, provider, stt_config))
    key = f"live-status:{tenant.tenant}:{sha256(fingerprint.encode()).hexdigest()}"
    with suppress(RedisError):
        if not bypass_cache and (cached := get_redis().get(key)):
            return LiveTranscriptionHealth.model_validate_json(cached)
    with ThreadPoolExecutor(1) as executor:
        receiver_future = executor.submit(_check_receiver, tenant.tenant, configuration)
        health = LiveTranscriptionHealth(
            provider=_check_provider(provider, stt_config), receiver=receiver_future.result()
        )
    with suppress(RedisError):
        get_redis().set(key, health.model_dump_json(), ex=CACHE_TTL_SECONDS)
    return health


def _check_receiver(tenant: str, configuration: LiveTranscription) -> str:
    try:
        callback_client.connect_callback(tenant, configuration, CHECK_CALL_ID).close()
    except callback_client.CallbackConnectionError as error:
        return str(error)
    return ""


def _check_provider(provider: Provider, stt_config: StreamingSttConfig) -> str:
    try:
        probe_provider(provider.create_client(), stt_config, PROBE_TIMEOUT_SECONDS)
    except ProviderError as error:
        return str(error)
    return ""
