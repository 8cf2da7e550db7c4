"""Health probes of the database, Redis and storage, with a short timeout."""

import secrets
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from threading import Thread
from typing import Literal

from pydantic import BaseModel
from redis import RedisError
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from hub import storage
from hub.core.logging_config import redact_secrets
from hub.core.redis_client import get_redis
from hub.core.settings import get_settings
from hub.db.engine import get_engine

PROBE_TIMEOUT_SECONDS = 3.0
ServiceName = Literal["database", "redis", "storage"]


class ServiceHealth(BaseModel):
    name: ServiceName
    works: bool
    detail: str  # A description if it works, or else the error.
    milliseconds: int

    @property
    def label(self) -> str:
        return self.name.capitalize()


def get_outage_hint(name: str) -> str:
    """Return the effect of an outage of the service `name`, and what the operator should check."""
    settings = get_settings()
    if name == "redis":
        target = "the server and REDIS_URL." if settings.external_redis_url else "run/redis.log."
        return f"Calls go on with the last settings, and jobs wait. Check {target}"
    if name == "database":
        is_external = settings.external_database_url
        target = "the server and DATABASE_URL." if is_external else "the data folder's disk and permissions."
    else:
        is_external = settings.storage_url
        target = "the bucket and AIHUB_STORAGE_URL." if is_external else "the disk and its permissions."
    return f"Calls go on, and wait in the spool. Check {target}"


def probe_services(*names: ServiceName, timeout_seconds: float = 0) -> list[ServiceHealth]:
    """Probe the services in `names`, or all of them, concurrently."""
    timeout_seconds = timeout_seconds or PROBE_TIMEOUT_SECONDS
    deadline = time.monotonic() + timeout_seconds
    futures = {name: _start_probe(name) for name in names or _PROBES}
    results = []
    for name, future in futures.items():
        try:
            results.append(future.result(max(deadline - time.monotonic(), 0)))
        except TimeoutError:
            detail = f"It gave no answer in {timeout_seconds:g} s."
            results.append(
                ServiceHealth(
                    name=name, works=False, detail=detail, milliseconds=round(timeout_seconds * 1000)
                )
            )
    return results


def format_error_cause(error: Exception) -> str:
    """Return the first line of the underlying error as a sentence, with secrets redacted."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    return redact_secrets(str(cause).strip().partition("\n")[0].rstrip(".") or type(cause).__name__) + "."


def _start_probe(name: ServiceName) -> Future[ServiceHealth]:
    """Run a probe in a daemon thread. A stalled thread of a pool would block the process's exit."""
    future: Future[ServiceHealth] = Future()

    def run() -> None:
        started_at = time.monotonic()
        works = True
        try:
            detail = _PROBES[name]()
        except (OSError, RedisError, SQLAlchemyError) as error:
            works = False
            detail = format_error_cause(error)
        milliseconds = round((time.monotonic() - started_at) * 1000)
        future.set_result(ServiceHealth(name=name, works=works, detail=detail, milliseconds=milliseconds))

    Thread(target=run, name=f"probe {name}", daemon=True).start()
    return future


def _probe_database() -> str:
    with get_engine().connect() as connection:
        dialect = connection.dialect
        # SQLite answers a bare SELECT 1 without reading its file.
        connection.execute(
            text("SELECT 1 FROM sqlite_master" if dialect.name == "sqlite" else "SELECT 1")
        ).first()
    version = ".".join(map(str, dialect.server_version_info or ()))
    return f"{'SQLite' if dialect.name == 'sqlite' else 'PostgreSQL'} {version} answers."


def _probe_redis() -> str:
    get_redis().set("probe", "", ex=1)  # A Redis that is out of memory, or is a replica, still answers PING.
    return "It takes writes."


def _probe_storage() -> str:
    key = f"probe-{secrets.token_hex(8)}"
    content = secrets.token_bytes(32)
    with storage.get_storage().open_writer(key) as file:
        file.write(content)
    try:
        if storage.read_file(key) != content:
            raise OSError("A file came back changed.")
    finally:
        storage.get_storage().delete(key)
    return (
        f"A file was written to the {'bucket' if get_settings().storage_url else 'folder'}, read and deleted."
    )


_PROBES: Mapping[ServiceName, Callable[[], str]] = {
    "database": _probe_database,
    "redis": _probe_redis,
    "storage": _probe_storage,
}
