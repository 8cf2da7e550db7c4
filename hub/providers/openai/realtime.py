"""Speech-to-speech sessions over OpenAI's Realtime WebSocket."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

import orjson

from hub.net.websocket_client import WebSocketClient
from hub.providers.client import JsonDict, TraceCallback
from hub.providers.common.realtime_tts import iter_verified_audio
from hub.providers.common.tts import synthesize_in_chunks
from hub.providers.error_mapping import ErrorTranslator
from hub.providers.events import ChatMessage, RealtimeEvent, ToolDefinition
from hub.providers.openai import client_events
from hub.providers.openai.client import OpenAICompatibleClient
from hub.providers.openai.models import DEFAULT_STT_MODEL, MAX_TTS_CHARS, VOICES
from hub.providers.openai.server_events import OpenAIServerEventParser
from hub.providers.realtime import BaseRealtimeModel, RealtimeSession, SessionOptions
from hub.schema.model_configs import RealtimeConfig


class OpenAIRealtimeSession:
    def __init__(
        self,
        socket: WebSocketClient,
        session_update: JsonDict,
        error_translator: ErrorTranslator,
        trace: TraceCallback,
        timeout_seconds: float,
    ) -> None:
        self._socket = socket
        self._instructions: str = session_update["session"]["instructions"]
        self._error_translator = error_translator
        self._trace = trace
        self._timeout_seconds = timeout_seconds
        self._parser = OpenAIServerEventParser()
        # While a reply is expected: when it was requested or last made progress.
        self._reply_pending_since: float | None = None
        self._send_event(session_update)

    def iter_events(self) -> Iterator[RealtimeEvent]:
        try:
            with self._error_translator.translate_errors():
                for text in self._socket.iter_messages(self._check_timeout):
                    event = orjson.loads(text)
                    if not event["type"].endswith(".delta"):
                        self._trace("received", event)
                    yield from self._parser.parse_event(event)
                    if event["type"].startswith("response."):
                        self._reply_pending_since = time.monotonic() if self._parser.is_replying else None
        finally:
            self.close()

    def send_audio(self, ulaw: bytes) -> None:
        self._socket.send_text(orjson.dumps(client_events.build_audio_append(ulaw)))

    def send_message(self, message: ChatMessage) -> None:
        self._send_event(client_events.build_item_create(message))

    def request_reply(self, instructions: str = "", *, allow_tools: bool = True) -> None:
        self._send_request(
            client_events.build_response_create(self._instructions, instructions, tools=allow_tools)
        )

    def request_speech(self, text: str) -> None:
        self._send_request(client_events.build_tts_request(self._instructions, text))

    def update_tools(self, tools: Sequence[ToolDefinition]) -> None:
        self._send_event(client_events.build_tools_update(tools))

    def cancel_reply(self) -> None:
        self._send_event(client_events.build_response_cancel())

    def truncate_reply(self, reply_id: str, played_seconds: float) -> None:
        for item_id, audio_end_ms in self._parser.truncate_reply(reply_id, played_seconds):
            self._send_event(client_events.build_item_truncate(item_id, audio_end_ms))

    def close(self) -> None:
        self._socket.close()

    def _send_request(self, event: JsonDict) -> None:
        self._reply_pending_since = time.monotonic()
        self._send_event(event)

    def _send_event(self, event: JsonDict) -> None:
        self._trace("sent", event)
        self._socket.send_text(orjson.dumps(event))

    def _check_timeout(self) -> None:
        """Raise `TimeoutError` if a reply has stalled, which pings alone do not detect."""
        pending_since = self._reply_pending_since
        if pending_since is not None and time.monotonic() - pending_since > self._timeout_seconds:
            raise TimeoutError


class OpenAIRealtimeModel(BaseRealtimeModel):
    models = ("gpt-realtime-2.1", "gpt-realtime-2.1-mini", "gpt-realtime-1.5")
    voices = VOICES

    client: OpenAICompatibleClient

    def open_realtime_session(self, config: RealtimeConfig, options: SessionOptions) -> RealtimeSession:
        session_update = client_events.build_conversation_session(
            options,
            self.resolve_voice(config),
            config.transcription_model or DEFAULT_STT_MODEL,
            config.extra_options,
        )
        return _open_session(self.client, self.resolve_model(config), session_update)

    def synthesize(self, config: RealtimeConfig, text: str) -> Generator[bytes]:
        request_speech = partial(
            request_realtime_speech,
            self.client,
            self.resolve_model(config),
            self.resolve_voice(config),
            "",
            config.extra_options,
        )
        return synthesize_in_chunks(self.client, request_speech, text, MAX_TTS_CHARS)


def request_realtime_speech(
    client: OpenAICompatibleClient, model: str, voice: str, language: str, extra_options: JsonDict, text: str
) -> Iterator[bytes]:
    """Yield the audio of a realtime `model` reading `text`. Raise `TtsMismatchError` if it deviates."""
    session_update = client_events.build_tts_session(voice, language, extra_options)
    with closing(_open_session(client, model, session_update)) as session:
        session.request_speech(text)
        yield from iter_verified_audio(client.label, session.iter_events(), text, language)


def _open_session(
    client: OpenAICompatibleClient, model: str, session_update: JsonDict
) -> OpenAIRealtimeSession:
    socket = client.connect_realtime(model=model)
    return OpenAIRealtimeSession(
        socket, session_update, client.error_translator, client.trace_redacted, client.timeout_seconds
    )
