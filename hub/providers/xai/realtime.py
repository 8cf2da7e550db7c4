"""Realtime sessions with xAI."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from urllib.parse import urlencode

from hub.audio.g711 import SAMPLE_RATE
from hub.providers.client import JsonDict
from hub.providers.common.tts import synthesize_in_chunks
from hub.providers.events import (
    AudioDelta,
    RealtimeEvent,
    ReplyDone,
    ReplyStarted,
    SpeechStopped,
    ToolDefinition,
)
from hub.providers.openai.realtime import OpenAIRealtimeSession
from hub.providers.realtime import BaseRealtimeModel, RealtimeCapabilities, RealtimeSession, SessionOptions
from hub.providers.xai.client import XaiClient
from hub.providers.xai.client_events import (
    build_conversation_session,
    build_tool_aliases,
    build_tools_update,
    build_tts_request,
)
from hub.providers.xai.realtime_options import XaiRealtimeSettings
from hub.providers.xai.server_events import XaiServerEventParser
from hub.schema.model_configs import RealtimeConfig

MAX_BUFFERED_AUDIO_BYTES = 30 * SAMPLE_RATE
MAX_TEXT_CHARS = 4096  # Of fixed text to synthesize in one session.


class XaiRealtimeModel(BaseRealtimeModel):
    capabilities = RealtimeCapabilities(has_semantic_turn_detection=False, settings_model=XaiRealtimeSettings)
    models = ("grok-voice-latest", "grok-voice-3.0", "grok-voice-think-fast-1.0")
    voices = (
        *("eve", "ara", "leo", "rex", "sal", "altair", "atlas", "carina", "castor", "celeste", "cosmo"),
        *("helios", "helix", "iris", "kepler", "lumen", "luna", "lux", "naksh", "orion", "perseus"),
        *("rigel", "sirius", "ursa", "zagan", "zenith"),
    )

    client: XaiClient

    def open_realtime_session(self, config: RealtimeConfig, options: SessionOptions) -> RealtimeSession:
        return self._open_session(config, options, XaiRealtimeSettings.parse(config.settings))

    def synthesize(self, config: RealtimeConfig, text: str) -> Generator[bytes]:
        return synthesize_in_chunks(self.client, partial(self._request_speech, config), text, MAX_TEXT_CHARS)

    def _request_speech(self, config: RealtimeConfig, text: str) -> Iterator[bytes]:
        with closing(self._open_session(config, SessionOptions(""), XaiRealtimeSettings())) as session:
            session.request_speech(text)
            for event in session.iter_events():
                if isinstance(event, AudioDelta):
                    yield event.ulaw
                elif isinstance(event, ReplyDone):
                    return

    def _open_session(
        self, config: RealtimeConfig, options: SessionOptions, settings: XaiRealtimeSettings
    ) -> XaiRealtimeSession:
        client = self.client
        socket = client.open_websocket(
            f"{client.url}/realtime?{urlencode({'model': self.resolve_model(config)})}"
        )
        extra_options = config.extra_options
        extra_tools = extra_options.pop("tools", [])
        search_tools = list(settings.iter_search_tools())
        if isinstance(extra_tools, list):
            search_tools += extra_tools
        session_update = build_conversation_session(
            options, self.resolve_voice(config), config.transcription_model, extra_options
        )
        session = XaiRealtimeSession(
            socket, session_update, client.error_translator, client.trace_redacted, client.timeout_seconds
        )
        session.start(options, search_tools)
        return session


class XaiRealtimeSession(OpenAIRealtimeSession):
    """Emulates the options that xAI lacks.

    xAI always allows barge-in, always replies to the caller, and cannot disable tools or audio for a reply.
    """

    _parser: XaiServerEventParser

    def start(self, options: SessionOptions, search_tools: Sequence[JsonDict]) -> None:
        self._parser = XaiServerEventParser()
        self._options = options
        self._search_tools = search_tools
        self._buffered_audio = bytearray()  # Held back during a reply that must not be interrupted.
        self._is_auto_reply_pending = False  # The caller's turn has ended, and its reply has not begun.
        self._are_tools_suspended = False
        self.update_tools(options.tools)

    def iter_events(self) -> Iterator[RealtimeEvent]:
        for event in super().iter_events():
            match event:
                case SpeechStopped():
                    self._is_auto_reply_pending = True
                case ReplyStarted():
                    self._is_auto_reply_pending = False
                case ReplyDone():
                    self._reply_pending_since = None
                    if self._are_tools_suspended:
                        self._are_tools_suspended = False
                        self.update_tools(self._tools)
                case AudioDelta() if not self._options.audio_enabled:
                    continue
            yield event

    def send_audio(self, ulaw: bytes) -> None:
        self._buffered_audio += ulaw
        if self._options.allow_interruptions or not self._parser.is_replying:
            super().send_audio(bytes(self._buffered_audio))
            self._buffered_audio.clear()
        else:
            del self._buffered_audio[:-MAX_BUFFERED_AUDIO_BYTES]

    def request_reply(self, instructions: str = "", *, allow_tools: bool = True) -> None:
        if self._is_auto_reply_pending:
            return
        if not allow_tools:
            self._are_tools_suspended = True
            self._send_event(build_tools_update((), ()))
        super().request_reply(instructions)

    def request_speech(self, text: str) -> None:
        self._send_request(build_tts_request(text))

    def update_tools(self, tools: Sequence[ToolDefinition]) -> None:
        self._tools = tools
        self._parser.tool_aliases |= build_tool_aliases(tools)
        if not self._are_tools_suspended:
            self._send_event(build_tools_update(tools, self._search_tools))
