"""Sessions with an agent hosted by ElevenLabs, which does its own turn taking and barge-in handling."""

import time
from base64 import b64encode
from collections.abc import Generator, Iterator, Sequence
from urllib.parse import parse_qs, urlsplit

import orjson
from websockets.frames import CloseCode

from hub.audio.resample import Transcoder
from hub.core.errors import ProviderError
from hub.net.websocket_client import WebSocketClient
from hub.providers.client import JsonDict, TraceCallback
from hub.providers.common.websocket_stt import connect_websocket
from hub.providers.elevenlabs.audio_formats import create_input_transcoder, create_output_transcoder
from hub.providers.elevenlabs.client import ElevenLabsClient, quote_path_segment
from hub.providers.elevenlabs.errors import ElevenLabsApiError
from hub.providers.elevenlabs.server_events import ElevenLabsServerEventParser
from hub.providers.elevenlabs.tts import ElevenLabsTts
from hub.providers.error_mapping import ErrorTranslator, get_text_field
from hub.providers.events import ChatMessage, HostedAgentHangup, RealtimeEvent, ToolDefinition
from hub.providers.realtime import BaseRealtimeModel, RealtimeCapabilities, RealtimeSession, SessionOptions
from hub.schema.model_configs import RealtimeConfig, TtsConfig

_UNTRACED_TYPES = ("audio", "ping", "vad_score", "tentative_user_transcript", "agent_chat_response_part")


class ElevenLabsRealtimeModel(BaseRealtimeModel):
    """A config's `model` is the agent ID."""

    capabilities = RealtimeCapabilities(
        hosts_agents=True,
        ignored_settings=frozenset(
            {
                *("persona.context", "persona.identity", "persona.style"),
                *("prompt", "voice_instructions", "leading_questions", "opening", "introduction"),
                *("turn_taking.end", "turn_taking.speech_timeout_seconds", "interruptions.allowed"),
                *("realtime.voice", "realtime.transcription_model"),
            }
        ),
    )
    voices = ElevenLabsTts.voices
    voice_labels = ElevenLabsTts.voice_labels

    client: ElevenLabsClient

    def open_realtime_session(self, config: RealtimeConfig, options: SessionOptions) -> RealtimeSession:
        client = self.client
        with client.error_translator.translate_errors():
            agent_id = self._require_agent_id(config)
            response = client.get_json("v1/convai/conversation/get-signed-url", agent_id=agent_id)
            url = get_text_field(response, "signed_url")
            if client.url.startswith("https:") and not url.startswith("wss:"):
                raise ValueError("the agent's address has no TLS")
            signatures = parse_qs(urlsplit(url).query).get("conversation_signature", [])
        # The signed URL may name any host, so it passes the SSRF guard and is not sent the API key.
        error_translator = ErrorTranslator(client.label, [client.api_key, url, *signatures])
        with error_translator.translate_errors():
            socket = connect_websocket(url, {}, ElevenLabsApiError)
            session = ElevenLabsRealtimeSession(
                socket, error_translator, client.trace, client.timeout_seconds
            )
            try:
                session.start(config.extra_options)
            except BaseException:
                session.close()
                raise
        if options.instructions:
            session.send_message(ChatMessage("system", options.instructions))
        return session

    def synthesize(self, config: RealtimeConfig, text: str) -> Generator[bytes]:
        """Synthesize `text` through TTS in the agent's voice, so that it matches the rest of the call."""
        with self.client.error_translator.translate_errors():
            agent = self.client.get_json(
                f"v1/convai/agents/{quote_path_segment(self._require_agent_id(config))}"
            )
            voice = get_text_field(agent["conversation_config"].get("tts") or {}, "voice_id")
            tts_config = TtsConfig(provider=config.provider, voice=voice)
        yield from ElevenLabsTts(self.client).synthesize(tts_config, text)

    def _require_agent_id(self, config: RealtimeConfig) -> str:
        if not config.model:
            raise ProviderError(f"{self.client.label} needs an Agent ID. Copy it from the agent's dashboard.")
        return config.model


