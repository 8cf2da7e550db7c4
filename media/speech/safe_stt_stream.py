"""Conversion of unexpected exceptions in STT adapters to ProviderError, so none reaches the media clock."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hub.core.errors import ProviderError
from hub.providers.base import AiProvider
from hub.providers.events import SttEvent
from hub.schema.model_configs import StreamingSttConfig

log = logging.getLogger(__name__)


def log_unexpected_error(error: Exception) -> None:
    """Log the type and traceback of `error`, but not its message, which may hold a key or a transcript."""
    log.error("Unexpected %s:\n%s", type(error).__name__, _format_traceback(error))


def _format_traceback(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return "\n".join(f"  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)


@contextmanager
def wrap_unexpected_errors() -> Iterator[None]:
    try:
        yield
    except ProviderError:
        raise
    except Exception as error:
        raise _to_provider_error(error) from None


def _to_provider_error(error: Exception) -> ProviderError:
    log_unexpected_error(error)
    return ProviderError("The provider's stream failed unexpectedly. See the hub's log.", retryable=True)


class SafeSttStream:
    """Enforces the `SttStream` contract on a provider's stream: only `iter_events` raises."""

    def __init__(self, provider: AiProvider, stt_config: StreamingSttConfig) -> None:
        with wrap_unexpected_errors():
            self._stream = provider.stt.open_stt_stream(stt_config)
        self._error: ProviderError | None = None
        self._is_end_expected = False

    def iter_events(self) -> Iterator[SttEvent]:
        with wrap_unexpected_errors():
            yield from self._stream.iter_events()
        if self._error:
            raise self._error
        if not self._is_end_expected:
            raise ProviderError("The provider ended the stream before the audio did.", retryable=True)

    def send_audio(self, ulaw: bytes) -> None:
        self._call_safely(self._stream.send_audio, ulaw)

    def end_input(self) -> None:
        self._is_end_expected = True
        self._call_safely(self._stream.end_input)

    def close(self) -> None:
        self._is_end_expected = True
        with suppress(ProviderError), wrap_unexpected_errors():
            self._stream.close()

    def _call_safely(self, method: Callable[..., None], *args: bytes) -> None:
        try:
            if not self._error:
                method(*args)
        except Exception as error:
            self._error = _to_provider_error(error)
            self.close()
