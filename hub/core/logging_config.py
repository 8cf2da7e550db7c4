"""Logging for every process: text or JSON lines on stderr, tagged with the tenant, call and job."""

import json
import logging
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import TracebackType
from typing import NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from hub.core.crypto import build_redactor
from hub.core.settings import get_settings

# These libraries log every request or job at INFO level, or credentials at DEBUG level.
_VERBOSE_LOGGERS = ("alembic", "botocore", "httpx", "httpx2", "httpcore2", "huggingface_hub", "rq")
# Sensitive values that library errors quote: a URL's userinfo and query, a bearer token, a value that
# pydantic or PostgreSQL rejected, and the number in a SIP or tel URI.
_SENSITIVE_PATTERNS = (
    r"(?<=://)[^\s/@]+(?=@)",
    r"(?<=\?)[\w.%-]+=\S+",
    r"(?<=Bearer )\S{8,}",
    r"(?<=input_value=).*(?=, input_type)",
    r"(?<=Failing row contains ).*",
    r"(?:(?<=sip:)|(?<=sips:)|(?<=tel:))\+?[0-9][0-9().-]{4,}(?=[@;>\s]|$)",
)


class LogContext(NamedTuple):
    """The fields that are added to each log line. Empty ones are omitted."""

    tenant: str = ""
    call: str = ""
    job: str = ""


class TextWriter(Protocol):
    def write(self, text: str, /) -> object: ...


EMPTY_LOG_CONTEXT = LogContext()
log_context_var = ContextVar("log_context", default=EMPTY_LOG_CONTEXT)


def get_log_context() -> LogContext:
    return log_context_var.get()


@contextmanager
def log_context(context: LogContext) -> Iterator[None]:
    """Add the fields of `context` to every line that is logged in the block."""
    token = log_context_var.set(context)
    try:
        yield
    finally:
        log_context_var.reset(token)


def bind_log_context[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Wrap `function` so that it runs in the current log context, from any thread or greenlet."""
    context = get_log_context()

    def call_in_context(*args: P.args, **kwargs: P.kwargs) -> T:
        with log_context(context):
            return function(*args, **kwargs)

    return call_in_context


class LogFormatter(logging.Formatter):
    """Formats records as text or JSON, with secrets redacted.

    To prevent log injection, a message stays on one line and a traceback is indented.
    """

    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process
        self._is_json = get_settings().log_format == "json"
        self._redact = _build_settings_redactor()

    def format(self, record: logging.LogRecord) -> str:
        message = self._redact(record.getMessage())
        traceback_text = self._redact(self.formatException(record.exc_info)) if record.exc_info else ""
        context_fields = {name: value for name, value in get_log_context()._asdict().items() if value}
        if self._is_json:
            fields = {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "process": self._process,
                "logger": record.name,
                "message": message,
            }
            fields |= context_fields
            if traceback_text:
                fields["traceback"] = traceback_text
            return json.dumps(fields)
        tags = "".join(f" {name}={value}" for name, value in context_fields.items())
        timestamp = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        lines = [f"{timestamp} {record.levelname} {record.name}{tags}: {message}"]
        if traceback_text:
            lines += traceback_text.split("\n")
        return "\n    ".join(map(_escape_unprintable, lines))


def configure_logging(process: str = "aihub", stream: TextWriter | None = None) -> None:
    """Set up the root logger and the exception hooks, unless the root logger already has a handler.

    `process` is the process name in JSON lines. `stream` defaults to stderr.
    """
    handler = logging.StreamHandler(stream or sys.stderr)
    handler.setFormatter(LogFormatter(process))
    logging.basicConfig(level=get_settings().log_level.upper(), handlers=[handler])
    if handler not in logging.root.handlers:  # An earlier call has configured logging.
        return
    logging.captureWarnings(True)
    for name in _VERBOSE_LOGGERS:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
    sys.excepthook = log_uncaught_exception
    threading.excepthook = lambda hook_args: log_uncaught_exception(
        hook_args.exc_type, hook_args.exc_value, hook_args.exc_traceback
    )


def log_uncaught_exception(
    error_type: type[BaseException], error: BaseException | None, traceback: TracebackType | None
) -> None:
    if error and not issubclass(error_type, SystemExit):
        logging.getLogger("aihub").error("Unexpected error.", exc_info=(error_type, error, traceback))


def redact_secrets(text: str) -> str:
    """Remove the secrets in the settings, and all matches of _SENSITIVE_PATTERNS, from `text`."""
    return _build_settings_redactor()(text)


def _build_settings_redactor() -> Callable[[str], str]:
    settings = get_settings()
    urls = (
        settings.external_database_url,
        settings.external_redis_url,
        settings.smtp_url,
        settings.storage_url,
    )
    passwords = [unquote(urlsplit(url).password or "") for url in urls]
    keys = settings.secret_key, settings.next_secret_key, settings.old_secret_key, settings.metrics_token
    return build_redactor([*keys, *passwords], *_SENSITIVE_PATTERNS)


def _escape_unprintable(text: str) -> str:
    if text.isprintable():
        return text
    return re.sub(
        r"[^ -~]", lambda match: match[0] if match[0].isprintable() else ascii(match[0])[1:-1], text
    )
