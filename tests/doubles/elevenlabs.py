"""A strict fake of ElevenLabs: TTS, Scribe STT, and one hosted agent.

    with ElevenLabsServer() as server:  # The hub needs AIHUB_ALLOW_NETWORKS=127.0.0.0/8.
        ...  # Give a provider server.url and server.key, and use AGENT_ID as the realtime model.
        assert server.validation_errors == []

Requests must match the signatures of the SDK's client, and messages must match its types where it has any.
"""

import inspect
import json
import secrets
from collections import deque
from urllib.parse import parse_qs, urlsplit

from elevenlabs import types
from elevenlabs.realtime.scribe import ScribeRealtime
from elevenlabs.text_to_speech.client import TextToSpeechClient

from tests.doubles.elevenlabs_sockets import FakeElevenLabsAgentSession, FakeScribeStream, validate_fields
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.openai_script import ScriptedReply, generate_tone
from tests.doubles.stt_base import SttServerMixin

AGENT_ID = "agent_0001"
AGENT_VOICE = "clonedVoice000000001"
SPEECH_HERTZ = 1000
VOICES = {"JBFqnCBsd6RMkjVDRZzb": "George", "EXAVITQu4vr4xnSDxMaL": "Sarah", AGENT_VOICE: "سارة"}
MODELS = {"eleven_flash_v2_5": True, "eleven_multilingual_v2": True, "eleven_multilingual_sts_v2": False}

_SPEECH_FIELDS = {*inspect.signature(TextToSpeechClient.stream).parameters} - {"voice_id", "output_format"}
_SCRIBE_FIELDS = {*inspect.signature(ScribeRealtime._build_websocket_url).parameters}
_FAULT_RESPONSES = {  # The HTTP status, the HTTP error code, and Scribe's message type.
    "bad_key": (401, "invalid_api_key", "auth_error"),
    "no_permission": (401, "missing_permissions", "auth_error"),
    "no_credit": (401, "quota_exceeded", "quota_exceeded"),
    "rate_limit": (429, "too_many_concurrent_requests", "rate_limited"),
    "outage": (503, "service_unavailable", "resource_exhausted"),
}


