"""A fake of Google Cloud Speech-to-Text: a real grpcio server with Google's own protobuf classes.

    with GoogleSpeechServer() as google:  # The hub needs AIHUB_ALLOW_NETWORKS=127.0.0.0/8.
        ...  # Give a provider google.url and google.credentials, and send encode_words("one two").
        assert google.streams[0].config.language_code == "en-US"

`service_account` holds alternative credentials, whose JWTs google-auth verifies. "thirteen" counts as
profanity. A TCP relay in front of the server drops connections. grpcio cannot run under gevent.
"""

import functools
import json
import math
import os
import queue
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from socketserver import BaseRequestHandler
from types import SimpleNamespace

# grpcio's fork handlers would otherwise run for every subprocess that a test starts.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from google.auth import jwt
from google.cloud.speech_v1 import (
    RecognitionConfig,
    RecognizeRequest,
    RecognizeResponse,
    StreamingRecognizeRequest,
    StreamingRecognizeResponse,
)

from tests.doubles.batch_stt_base import format_sentence, recognize_words
from tests.doubles.http_server import LoopbackServer
from tests.doubles.stt_base import FRAME_BYTES, SttServerMixin, ToneRecognizer

EMAIL = "hub@double.iam.gserviceaccount.com"
PAUSE_SECONDS = 0.4

_FAULT_STATUSES = {"rate_limit": grpc.StatusCode.RESOURCE_EXHAUSTED, "outage": grpc.StatusCode.UNAVAILABLE}


@functools.cache
def get_private_key(_name="default"):
    """Return the RSA key of that name, generating it on first use."""
    return rsa.generate_private_key(65537, 2048)


def build_key_file(key=None, **overrides):
    """Build a service account key file like those from the Google Cloud console."""
    pem = (key or get_private_key()).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    fields = {"type": "service_account", "private_key_id": "k1", "private_key": pem, "client_email": EMAIL}
    return json.dumps(fields | overrides, indent=2) + "\n"


