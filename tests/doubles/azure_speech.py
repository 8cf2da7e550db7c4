"""A strict fake of Azure Speech. It recognizes the tone words of `stt_base`, and synthesizes a tone.

    server.turn_seconds = 2     # Ends each turn after this much audio, as Azure may.
    server.ssml_documents       # The parsed SSML of each TTS request.

Microsoft publishes no Python types for these messages. They follow the source of its JavaScript SDK, and are
parsed without the hub's code. Version 1.52 of that SDK can transcribe and list voices through this double.
"""

import json
import math
import re
import struct
from datetime import datetime
from email.parser import HeaderParser
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import numpy as np

from hub.audio import g711
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.openai_script import generate_tone
from tests.doubles.stt_base import FRAME_BYTES, FakeWebSocketSttStream, SttServerMixin

SSML_NAMESPACE = "{http://www.w3.org/2001/10/synthesis}"
VOICES = [
    {
        "ShortName": f"{locale}-{name}Neural",
        "DisplayName": name,
        "Gender": gender,
        "Locale": locale,
        "LocaleName": language,
        "Status": status,
    }
    for locale, name, gender, language, status in (
        ("ar-SA", "Hamed", "Male", "Arabic (Saudi Arabia)", "GA"),
        ("en-US", "Ava", "Female", "English (United States)", "GA"),
        ("en-US", "Old", "Female", "English (United States)", "Deprecated"),
    )
]

_FAULT_STATUSES = {"rate_limit": 429, "outage": 503}
_GUID = re.compile(r"[0-9a-fA-F]{32}")


def build_azure_credentials(key):
    return {"api_key": key, "region": "westeurope"}


def split_binary(data):
    """Split a binary message into its headers and its body."""
    (length,) = struct.unpack_from(">h", data)
    return HeaderParser().parsestr(data[2 : 2 + length].decode("ascii")), data[2 + length :]


def split_text(text):
    head, body = text.split("\r\n\r\n")
    return HeaderParser().parsestr(head), json.loads(body)


class AzureSpeechServer(SttServerMixin, LoopbackServer):
    turn_seconds = math.inf

    def __init__(self, key="a2" * 16, certificate=None):
        super().__init__(_Handler, certificate)
        self.url = self.origin
        self.key = key
        self.faults = []
        self.synthesized_texts = []
        self.ssml_documents = []
        self.queries = []

    def inject_fault(self, fault, times=1):
        """Make the next `times` requests fail with "rate_limit" or "outage".

        TTS requests also support "stall", "drop", "garbage" and "empty".
        """
        self.faults += [fault] * times


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        self.server.queries.append(query)
        api_key = self.headers.get("Ocp-Apim-Subscription-Key")
        if api_key != self.server.key:
            error = {"error": {"code": "401", "message": f"Access denied due to invalid key {api_key}."}}
            self.send_body(json.dumps(error).encode(), 401)
            return
        fault = self.server.faults.pop(0) if self.server.faults else None
        match self.command, url.path:
            case _ if fault in _FAULT_STATUSES:
                self.send_body(status=_FAULT_STATUSES[fault])
            case "GET", "/cognitiveservices/voices/list":
                self.send_body(json.dumps(VOICES).encode())
            case "POST", "/cognitiveservices/v1":
                self._synthesize_speech(body, fault)
            case "GET", "/speech/recognition/conversation/cognitiveservices/v1":
                self._open_stt_stream(query)
            case _:
                self.send_body(status=404)

    def _open_stt_stream(self, query):
        is_valid_profanity = query.get("profanity", "raw") in ("raw", "masked", "removed")
        if not _GUID.fullmatch(self.headers.get("X-ConnectionId", "")):
            self._reject_request("X-ConnectionId is not a GUID.")
        elif query.get("format") != "simple" or not is_valid_profanity:
            self._reject_request("Invalid query.")
        else:
            stream = FakeAzureSttStream(self.server, self.connection, query)
            self.upgrade_to_websocket()
            stream.run()

    def _synthesize_speech(self, body, fault):
        try:
            text = self._parse_ssml(body)
        except (ElementTree.ParseError, ValueError, KeyError) as error:
            self._reject_request(str(error))
            return
        self.server.synthesized_texts.append(text)
        if fault == "garbage":
            self.send_body(b"<html>Welcome</html>", headers={"Content-Type": "text/html"})
            return
        ulaw = b"" if fault == "empty" else generate_tone(1000, 0.02 * len(text))
        self.start_response(headers={"Content-Type": "audio/basic"})
        size = len(ulaw) // 4 + 1
        for start in range(0, len(ulaw), size):
            self.write_chunk(ulaw[start : start + size])
            if fault == "stall":
                self.connection.recv(1)
            if fault in ("stall", "drop"):
                self.close_connection = True
                return
        self.write_chunk(b"")

    def _parse_ssml(self, body):
        formats = [self.headers.get(name) for name in ("Content-Type", "X-Microsoft-OutputFormat")]
        has_user_agent = bool(self.headers.get("User-Agent"))
        if formats != ["application/ssml+xml", "raw-8khz-8bit-mono-mulaw"] or not has_user_agent:
            raise ValueError("A header is missing or wrong.")
        root = ElementTree.fromstring(body)
        self.server.ssml_documents.append(root)
        tags = [element.tag.removeprefix(SSML_NAMESPACE) for element in root.iter()]
        if root.tag != f"{SSML_NAMESPACE}speak" or tags[1:] not in (["voice"], ["voice", "prosody"]):
            raise ValueError(f"Unexpected elements: {tags}")
        if not (root.attrib["{http://www.w3.org/XML/1998/namespace}lang"] and root[0].attrib["name"]):
            raise ValueError("The language or the voice is empty.")
        return "".join(root.itertext())

    def _reject_request(self, reason):
        self.server.validation_errors.append(reason)
        self.send_body(status=400)