class ElevenLabsRealtimeSession:
    def __init__(
        self,
        socket: WebSocketClient,
        error_translator: ErrorTranslator,
        trace: TraceCallback,
        timeout_seconds: float,
    ) -> None:
        self._socket = socket
        self._error_translator = error_translator
        self._trace = trace
        self._timeout_seconds = timeout_seconds
        self._parser = ElevenLabsServerEventParser(bytes)
        self._from_ulaw: Transcoder = bytes
        self._messages = self._iter_messages()
        # Buffered until `request_reply`, since the agent replies as soon as it receives a user message.
        self._pending_user_texts: list[str] = []
        self._reply_pending_since: float | None = None
        self._pinged_at: float | None = None
        self._has_hung_up = False

    def start(self, extra_options: JsonDict) -> None:
        """Start the conversation, and block until the agent has announced its audio formats."""
        self._reply_pending_since = time.monotonic()
        self._send_json(extra_options | {"type": "conversation_initiation_client_data"})
        for message in self._messages:
            if message["type"] == "conversation_initiation_metadata":
                metadata = message["conversation_initiation_metadata_event"]
                self._from_ulaw = create_input_transcoder(get_text_field(metadata, "user_input_audio_format"))
                to_ulaw = create_output_transcoder(get_text_field(metadata, "agent_output_audio_format"))
                self._parser = ElevenLabsServerEventParser(to_ulaw)
                self._reply_pending_since = None
                return
        raise ConnectionError("closed before the conversation began")

    def iter_events(self) -> Iterator[RealtimeEvent]:
        try:
            with self._error_translator.translate_errors():
                for message in self._messages:
                    for event in self._parser.parse_message(message, time.monotonic()):
                        self._reply_pending_since = None
                        yield event
            if self._has_hung_up:
                yield from self._parser.end_reply()
                yield HostedAgentHangup()
        finally:
            self.close()

    def send_audio(self, ulaw: bytes) -> None:
        self._socket.send_text(orjson.dumps({"user_audio_chunk": b64encode(self._from_ulaw(ulaw)).decode()}))

    def send_message(self, message: ChatMessage) -> None:
        match message.role:
            case "user":
                self._pending_user_texts.append(message.text)
            case "tool":
                # A failed tool describes its error in the result text, as it does for every other model.
                result = {"tool_call_id": message.tool_call_id, "result": message.text, "is_error": False}
                self._send_json({"type": "client_tool_result", **result})
            case "assistant":
                self._send_json({"type": "contextual_update", "text": f"You have just said: {message.text}"})
            case "system":
                self._send_json({"type": "contextual_update", "text": message.text})

    def request_reply(self, instructions: str = "", *, allow_tools: bool = True) -> None:
        """Send the pending user text. Nothing else triggers a reply, except a tool result by itself."""
        if instructions:
            self.send_message(ChatMessage("system", instructions))
        if self._pending_user_texts:
            self._reply_pending_since = time.monotonic()
            self._send_json({"type": "user_message", "text": "\n".join(self._pending_user_texts)})
            self._pending_user_texts.clear()

    def update_tools(self, tools: Sequence[ToolDefinition]) -> None:
        """Do nothing: the agent's tools are configured at ElevenLabs."""

    def cancel_reply(self) -> None:
        """Do nothing: the protocol has no such message, and the caller's next speech cancels the reply."""

    def truncate_reply(self, reply_id: str, played_seconds: float) -> None:
        """Do nothing: the agent estimates the played audio itself."""

    def close(self) -> None:
        self._socket.close()

    def _iter_messages(self) -> Iterator[JsonDict]:
        try:
            for payload in self._socket.iter_messages(self._check_timeout):
                message = orjson.loads(payload)
                if message["type"] not in _UNTRACED_TYPES:
                    self._trace("received", self._error_translator.redact(message))
                if message["type"] == "ping":
                    self._pinged_at = time.monotonic()
                    pong = {"type": "pong", "event_id": message["ping_event"]["event_id"]}
                    self._socket.send_text(orjson.dumps(pong))
                yield message
        except ConnectionError:
            close_frame = self._socket.close_frame
            if not close_frame:
                raise
            if close_frame.code != CloseCode.NORMAL_CLOSURE:
                raise ElevenLabsApiError.from_close_frame(close_frame.code, close_frame.reason) from None
            self._has_hung_up = True

    def _send_json(self, message: JsonDict) -> None:
        self._trace("sent", self._error_translator.redact(message))
        self._socket.send_text(orjson.dumps(message))

    def _check_timeout(self) -> None:
        """Raise `TimeoutError` on a stall. A reply may have no end marker, so pings count as progress."""
        last_progress_at = self._reply_pending_since
        if self._parser.is_replying and self._pinged_at is not None:
            last_progress_at = max(self._pinged_at, self._parser.playback_ends_at)
        if last_progress_at is not None and time.monotonic() - last_progress_at > self._timeout_seconds:
            raise TimeoutError