class GoogleSpeechServer(SttServerMixin, LoopbackServer):
    idle_timeout_seconds = 10
    max_stream_seconds = 305

    def __init__(self, certificate=None):
        super().__init__(_TcpRelay)
        self.url = f"https://localhost:{self.port}" if certificate else self.origin
        self.key = "AIzaDouble0123456789"
        self.credentials = {"api_key": self.key}
        self.clients = {}  # Client sockets, by the source port of the relay's upstream connection.
        self.faults = []
        self.batch_requests = []  # The config of each Recognize call.
        self.relay_enabled = threading.Event()  # While it is clear, the relay forwards nothing.
        self.relay_enabled.set()
        streaming_method = grpc.stream_stream_rpc_method_handler(
            self._recognize_stream, StreamingRecognizeRequest.deserialize
        )
        batch_method = grpc.unary_unary_rpc_method_handler(
            self._recognize_batch, RecognizeRequest.deserialize, RecognizeResponse.serialize
        )
        service = grpc.method_handlers_generic_handler(
            "google.cloud.speech.v1.Speech",
            {"StreamingRecognize": streaming_method, "Recognize": batch_method},
        )
        # Without BDP probing, the flow-control window stays at 64 KB, so clients must respect it.
        self._grpc = grpc.server(ThreadPoolExecutor(64), [service], options=[("grpc.http2.bdp_probe", 0)])
        if certificate:
            pem = certificate.read_bytes()
            self.grpc_port = self._grpc.add_secure_port(
                "127.0.0.1:0", grpc.ssl_server_credentials([(pem, pem)])
            )
        else:
            self.grpc_port = self._grpc.add_insecure_port("127.0.0.1:0")

    @property
    def service_account(self):
        return {"api_key": build_key_file()}

    def inject_fault(self, fault, times=1):
        """Make the next `times` calls fail with "rate_limit" or "outage".

        Streams also support "garbage", and unary calls "stall" and "drop".
        """
        self.faults += [fault] * times

    def __enter__(self):
        self._grpc.start()
        return super().__enter__()

    def __exit__(self, *_):
        self.relay_enabled.set()
        self._grpc.stop(0).wait()
        super().__exit__()

    def _recognize_stream(self, requests, context):
        self._authenticate(context)
        requests = self._iter_with_idle_timeout(requests, context)
        streaming_config = next(requests, StreamingRecognizeRequest()).streaming_config
        config = streaming_config.config
        stream = SimpleNamespace(config=config, audio=bytearray())
        self.streams.append(stream)
        if self._validate_config(config, context) == "garbage":
            yield b"\xff\xff"
        for words, is_final in self._iter_results(
            self._iter_frames(requests, stream.audio, context), context
        ):
            if words and not self.is_muted and (is_final or streaming_config.interim_results):
                yield _build_response(words, is_final, config)
        while self.is_muted and context.is_active():
            self.stopping.wait(0.02)

    def _recognize_batch(self, request, context):
        self._authenticate(context)
        self.batch_requests.append(request.config)
        self._apply_fault(self._validate_config(request.config, context), context)
        self._require(context, len(request.audio.content) <= 60 * 8000, "Sync input too long.")
        words = recognize_words(request.audio.content)
        timed_words = [
            {"word": text, "start_time": timedelta(seconds=start), "end_time": timedelta(seconds=end)}
            for text, start, end in words
            if request.config.enable_word_time_offsets
        ]
        return RecognizeResponse(
            results=[{"alternatives": [{"transcript": format_sentence(words), "words": timed_words}]}]
            if words
            else []
        )

    def _apply_fault(self, fault, context):
        if fault == "drop":
            self.clients[int(context.peer().rpartition(":")[2])].shutdown(socket.SHUT_RDWR)
        while fault == "stall" and context.is_active():
            self.stopping.wait(0.02)

    def _validate_config(self, config, context):
        """Validate `config`, and return an injected fault that the caller must apply."""
        audio = (config.encoding, config.sample_rate_hertz)
        self._require(context, audio == (RecognitionConfig.AudioEncoding.MULAW, 8000), "Bad encoding.")
        self._require(context, "-" in config.language_code, "Bad language code.")
        return self._pop_fault(context)

    def _pop_fault(self, context):
        fault = self.faults.pop(0) if self.faults else None
        if fault in _FAULT_STATUSES:
            context.abort(_FAULT_STATUSES[fault], "Not now.")
        return fault

    def _iter_frames(self, requests, audio, context):
        processed_bytes = 0
        for request in requests:
            self._require(context, 0 < len(request.audio_content) <= 25_600, "Bad audio.")
            audio += request.audio_content
            while len(audio) - processed_bytes >= FRAME_BYTES:
                processed_bytes += FRAME_BYTES
                yield bytes(audio[processed_bytes - FRAME_BYTES : processed_bytes])

    def _iter_results(self, frames, context):
        """Yield the words of the current sentence and whether it is final, whenever either changes."""
        recognizer = ToneRecognizer()
        words = []
        drop_at = self.drop_times.popleft() if self.drop_times else math.inf
        for frame in frames:
            if word := recognizer.process_frame(frame):
                words.append(word)
                yield words, False
            if recognizer.silence_seconds == PAUSE_SECONDS:
                yield words, True
                words = []
            if recognizer.seconds >= drop_at:
                self._apply_fault("drop", context)
                return
            if recognizer.seconds >= self.max_stream_seconds:
                context.abort(grpc.StatusCode.OUT_OF_RANGE, "Exceeded maximum allowed stream duration.")
        yield [*words, *filter(None, [recognizer.flush()])], True

    def _authenticate(self, context, service="speech"):
        metadata = dict(context.invocation_metadata())
        if token := metadata.get("authorization", "").removeprefix("Bearer "):
            public_key = (
                get_private_key().public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
            )
            with suppress(ValueError):
                claims = jwt.decode(token, {"k1": public_key}, audience=f"https://{service}.googleapis.com/")
                if claims["iss"] == claims["sub"] == EMAIL and claims["exp"] - claims["iat"] <= 3600:
                    return
            context.abort(grpc.StatusCode.UNAUTHENTICATED, f"Invalid credentials: {token}")
        key = metadata.get("x-goog-api-key")
        if key != self.key:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"API key not valid: {key}")

    def _iter_with_idle_timeout(self, requests, context):
        request_queue = queue.Queue()

        def read_requests():
            with suppress(grpc.RpcError):
                for request in requests:
                    request_queue.put(request)
            request_queue.put(None)

        threading.Thread(target=read_requests, daemon=True).start()
        try:
            while (request := request_queue.get(timeout=self.idle_timeout_seconds)) is not None:
                yield request
        except queue.Empty:
            context.abort(
                grpc.StatusCode.OUT_OF_RANGE, "Audio Timeout Error: Long duration elapsed without audio."
            )

    def _require(self, context, condition, message):
        if not condition:
            self.validation_errors.append(message)
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, message)


def _build_response(words, is_final, config):
    texts = ["t***" if config.profanity_filter and word.text == "thirteen" else word.text for word in words]
    end = {"result_end_time": timedelta(seconds=words[-1].end)}
    if is_final:
        timed_words = [{"word": word.text, "start_time": timedelta(seconds=word.start)} for word in words]
        alternative = {
            "transcript": " " + " ".join(texts),
            "words": timed_words if config.enable_word_time_offsets else [],
        }
        results = [{"alternatives": [alternative], "is_final": True, **end}]
    else:  # An interim transcript is split over several results, the most stable first.
        results = [{"alternatives": [{"transcript": f" {text}"}], **end} for text in texts]
    return StreamingRecognizeResponse.serialize(StreamingRecognizeResponse(results=results))


class _TcpRelay(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.grpc_port)) as upstream:
            self.server.clients[upstream.getsockname()[1]] = self.request
            peer_sockets = {self.request: upstream, upstream: self.request}
            for sock in peer_sockets:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.server.relay_enabled.wait():
                for readable in select.select(list(peer_sockets), [], [])[0]:
                    data = readable.recv(65536)
                    if not data:
                        return
                    peer_sockets[readable].sendall(data)
