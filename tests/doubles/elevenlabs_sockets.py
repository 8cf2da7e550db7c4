"""The two WebSockets of the ElevenLabs double: Scribe STT and the hosted agent."""

import json
import time
from base64 import b64decode, b64encode

import numpy as np
from elevenlabs import types

from hub.audio import g711
from tests.doubles.openai_script import ScriptedReply
from tests.doubles.stt_base import FakeWebSocketSttStream

# The SDK has no types for these messages, so the fields follow what its `Conversation` class sends.
_CLIENT_MESSAGE_FIELDS = {
    "conversation_initiation_client_data": {
        *("conversation_config_override", "custom_llm_extra_body", "dynamic_variables"),
        *("source_info", "user_id"),
    },
    "pong": {"event_id"},
    "user_message": {"text"},
    "contextual_update": {"text"},
    "client_tool_result": {"tool_call_id", "result", "is_error"},
}


def validate_fields(model_class, **fields):
    model_class.model_validate(fields, extra="forbid")
    return fields


class FakeScribeStream(FakeWebSocketSttStream):
    """A Scribe stream. The last word of an interim transcript is wrong."""

    def __init__(self, server, socket, query, rejection):
        super().__init__(server, socket)
        self.query = query
        self._rejection = rejection
        self._words = []
        self._committed_at = 0

    def _on_open(self):
        if self._rejection:
            self._send_error(*self._rejection)
        else:
            self._send_event(types.SessionStartedPayload, "session_started", session_id="s1", config={})

    def _on_message(self, message):
        try:
            validate_fields(types.InputAudioChunkPayload, **message)
        except ValueError as error:
            self._server.validation_errors.append(str(error))
            self._send_error("input_error", str(error))
            return
        self._receive_audio(b64decode(message["audio_base_64"]))
        if message["commit"] and self._recognizer.seconds - self._committed_at < 0.3:
            self._send_error("commit_throttled", "Less than 0.3 s of audio is uncommitted.")
        elif message["commit"]:
            self._commit_audio()

    def _on_frame(self, word):
        if word:
            self._words.append(word)
            interim_text = " ".join(buffered_word.text for buffered_word in self._words)[:-1]
            self._send_event(types.PartialTranscriptPayload, "partial_transcript", text=interim_text)
        endpointing_seconds = float(self.query.get("vad_silence_threshold_secs", [1.5])[0])
        if (
            self._words
            and self.query["commit_strategy"] == ["vad"]
            and self._recognizer.silence_seconds >= endpointing_seconds
        ):
            self._commit_audio()

    def _commit_audio(self):
        words = self._words
        self._words = []
        self._committed_at = self._recognizer.seconds
        text = " ".join(word.text for word in words)
        self._send_event(types.CommittedTranscriptPayload, "committed_transcript", text=text)
        if self.query.get("include_timestamps") == ["true"]:
            timed_words = [word._asdict() | {"type": "word"} for word in words]
            model_class = types.CommittedTranscriptWithTimestampsPayload
            self._send_event(
                model_class, "committed_transcript_with_timestamps", text=text, words=timed_words
            )

    def _on_idle_timeout(self):
        self._send_error("insufficient_audio_activity", "No audio came.")

    def _on_duration_limit(self):
        self._send_error("session_time_limit_exceeded", "The session is too long.")

    def _send_error(self, message_type, message):
        self._send_json({"message_type": message_type, "error": message})
        self._close(1000)

    def _send_event(self, model_class, message_type, **fields):
        self._send_json(validate_fields(model_class, message_type=message_type, **fields))