class FakeAzureSttStream(FakeWebSocketSttStream):
    def __init__(self, server, socket, query):
        super().__init__(server, socket)
        self.query = query
        self.contexts = {}  # By request ID. Each turn has its own ID.
        self._is_configured = False
        self._turn_id = None
        self._finished_turns = set()

    def _on_open(self):
        if not ("cid" in self.query or re.fullmatch(r"[a-z]{2,3}-[A-Z]{2}", self.query.get("language", ""))):
            self._reject_request("Invalid 'language' query parameter.")

    def _on_text(self, text):
        headers, body = split_text(text)
        path = self._get_message_path(headers)
        self.received.append({"path": path, **body})
        if path == "speech.config" and "system" in body["context"]:
            self._is_configured = True
        elif path == "speech.context" and self._is_configured:
            self.contexts[headers["X-RequestId"]] = body
        elif path != "telemetry":
            self._reject_request(f"Unexpected message: {path}")

    def _on_binary(self, data):
        headers, body = split_binary(data)
        request_id = headers["X-RequestId"]
        if (
            self._get_message_path(headers) != "audio"
            or request_id not in self.contexts
            or len(body) > 8192
            or len(body) % 2
        ):
            self._reject_request("Invalid audio message.")
        elif request_id in self._finished_turns:
            pass  # The audio was in flight when the turn ended.
        elif request_id != self._turn_id:
            self._begin_turn(request_id, body)
        elif body:
            ulaw = g711.encode(np.frombuffer(body, "<i2"))
            for start in range(0, len(ulaw), FRAME_BYTES):
                if self._turn_id:
                    self._receive_audio(ulaw[start : start + FRAME_BYTES])
        else:
            self._words += filter(None, [self._recognizer.flush()])
            self._send_phrase("Success" if self._words else "EndOfDictation", self._recognizer.seconds)
            self._end_turn()

    def _get_message_path(self, headers):
        datetime.fromisoformat(headers["X-Timestamp"])
        return headers["Path"] if _GUID.fullmatch(headers["X-RequestId"]) else "a wrong X-RequestId"

    def _begin_turn(self, request_id, header):
        if self._turn_id or len(header) != 44 or header[:4] + header[8:16] != b"RIFFWAVEfmt ":
            self._reject_request("A turn must begin with a WAV header, after the last has ended.")
        elif struct.unpack_from("<HHIIHH", header, 20) != (1, 1, 8000, 16000, 2, 16):
            self._reject_request("The double accepts only 16-bit samples at 8 kHz.")
        else:
            detection = self.contexts[request_id].get("phraseDetection", {})
            segmentation = detection.get("conversation", {}).get("segmentation", {})
            self._endpointing_seconds = segmentation.get("segmentationSilenceTimeoutMs", 500) / 1000
            self._turn_id = request_id
            self._words = []
            self._turn_start = self._recognizer.seconds
            self._finalized_until = self._turn_start
            self._send_event("turn.start", context={"serviceTag": "0" * 32})

    def _on_frame(self, word):
        now = self._recognizer.seconds
        silence_seconds = self._recognizer.silence_seconds
        if word:
            self._words.append(word)
            interim_text = " ".join(buffered_word.text for buffered_word in self._words)[:-1]
            self._send_event(
                "speech.hypothesis", Text=interim_text, **self._build_span(self._words[0].start, now)
            )
        if self._words and silence_seconds >= self._endpointing_seconds:
            self._send_phrase("Success", self._words[-1].end)
        elif not self._words and silence_seconds and now - self._finalized_until >= 2:
            self._send_phrase("InitialSilenceTimeout", now)
        if now - self._turn_start >= self._server.turn_seconds:
            self._recognizer.flush()
            self._end_turn()

    def _send_phrase(self, status, end):
        words = self._words
        self._words = []
        text = {"DisplayText": " ".join(word.text for word in words)} if words else {}
        span = self._build_span(words[0].start if words else self._finalized_until, end)
        self._finalized_until = end
        self._send_event("speech.phrase", RecognitionStatus=status, **text, **span)

    def _build_span(self, start, end):
        return {"Offset": round((start - self._turn_start) * 1e7), "Duration": round((end - start) * 1e7)}

    def _end_turn(self):
        self._send_event(
            "speech.endDetected",
            Offset=self._build_span(self._finalized_until, self._finalized_until)["Offset"],
        )
        self._send_event("turn.end")
        self._finished_turns.add(self._turn_id)
        self._turn_id = None

    def _on_idle_timeout(self):
        self._close(1000, "Exceeded maximum websocket connection idle duration")

    def _on_duration_limit(self):
        self._close(1000, "Exceeded maximum websocket connection duration")

    def _reject_request(self, reason):
        self._server.validation_errors.append(reason)
        self._close(1007, reason)

    def _send_event(self, path, **body):
        head = f"X-RequestId:{self._turn_id}\r\nContent-Type:application/json; charset=utf-8\r\nPath:{path}"
        self._send_text(f"{head}\r\n\r\n{json.dumps(body)}")
