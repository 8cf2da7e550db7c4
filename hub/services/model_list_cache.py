"""A Redis cache of the models, voices and languages that a provider's account offers."""

import logging
from contextlib import suppress
from hashlib import sha256

import orjson
from redis import RedisError

from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.core.redis_client import get_redis
from hub.providers.base import AiProvider, ModelCatalog
from hub.providers.registry import VENDORS
from hub.schema.provider_scopes import ProviderCapability

log = logging.getLogger(__name__)

CACHE_TTL_SECONDS = 900
FAILURE_CACHE_TTL_SECONDS = 60
REQUEST_TIMEOUT_SECONDS = 5  # Short, because a web request waits for it.
MAX_LIST_ENTRIES = 2000  # In each list.


def get_cached_catalog(provider: Provider, capability: ProviderCapability) -> ModelCatalog | None:
    """Return the catalog without contacting the vendor, or None on a cache miss."""
    if VENDORS[provider.vendor].list_models is AiProvider.list_models:
        return ModelCatalog()
    with suppress(RedisError):
        if cached := get_redis().get(_build_cache_key(provider, capability)):
            return ModelCatalog(*orjson.loads(str(cached)))
    return None


def fetch_catalog(provider: Provider, capability: ProviderCapability) -> ModelCatalog:
    """Return the cached catalog or fetch it. It is empty if the vendor's request fails."""
    if (cached := get_cached_catalog(provider, capability)) is not None:
        return cached
    try:
        vendor = provider.create_client()
        vendor.client.timeout_seconds = REQUEST_TIMEOUT_SECONDS
        catalog = _truncate_catalog(vendor.list_models(capability))
        ttl_seconds = CACHE_TTL_SECONDS
    except ProviderError as error:
        log.info("Cannot list the models of provider %s: %s", provider.name, error)
        catalog = ModelCatalog()
        ttl_seconds = FAILURE_CACHE_TTL_SECONDS
    with suppress(RedisError):
        get_redis().set(_build_cache_key(provider, capability), orjson.dumps(list(catalog)), ex=ttl_seconds)
    return catalog


def _truncate_catalog(catalog: ModelCatalog) -> ModelCatalog:
    voices = dict(list(catalog.voices.items())[:MAX_LIST_ENTRIES])
    return ModelCatalog(
        list(catalog.models[:MAX_LIST_ENTRIES]), voices, list(catalog.languages[:MAX_LIST_ENTRIES])
    )


def _build_cache_key(provider: Provider, capability: ProviderCapability) -> str:
    """Hash the URL and encrypted credentials into the key, so that accounts never share an entry."""
    return f"offers:{sha256(provider.model_dump_json().encode()).hexdigest()}:{capability}"
