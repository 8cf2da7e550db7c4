"""A fake of Amazon Transcribe's WebSocket and Comprehend's DetectSentiment.

    with AwsServer() as aws:  # The hub needs AIHUB_ALLOW_NETWORKS=127.0.0.0/8.
        ...  # Give a provider aws.url and aws.credentials, and send encode_words("one two").
        assert aws.streams[0].query["language-code"] == "en-US"

botocore verifies each signature, parses the event stream in both directions, and validates Comprehend's
requests and responses against its service model. It gets explicit credentials, and no client is created.
"ten" is a PIN, "thirteen" is in every vocabulary filter, "one" is positive and "two" is negative.
"""

import functools
import json
import re
import struct
from urllib.parse import parse_qsl, urlencode, urlsplit
from zlib import crc32

import numpy as np
from botocore.auth import SigV4Auth, SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import validate_parameters

from hub.audio import g711
from tests.doubles.http_server import LoopbackHandler, LoopbackServer
from tests.doubles.stt_base import FakeWebSocketSttStream, SttServerMixin

PARAMETER_PATTERNS = {
    "language-code": r"[a-z]{2,3}-[A-Z]{2}",
    "media-encoding": "pcm",
    "sample-rate": "8000",
    "content-identification-type": "PII",
    "content-redaction-type": "PII",
    "pii-entity-types": r"[A-Z_, ]{1,300}",
    "enable-partial-results-stabilization": "true|false",
    "partial-results-stability": "low|medium|high",
    "language-model-name": r"[\w.-]+",
    "vocabulary-name": r"[\w.-]+",
    "vocabulary-filter-name": r"[\w.-]+",
    "vocabulary-filter-method": "remove|mask|tag",
    "show-speaker-label": "true|false",
}
AUDIO_EVENT_HEADERS = {
    ":message-type": "event",
    ":event-type": "AudioEvent",
    ":content-type": "application/octet-stream",
}


KEY_ID = "AKIADOUBLE0123456789"
PAUSE_SECONDS = 0.4

_FAULT_EXCEPTIONS = {"rate_limit": "LimitExceededException", "outage": "ServiceUnavailableException"}


def build_aws_credentials(secret):
    return {"access_key_id": KEY_ID, "secret_access_key": secret}


class AwsServer(SttServerMixin, LoopbackServer):
    idle_timeout_seconds = 15

    def __init__(self, certificate=None):
        super().__init__(_Handler, certificate)
        self.url = self.origin
        self.key = "double/Secret+0123456789"
        self.credentials = build_aws_credentials(self.key)
        self.comprehend_fault = None  # Or "denied", "garbage" or "stall".
        self.sentiment_requests = []
        self.faults = []

    def inject_fault(self, fault, times=1):
        """Make the next `times` streams fail with "rate_limit", "outage" or "garbage"."""
        self.faults += [fault] * times

    @property
    def botocore_credentials(self):
        return Credentials(
            *map(self.credentials.get, ("access_key_id", "secret_access_key", "session_token"))
        )


def encode_event(headers, payload):
    packed_headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in headers.items()
    )
    data = struct.pack(">II", 16 + len(packed_headers) + len(payload), len(packed_headers))
    data += struct.pack(">I", crc32(data)) + packed_headers + payload
    data += struct.pack(">I", crc32(data))
    assert decode_event(data) == (headers, payload)
    return data


def decode_event(data):
    buffer = EventStreamBuffer()
    buffer.add_data(data)
    [message] = buffer
    return message.headers, message.payload


@functools.cache
def _get_detect_sentiment_model():
    model = ServiceModel(Loader().load_service_model("comprehend", "service-2"))
    return model.operation_model("DetectSentiment")


def _compute_signature(auth, request):
    return auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)


