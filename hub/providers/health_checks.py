"""The smallest real request for each kind of model, for status pages, `aihub doctor` and contract tests."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from threading import Event, Timer

from hub.audio.g711 import SAMPLE_RATE
from hub.core.errors import ProviderError
from hub.providers.base import AiProvider
from hub.providers.events import AudioDelta, ChatMessage, RealtimeEvent, ReplyDone, SttEvent, TextDelta
from hub.providers.realtime import RealtimeSession, SessionOptions
from hub.providers.stt import SttStream
from hub.schema.model_configs import (
    BatchSttConfig,
    LlmConfig,
    ModelConfig,
    RealtimeConfig,
    StreamingSttConfig,
    SttConfig,
    TtsConfig,
)

PROBE_TIMEOUT_SECONDS = 30  # For an entire stream, which a vendor can keep alive without responding.
PROBE_INSTRUCTIONS = "This is a test of the connection. Answer in one word."
PROBE_MESSAGE = ChatMessage("user", "Say hello.")
PROBE_TEXT = "Hello, this is a test."
PROBE_SILENCE = b"\xff" * (SAMPLE_RATE // 2)


def probe_provider(
    provider: AiProvider, config: ModelConfig, timeout_seconds: float = PROBE_TIMEOUT_SECONDS
) -> str:
    """Make one request with `config`, and describe its result in a sentence, or raise `ProviderError`."""
    match config:
        case RealtimeConfig():
            events = run_realtime_turn(provider, config, SessionOptions(PROBE_INSTRUCTIONS), timeout_seconds)
            audio_bytes = sum(len(event.ulaw) for event in events if isinstance(event, AudioDelta))
            return _describe_speech(provider, audio_bytes)
        case TtsConfig():
            return _describe_speech(provider, sum(map(len, provider.tts.synthesize(config, PROBE_TEXT))))
        case LlmConfig():
            messages = [ChatMessage("system", PROBE_INSTRUCTIONS), PROBE_MESSAGE]
            reply = list(provider.llm.stream_chat(config, messages, []))
            if not any(isinstance(event, TextDelta) and event.text.strip() for event in reply):
                raise ProviderError(
                    f"{provider.info.label} sent an empty reply. Check the model and its options."
                )
            return "It replied."
        case StreamingSttConfig() if provider.stt_class.capabilities.supports_streaming:
            list(run_stt_stream(provider, config, PROBE_SILENCE, timeout_seconds))
        case BatchSttConfig():
            provider.stt.transcribe_chunk(config, PROBE_SILENCE)
        case SttConfig():
            provider.stt.transcribe(config, PROBE_SILENCE)
        case _:
            raise TypeError(f"{type(config).__name__} has no probe")
    return "It took a moment of silence."


def run_realtime_turn(
    provider: AiProvider,
    config: RealtimeConfig,
    options: SessionOptions,
    timeout_seconds: float = PROBE_TIMEOUT_SECONDS,
) -> Generator[RealtimeEvent]:
    """Send `PROBE_MESSAGE` in a new session, and yield its events up to the end of the first reply."""
    session = provider.realtime.open_realtime_session(config, options)
    with _close_on_timeout(timeout_seconds, session, provider):
        session.send_message(PROBE_MESSAGE)
        session.request_reply()
        for event in session.iter_events():
            yield event
            if isinstance(event, ReplyDone):
                return


def run_stt_stream(
    provider: AiProvider,
    config: StreamingSttConfig,
    ulaw: bytes,
    timeout_seconds: float = PROBE_TIMEOUT_SECONDS,
    chunk_bytes: int = 800,
) -> Generator[SttEvent]:
    """Stream `ulaw`, and yield all events: some vendors reject a key or setting only after the handshake."""
    stream = provider.stt.open_stt_stream(config)
    with _close_on_timeout(timeout_seconds, stream, provider):
        for offset in range(0, len(ulaw), chunk_bytes):
            stream.send_audio(ulaw[offset : offset + chunk_bytes])
        stream.end_input()
        yield from stream.iter_events()


@contextmanager
def _close_on_timeout(
    timeout_seconds: float, connection: RealtimeSession | SttStream, provider: AiProvider
) -> Iterator[None]:
    """Close `connection` on exit. After `timeout_seconds`, close it early and raise `ProviderError`."""
    timed_out = Event()

    def handle_timeout() -> None:
        timed_out.set()
        connection.close()

    timer = Timer(timeout_seconds, handle_timeout)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        connection.close()
    if timed_out.is_set():
        raise ProviderError(
            f"{provider.info.label} did not answer in {timeout_seconds} seconds. Try again later.",
            retryable=True,
        )


def _describe_speech(provider: AiProvider, audio_bytes: int) -> str:
    if not audio_bytes:
        raise ProviderError(
            f"{provider.info.label} sent no speech. Check the model and the voice.", retryable=True
        )
    return f"It spoke for {audio_bytes / SAMPLE_RATE:.1f} s."
