"""Helpers for the hub's environment variables and data directory."""

from hub import storage
from hub.core.redis_client import get_redis
from hub.core.settings import get_settings
from hub.db import engine


def clear_settings_caches():
    """Clear every cached object that was built from environment variables."""
    for cached_function in (get_settings, storage.get_storage, get_redis, engine.get_engine):
        cached_function.cache_clear()


def is_hub_variable(name):
    """Return whether tests must not inherit `name`. AIHUB_MODELS_DIR is kept, so models download once."""
    return (name.startswith("AIHUB_") and name != "AIHUB_MODELS_DIR") or name in ("DATABASE_URL", "REDIS_URL")


def get_stored_file_path(key):
    """Return the path of `key` in the default local storage."""
    return get_settings().data_dir / "files" / key