class _TranscribeError(Exception):
    pass


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        if self.command == "POST":
            self._handle_comprehend(body)
        elif urlsplit(self.path).path == "/stream-transcription-websocket":
            self.upgrade_to_websocket()
            _TranscribeStream(self.server, self.connection, self.headers["Host"], self.path).run()
        else:
            self.send_body(b"<UnknownOperationException/>", 404)

    def _handle_comprehend(self, body):
        operation = _get_detect_sentiment_model()
        fields = json.loads(body)
        authorization = self.headers["Authorization"]
        assert self.headers["X-Amz-Target"] == f"{operation.metadata['targetPrefix']}.{operation.name}"
        assert self.headers["Content-Type"] == f"application/x-amz-json-{operation.metadata['jsonVersion']}"
        assert self.headers["X-Amz-Security-Token"] == self.server.botocore_credentials.token
        signed_names = re.search(r"SignedHeaders=([^,]+)", authorization)[1].split(";")
        signed_headers = {name: self.headers[name] for name in signed_names}
        request = AWSRequest("POST", self.server.origin + self.path, signed_headers, body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        auth = SigV4Auth(self.server.botocore_credentials, "comprehend", authorization.split("/")[2])
        auth._inject_signature_to_request(request, _compute_signature(auth, request))
        assert request.headers["Authorization"] == authorization
        validate_parameters(fields, operation.input_shape)
        assert fields["LanguageCode"] in operation.input_shape.members["LanguageCode"].enum
        self.server.sentiment_requests.append(fields)
        sentiments = {(1, 0): "POSITIVE", (0, 1): "NEGATIVE", (1, 1): "MIXED", (0, 0): "NEUTRAL"}
        response = {"Sentiment": sentiments["one" in fields["Text"], "two" in fields["Text"]]}
        assert response["Sentiment"] in operation.output_shape.members["Sentiment"].enum
        match self.server.comprehend_fault:
            case "denied":
                self.send_body(
                    json.dumps({"__type": "AccessDeniedException", "Message": "No."}).encode(), 400
                )
            case "garbage":
                self.send_body(b'{"Sentiment": "ELATED"}')
            case "stall":
                self.server.stopping.wait()
            case _:
                self.send_body(json.dumps(response).encode())


class _TranscribeStream(FakeWebSocketSttStream):
    def __init__(self, server, socket, host, path):
        super().__init__(server, socket)
        self._host = host
        self._path = path
        self._words = []
        self._is_rejected = False

    def _on_open(self):
        """Validate the request. Transcribe rejects even an invalid key only after the upgrade."""
        try:
            self._validate_request()
        except _TranscribeError as error:
            self._reject_request(*error.args)

    def _validate_request(self):
        query = dict(parse_qsl(urlsplit(self._path).query))
        credentials = self._server.botocore_credentials
        signature = query.pop("X-Amz-Signature")
        key_id, _, region, *_ = query["X-Amz-Credential"].split("/")
        if (key_id, query.get("X-Amz-Security-Token")) != (credentials.access_key, credentials.token):
            raise _TranscribeError(
                "UnrecognizedClientException", "The security token in the request is invalid."
            )
        parameters = {name: value for name, value in query.items() if not name.startswith("X-Amz-")}
        self.query = parameters
        request = AWSRequest("GET", f"http://{self._host}{urlsplit(self._path).path}?{urlencode(parameters)}")
        request.context["timestamp"] = query["X-Amz-Date"]
        auth = SigV4QueryAuth(credentials, "transcribe", region, expires=300)
        auth._modify_request_before_signing(request)
        if signature != _compute_signature(auth, request):
            raise _TranscribeError(
                "BadRequestException", f"The request signature we calculated does not match: {self._path}"
            )
        self.region = region
        for name, value in parameters.items():
            self._require(
                re.fullmatch(PARAMETER_PATTERNS.get(name, "(?!)"), value), f"{name} cannot be {value}."
            )
        self._require(
            {"language-code", "media-encoding", "sample-rate"} <= parameters.keys(), "A parameter is missing."
        )
        pii_mode_count = len({"content-identification-type", "content-redaction-type"} & parameters.keys())
        self._require(
            pii_mode_count == 1 or not (pii_mode_count or "pii-entity-types" in parameters),
            "The PII parameters do not fit.",
        )
        fault = self._server.faults.pop(0) if self._server.faults else None
        if fault in _FAULT_EXCEPTIONS:
            raise _TranscribeError(_FAULT_EXCEPTIONS[fault], "Not now.")
        if fault == "garbage":
            self._send_binary(b"not a frame of an event stream")

    def _require(self, condition, message):
        if not condition:
            self._server.validation_errors.append(message)
            raise _TranscribeError("BadRequestException", message)

    def _on_binary(self, data):
        headers, pcm = decode_event(data)
        assert headers == AUDIO_EVENT_HEADERS
        assert len(pcm) <= 16_000, f"an event may hold at most 1 s of audio, but has {len(pcm)} bytes"
        if pcm and not self._is_rejected:
            self._receive_audio(g711.encode(np.frombuffer(pcm, "<i2")))
        else:
            self._words += filter(None, [self._recognizer.flush()])
            self._send_result(is_final=True)
            self._close(1000)

    def _on_frame(self, word):
        if word:
            self._words.append(word)
            self._send_result(is_final=False)
        if self._recognizer.silence_seconds == PAUSE_SECONDS:
            self._send_result(is_final=True)

    def _on_idle_timeout(self):
        self._reject_request(
            "BadRequestException", "Your request timed out because no new audio was received."
        )
        self._close(1000)

    def _on_duration_limit(self):
        self._reject_request("LimitExceededException", "The audio is longer than a stream may be.")
        self._close(1000)

    def _reject_request(self, exception_type, message):
        self._is_rejected = True
        self._send_frame(
            {":message-type": "exception", ":exception-type": exception_type}, {"Message": message}
        )

    def _send_result(self, is_final):
        if self._words:
            event = {"Transcript": {"Results": [self._build_result(self._words, is_final)]}}
            self._send_frame({":message-type": "event", ":event-type": "TranscriptEvent"}, event)
        if is_final:
            self._words = []

    def _build_result(self, words, is_final):
        filter_method = self.query.get("vocabulary-filter-method")
        items = []
        entities = []
        for text, start, end in words:
            times = {"StartTime": start, "EndTime": end}
            is_filtered = bool(filter_method) and text == "thirteen"
            if is_final and text == "ten" and any(name.startswith("content-") for name in self.query):
                text = "[PIN]" if "content-redaction-type" in self.query else text
                entities.append({"Category": "PII", "Type": "PIN", "Content": text, **times})
            if not (is_filtered and filter_method == "remove"):
                text = "***" if is_filtered and filter_method == "mask" else text
                items.append(
                    {"Type": "pronunciation", "Content": text, "VocabularyFilterMatch": is_filtered, **times}
                )
        alternative = {
            "Transcript": " ".join(item["Content"] for item in items),
            "Items": items,
            "Entities": entities,
        }
        times = {"StartTime": words[0].start, "EndTime": words[-1].end}
        return {
            "ResultId": str(words[0].start),
            "IsPartial": not is_final,
            "Alternatives": [alternative],
            **times,
        }

    def _send_frame(self, headers, document):
        self._send_binary(
            encode_event(headers | {":content-type": "application/json"}, json.dumps(document).encode())
        )

    def _send_binary(self, data):
        if self._is_open and not self._server.is_muted:
            self._protocol.send_binary(data)
            self._flush()