class FakeElevenLabsAgentSession(FakeWebSocketSttStream):
    """An agent session. Loud audio followed by 1 s of silence is a user turn.

    A scripted call of the tool `hang_up` stands for the agent's built-in `end_call`.
    """

    def __init__(self, server, socket):
        super().__init__(server, socket)
        self._event_id = 0
        self._open_calls = set()
        self._audible_until = 0
        self._is_speaking = False

    def get_events(self, message_type):
        return [event for event in self.received if event["type"] == message_type]

    def _on_message(self, message):
        message_type = message.get("type")
        if message.keys() == {"user_audio_chunk"} and self.received:
            self._receive_audio(_to_ulaw(b64decode(message["user_audio_chunk"]), self._server.input_format))
            return
        is_initiation = message_type == "conversation_initiation_client_data"
        is_valid = (
            message_type in _CLIENT_MESSAGE_FIELDS
            and message.keys() - {"type"} <= _CLIENT_MESSAGE_FIELDS[message_type]
        )
        is_unknown_call = (
            message_type == "client_tool_result" and message["tool_call_id"] not in self._open_calls
        )
        if is_unknown_call or not is_valid or is_initiation == bool(self.received):
            self._server.validation_errors.append(f"Invalid message: {message}"[:100])
            self._close(1008, "Invalid message received")
            return
        self.received.append(message)
        if is_initiation:
            self._send_initiation_metadata()
        elif message_type == "user_message":
            self._interrupt_reply()
            self._send_next_reply()
        elif message_type == "client_tool_result":
            self._open_calls.remove(message["tool_call_id"])
            if not self._open_calls:
                self._send_next_reply()

    def _send_initiation_metadata(self):
        self._send_event(
            "conversation_initiation_metadata",
            conversation_initiation_metadata_event={
                "conversation_id": "conv_1",
                "user_input_audio_format": self._server.input_format,
                "agent_output_audio_format": self._server.output_format,
            },
        )
        self._send_event("ping", ping_event={"event_id": 1, "ping_ms": None})
        if self._server.first_message:
            self._send_reply(self._server.first_message)

    def _on_frame(self, word):
        if not self._recognizer.silence_seconds and not self._is_speaking:
            self._is_speaking = True
            self._interrupt_reply()
        elif self._is_speaking and self._recognizer.silence_seconds >= 1:
            self._is_speaking = False
            text = self._server.utterances.popleft() if self._server.utterances else "Hello."
            self._send_event("user_transcript", user_transcription_event={"user_transcript": text})
            self._send_next_reply()

    def _interrupt_reply(self):
        if time.monotonic() < self._audible_until:
            self._audible_until = 0
            self._send_event("interruption", interruption_event={"event_id": self._event_id})
            # Audio that was already in flight.
            self._send_audio_event(_generate_tone(440, 0.1, self._server.output_format))

    def _send_next_reply(self):
        self._send_reply(self._server.replies.popleft() if self._server.replies else ScriptedReply("Okay."))

    def _send_reply(self, reply):
        self._event_id += 1
        fault = self._server.pop_fault("stall", "drop", "no_credit_in_call")
        if reply.text:
            fields = {"agent_response": reply.text, "event_id": self._event_id, "response_id": "r1"}
            self._send_event(
                "agent_response",
                agent_response_event=validate_fields(types.AgentResponseClientEventData, **fields),
            )
            audio = _generate_tone(reply.hertz, 0.02 if fault else reply.seconds, self._server.output_format)
            for start in range(0, len(audio), 4001):  # An odd size, so that chunks split samples.
                self._send_audio_event(audio[start : start + 4001])
            self._audible_until = time.monotonic() + reply.seconds
        if fault == "drop":
            self.drop()
        elif fault == "no_credit_in_call":
            self._close(1002, "This request exceeds your quota limit.")
        elif "hang_up" in reply.tools:
            self._close(1000)
        elif reply.tools:
            for name, arguments in reply.calls:
                self._send_tool_call(name, json.loads(arguments))
        elif self._server.sends_response_complete and not fault:
            self._send_event(
                "agent_response_complete", agent_response_complete_event={"event_id": self._event_id}
            )

    def _send_tool_call(self, name, parameters):
        call_id = f"{name}_{self._event_id}"
        self._open_calls.add(call_id)
        call = {
            "tool_name": name,
            "tool_call_id": call_id,
            "parameters": parameters,
            "expects_response": True,
        }
        call = validate_fields(types.ClientToolCallClientEventData, event_id=self._event_id, **call)
        self._send_event("client_tool_call", client_tool_call=call)

    def _on_idle_timeout(self):
        self._close(1008, "No audio came.")

    def _send_audio_event(self, audio):
        self._send_event(
            "audio", audio_event={"audio_base_64": b64encode(audio).decode(), "event_id": self._event_id}
        )

    def _send_event(self, message_type, **fields):
        self._send_json({"type": message_type, **fields})


def _generate_tone(hertz, seconds, audio_format):
    rate = int(audio_format.partition("_")[2])
    samples = (8000 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)).astype("<i2")
    return g711.encode(samples) if audio_format == "ulaw_8000" else samples.tobytes()


def _to_ulaw(audio, audio_format):
    if audio_format == "ulaw_8000":
        return audio
    samples = np.frombuffer(audio, "<i2")
    rate = int(audio_format.partition("_")[2])
    positions = np.arange(round(len(samples) * 8000 / rate)) * rate / 8000
    return g711.encode(np.interp(positions, np.arange(len(samples)), samples).astype(np.int16))