class ElevenLabsServer(SttServerMixin, LoopbackServer):
    idle_timeout_seconds = 20
    first_message = None  # A ScriptedReply.
    input_format = "pcm_16000"
    output_format = "pcm_16000"
    sends_response_complete = True  # A real agent sends this event only if it is configured to.

    def __init__(self, key="sk_0123456789abcdef0123456789abcdef0123456789abcdef", certificate=None):
        super().__init__(_Handler, certificate)
        self.url = self.origin
        self.key = key
        self.faults = deque()
        self.replies = deque()
        self.utterances = deque()
        self.speech_requests = []
        self.signatures = []
        self.sessions = []

    @property
    def synthesized_texts(self):
        return [request["text"] for request in self.speech_requests]

    def inject_fault(self, fault):
        self.faults.append(fault)

    def queue_replies(self, *replies):
        self.replies.extend(ScriptedReply(reply) if isinstance(reply, str) else reply for reply in replies)

    def queue_transcripts(self, *texts):
        self.utterances.extend(texts)

    def pop_fault(self, *fault_names):
        return self.faults.popleft() if self.faults and self.faults[0] in fault_names else None


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        server = self.server
        address = urlsplit(self.path)
        self.query = parse_qs(address.query, keep_blank_values=True)
        if address.path == "/v1/convai/conversation":
            self._open_agent_session()
            return
        api_key = self.headers.get("xi-api-key")
        fault = server.pop_fault(*_FAULT_RESPONSES) if api_key == server.key else "bad_key"
        message = f"Refused for the key {api_key}."
        if address.path == "/v1/speech-to-text/realtime":
            self._open_stt_stream(fault and (_FAULT_RESPONSES[fault][2], message))
        elif fault:
            self._reject_request(*_FAULT_RESPONSES[fault][:2], message)
        else:
            self._route_request(address.path, body)

    def _route_request(self, path, body):
        match self.command, *path.split("/")[1:]:
            case "POST", "v1", "text-to-speech", voice, "stream":
                self._synthesize_speech(voice, json.loads(body))
            case "GET", "v2", "voices":
                self._list_voices()
            case "GET", "v1", "models":
                languages = [
                    {"language_id": "en", "name": "English"},
                    {"language_id": "ar", "name": "Arabic"},
                ]
                self._send_json(
                    [
                        validate_fields(
                            types.Model,
                            model_id=name,
                            can_do_text_to_speech=supports_tts,
                            languages=languages,
                        )
                        for name, supports_tts in MODELS.items()
                    ]
                )
            case "GET", "v1", "convai", "agents":
                self._send_json({"agents": [{"agent_id": AGENT_ID, "name": "Desk"}], "has_more": False})
            case "GET", "v1", "convai", "agents", agent if agent == AGENT_ID:
                config = validate_fields(types.ConversationalConfig, tts={"voice_id": AGENT_VOICE})
                self._send_json({"agent_id": AGENT_ID, "conversation_config": config})
            case "GET", "v1", "convai", "conversation", "get-signed-url" if self.query["agent_id"] == [
                AGENT_ID
            ]:
                self._send_signed_url()
            case "GET", "v1", "convai", *_:
                self._reject_request(404, "document_not_found", "The agent was not found.")
            case _:
                self._send_json({"detail": "Not Found"}, 404)

    def _list_voices(self):
        """Send two voices per page, whatever page size was requested."""
        start = int(self.query.get("next_page_token", [0])[0])
        page = [{"voice_id": voice, "name": name} for voice, name in VOICES.items()][start : start + 2]
        paging = {"has_more": start + 2 < len(VOICES), "next_page_token": str(start + 2)}
        self._send_json(
            validate_fields(types.GetVoicesV2Response, voices=page, total_count=len(VOICES), **paging)
        )

    def _synthesize_speech(self, voice, request):
        if voice not in VOICES:
            self._reject_request(404, "voice_not_found", f"A voice with the ID {voice} was not found.")
        elif error := next(self._iter_speech_errors(request), None):
            self.server.validation_errors.append(error)
            self._send_json({"detail": [{"loc": ["body"], "msg": error, "type": "value_error"}]}, 422)
        else:
            self.server.speech_requests.append(request | {"voice_id": voice})
            self._send_audio(generate_tone(SPEECH_HERTZ, 0.02 * len(request["text"])))

    def _iter_speech_errors(self, request):
        yield from (f"Unknown field {name}." for name in request.keys() - _SPEECH_FIELDS)
        if self.query != {"output_format": ["ulaw_8000"]}:
            yield "The double synthesizes only mu-law at 8 kHz."
        if not MODELS.get(request["model_id"]):
            yield "No such model."
        language = request.get("language_code")
        if language is not None and (len(language) != 2 or request["model_id"] == "eleven_multilingual_v2"):
            yield "The model does not support this language_code."

    def _send_audio(self, ulaw):
        fault = self.server.pop_fault("stall", "drop")
        self.start_response(headers={"Content-Type": "audio/basic"})
        for start in range(0, 1000 if fault else len(ulaw), 1000):
            self.write_chunk(ulaw[start : start + 1000])
        if fault == "stall":
            self.connection.recv(1)
        if fault:
            self.close_connection = True
        else:
            self.write_chunk(b"")

    def _send_signed_url(self):
        signature = f"cvtkn_{secrets.token_hex(12)}"
        self.server.signatures.append(signature)
        origin = "ws" + self.server.origin.removeprefix("http")
        url = f"{origin}/v1/convai/conversation?agent_id={AGENT_ID}&conversation_signature={signature}"
        self._send_json(validate_fields(types.ConversationSignedUrlResponseModel, signed_url=url))

    def _open_agent_session(self):
        if "xi-api-key" in self.headers:
            self.server.validation_errors.append("The API key was sent to a signed URL.")
        if self.query.get("conversation_signature", [""])[0] not in self.server.signatures:
            self._reject_request(403, "invalid_signature", "The signature is not valid.")
            return
        session = FakeElevenLabsAgentSession(self.server, self.connection)
        self.server.sessions.append(session)
        self.upgrade_to_websocket()
        session.run()

    def _open_stt_stream(self, rejection):
        """Open a Scribe stream. Scribe sends a `rejection` only after the upgrade."""
        if error := next(self._iter_scribe_errors(), None):
            self.server.validation_errors.append(error)
            rejection = "invalid_request", error
        stream = FakeScribeStream(self.server, self.connection, self.query, rejection)
        self.upgrade_to_websocket()
        stream.run()

    def _iter_scribe_errors(self):
        yield from (f"Unknown parameter {name}." for name in self.query.keys() - _SCRIBE_FIELDS)
        if self.query.get("audio_format") != ["ulaw_8000"]:
            yield "The double accepts only mu-law at 8 kHz."
        if len(self.query.get("language_code", ["en"])[0]) not in (2, 3):
            yield "language_code must be of ISO 639-1 or 639-3."

    def _reject_request(self, status, code, message):
        self._send_json({"detail": {"status": code, "message": message}}, status)

    def _send_json(self, document, status=200):
        """Send `document` without keep-alive, so that a connection that stays open is a leak."""
        headers = {"Content-Type": "application/json", "Connection": "close"}
        self.send_body(json.dumps(document).encode(), status, headers)
