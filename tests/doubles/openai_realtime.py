"""One Realtime session of the OpenAI double."""

import base64
import json
import time

from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from websockets.frames import Opcode
from websockets.protocol import State

from hub.audio import g711
from tests.doubles.openai_script import ScriptedReply, build_error, generate_samples, validate_event
from tests.doubles.realtime_base import FakeRealtimeSession

SPEECH_RMS_THRESHOLD = 500
END_OF_TURN_SAMPLES = 4000
DELTA_BYTES = 800


class FakeOpenAIRealtimeSession(FakeRealtimeSession):
    def __init__(self, server, socket, model, fault):
        super().__init__(server, socket)
        self.model = model
        self.settings = {}  # The merged result of all `session.update` events.
        self.received = []  # The client's events, except for audio.
        self.sent = []  # The server's events, except for deltas.
        self.audio = bytearray()  # All input audio.
        self._fault = fault
        self._response = None  # The response in progress.
        self._steps = iter(())
        self._next_step_at = 0
        self._audio_ms = {}  # Output audio duration by item ID.
        self._open_calls = set()
        self._input_item_id = None
        self._silent_samples = 0

    def get_events(self, event_type):
        return [event for event in self.received if event["type"] == event_type]

    @property
    def items(self):
        """The messages and tool results that the client added."""
        return [event["item"] for event in self.get_events("conversation.item.create")]

    def push_event(self, event_type, **fields):
        self._pushed_events.put((event_type, fields))

    def _on_open(self):
        self._send_event("session.created", session={"type": "realtime", "model": self.model})

    def _run_pending_steps(self):
        while not self._pushed_events.empty():
            event_type, fields = self._pushed_events.get()
            self._send_event(event_type, **fields)
        while self._response and time.monotonic() >= self._next_step_at:
            self._next_step_at += next(self._steps, 0)

    def _handle_frame(self, frame):
        if frame.opcode is Opcode.TEXT:
            self._handle_event(json.loads(frame.data))

    def _handle_event(self, event):
        try:
            validate_event(RealtimeClientEvent, event)
        except ValueError as error:
            self._reject_request(event, "unknown_parameter", str(error))
            return
        if event["type"] != "input_audio_buffer.append":
            self.received.append(event)
        match event["type"]:
            case "session.update":
                self.settings |= event["session"]
                self._send_event("session.updated", session=self.settings)
            case "input_audio_buffer.append":
                self._receive_audio(base64.b64decode(event["audio"], validate=True))
            case "conversation.item.create":
                self._add_item(event)
            case "conversation.item.truncate":
                self._truncate_item(event)
            case "response.create" if self._response:
                message = f"Conversation already has an active response in progress: {self._response['id']}."
                self._reject_request(event, "conversation_already_has_active_response", message)
            case "response.create":
                self._start_reply(event.get("response", {}))
            case "response.cancel" if self._response:
                self._finish_response("cancelled", reason="client_cancelled")
            case "response.cancel":
                self._reject_request(
                    event, "response_cancel_not_active", "Cancellation failed: no active response found"
                )

    def _add_item(self, event):
        item = event["item"]
        if item["type"] == "function_call_output":
            if item["call_id"] not in self._open_calls:
                self._reject_request(
                    event, "invalid_tool_call_id", f"Tool call ID '{item['call_id']}' not found."
                )
                return
            self._open_calls.remove(item["call_id"])
        self._send_event("conversation.item.added", item={"id": self._create_id("item"), **item})

    def _truncate_item(self, event):
        item_id = event["item_id"]
        end = event["audio_end_ms"]
        if item_id not in self._audio_ms:
            self._reject_request(
                event, "item_truncate_invalid_item_id", f"Item with item_id not found: {item_id}"
            )
        elif not 0 <= end <= self._audio_ms[item_id]:
            message = f"Audio content of {self._audio_ms[item_id]}ms is already shorter than {end}ms"
            self._reject_request(event, "invalid_value", message)
        else:
            self._audio_ms[item_id] = end
            self._send_event(
                "conversation.item.truncated", item_id=item_id, content_index=0, audio_end_ms=end
            )

    def _receive_audio(self, ulaw):
        """Run server VAD on `ulaw`. It counts samples, so a test may send audio at any speed."""
        input_settings = self._get_audio_settings("input")
        for start in range(0, len(ulaw), 160):
            frame = ulaw[start : start + 160]
            self.audio += frame
            detection = input_settings.get("turn_detection")
            if not detection:
                continue
            self._silent_samples = (
                0 if g711.decode(frame).std() > SPEECH_RMS_THRESHOLD else self._silent_samples + len(frame)
            )
            now_ms = len(self.audio) // 8
            if not self._input_item_id and not self._silent_samples:
                self._input_item_id = self._create_id("item")
                self._send_event(
                    "input_audio_buffer.speech_started", item_id=self._input_item_id, audio_start_ms=now_ms
                )
                if self._response and detection.get("interrupt_response", True):
                    self._finish_response("cancelled", reason="turn_detected")
            elif self._input_item_id and self._silent_samples >= END_OF_TURN_SAMPLES:
                item_id = self._input_item_id
                self._input_item_id = None
                self._send_event("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=now_ms)
                self._send_event("input_audio_buffer.committed", item_id=item_id)
                if detection.get("create_response", True) and not self._response:
                    self._start_reply({})
                # The transcript follows the start of the reply, as in the real service.
                if input_settings.get("transcription"):
                    self._transcribe_audio(item_id)

    def _transcribe_audio(self, item_id):
        event_type = "conversation.item.input_audio_transcription"
        position = {"item_id": item_id, "content_index": 0}
        text = self._server.pop_transcript()
        if text is None:
            self._send_event(
                f"{event_type}.failed",
                **position,
                error=build_error("Unintelligible.", "audio_unintelligible"),
            )
        else:
            self._send_event(
                f"{event_type}.completed",
                **position,
                transcript=text,
                usage={"type": "duration", "seconds": 1},
            )

    def _start_reply(self, options):
        if options.get("conversation") == "none":
            reply = self._server.synthesize_reply(options["input"][0]["content"][0]["text"])
        else:
            reply = self._server.pop_reply(tools=options.get("tool_choice") != "none")
        self._response = {"id": self._create_id("resp"), "object": "realtime.response", "output": []}
        self._send_event("response.created", response=self._response | {"status": "in_progress"})
        self._steps = self._stream_response(reply)
        self._next_step_at = time.monotonic()

    def _stream_response(self, reply: ScriptedReply):
        """Send one response, yielding the delay in seconds after each part."""
        if self._fault == "rate_limit":
            self._finish_response("failed", error={"type": "tokens", "code": "rate_limit_exceeded"})
            return
        if reply.text:
            yield from (
                self._stream_text(reply)
                if self.settings.get("output_modalities") == ["text"]
                else self._stream_audio(reply)
            )
        for name, arguments in reply.calls:
            call = {"call_id": self._create_id("call"), "name": name, "arguments": arguments}
            item, position = self._begin_item({"type": "function_call", **call})
            self._open_calls.add(call["call_id"])
            self._send_event("response.function_call_arguments.done", **position, **call)
            self._end_item(item)
        while reply.hold:
            yield 1
        self._finish_response("completed")

    def _stream_text(self, reply):
        item, position = self._begin_item({"type": "message", "role": "assistant", "content": []})
        for word in reply.words:
            self._send_event("response.output_text.delta", **position, content_index=0, delta=word)
            yield 0
        item["content"] = [{"type": "output_text", "text": reply.text}]
        self._end_item(item)

    def _stream_audio(self, reply):
        self._get_audio_settings("output")
        item, position = self._begin_item({"type": "message", "role": "assistant", "content": []})
        position["content_index"] = 0
        samples = generate_samples(reply.hertz, reply.seconds, audible_seconds=self._server.audible_seconds)
        audio = g711.encode(samples)
        starts = range(0, len(audio), DELTA_BYTES)
        for index, start in enumerate(starts):
            for word in reply.get_chunk_words(index, len(starts)):
                self._send_event("response.output_audio_transcript.delta", **position, delta=word)
            delta = audio[start : start + DELTA_BYTES]
            self._audio_ms[item["id"]] = self._audio_ms.get(item["id"], 0) + len(delta) // 8
            self._send_event(
                "response.output_audio.delta", **position, delta=base64.b64encode(delta).decode()
            )
            if self._fault == "drop":
                raise ConnectionAbortedError
            if self._fault == "garbage":
                self._protocol.send_text(b'{"type": ')
                self._flush()
            while self._fault in ("stall", "garbage"):
                yield 1
            yield len(delta) / 8000 / reply.speed if reply.speed else 0
        item["content"] = [{"type": "output_audio", "transcript": reply.text}]
        self._send_event("response.output_audio.done", **position)
        self._send_event("response.output_audio_transcript.done", **position, transcript=reply.text)
        self._end_item(item)

    def _begin_item(self, fields):
        item = {"id": self._create_id("item"), "status": "in_progress", **fields}
        self._response["output"].append(item)
        self._send_event("response.output_item.added", **self._get_output_position(), item=item)
        return item, self._get_output_position() | {"item_id": item["id"]}

    def _end_item(self, item):
        item["status"] = "completed"
        self._send_event("response.output_item.done", **self._get_output_position(), item=item)

    def _get_output_position(self):
        return {"response_id": self._response["id"], "output_index": len(self._response["output"]) - 1}

    def _finish_response(self, status, **details):
        response = self._response
        self._response = None
        usage = {"input_tokens": 20, "output_tokens": 10, "total_tokens": 30}
        final_fields = {"status": status, "status_details": {"type": status, **details}, "usage": usage}
        self._send_event("response.done", response=response | final_fields)

    def _get_audio_settings(self, direction):
        settings = self.settings.get("audio", {}).get(direction, {})
        if settings.get("format") != {"type": "audio/pcmu"}:
            self._server.validation_errors.append(f"audio_format: the {direction} was left at 24 kHz")
        return settings

    def _reject_request(self, event, code, message):
        self._server.validation_errors.append(f"{code}: {message}")
        self._send_event("error", error=build_error(message, code) | {"event_id": event.get("event_id")})

    def _send_event(self, event_type, **fields):
        event = validate_event(
            RealtimeServerEvent, {"type": event_type, "event_id": self._create_id("event"), **fields}
        )
        text = json.dumps(event)
        if not event_type.endswith(".delta"):
            self.sent.append(json.loads(text))
        if self._protocol.state is State.OPEN:
            self._protocol.send_text(text.encode())
            self._flush()

    def _create_id(self, prefix):
        return f"{prefix}_{next(self._id_counter)}"
