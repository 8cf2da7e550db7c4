"""The base of the doubles: a threaded HTTP server on loopback, with optional TLS."""

import datetime
import socket
import ssl
import sys
import threading
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from websockets.utils import accept_key


def create_certificate(directory, name="localhost"):
    """Write a self-signed certificate and its key to one file, and return the path.

    Set `SSL_CERT_FILE` to that path to trust it.
    """
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    now = datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private_pem = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = directory / f"{name}.pem"
    path.write_bytes(certificate.public_bytes(pem) + private_pem)
    return path


class LoopbackHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self, body):
        raise NotImplementedError

    def do_GET(self):
        self.handle_request(self.rfile.read(int(self.headers.get("Content-Length", 0))))

    def do_POST(self):
        self.do_GET()

    def start_response(self, status=200, headers=()):
        """Start a chunked response."""
        self.send_response(status)
        if status in (429, 503) and self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        for name, value in {**dict(headers), "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()

    def write_chunk(self, chunk):
        """Send `chunk`. An empty chunk ends the response."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def send_body(self, body=b"", status=200, headers=()):
        self.start_response(status, headers)
        if body:
            self.write_chunk(body)
        self.write_chunk(b"")

    def abort_response(self, fault, first_chunk, headers=()):
        """Send `first_chunk`, then drop the connection.

        If `fault` is "stall", wait for the client to disconnect instead.
        """
        self.start_response(headers=headers)
        self.write_chunk(first_chunk)
        if fault == "stall":
            self.connection.recv(1)
        self.close_connection = True

    def upgrade_to_websocket(self):
        """Accept the WebSocket upgrade. The caller then uses `self.connection` for frames."""
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", accept_key(self.headers["Sec-WebSocket-Key"]))
        self.end_headers()
        self.close_connection = True

    def log_message(self, *_):
        pass


class LoopbackServer(ThreadingHTTPServer):
    """A server that runs inside a `with` block, and fails on exit if a handler raised."""

    daemon_threads = False
    request_queue_size = 512
    retry_after = None  # The Retry-After header of 429 and 503 responses.

    def __init__(self, handler, certificate=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.origin = f"https://localhost:{self.port}" if certificate else f"http://127.0.0.1:{self.port}"
        self.connections = []  # Every accepted socket.
        self.stopping = threading.Event()
        self._crashes = []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    @property
    def open_connection_count(self):
        return sum(connection.fileno() >= 0 for connection in self.connections)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        for connection in self.connections:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self.server_close()
        assert not self._crashes, self._crashes[0]

    def verify_request(self, request, _):
        self.connections.append(request)
        return True

    def handle_error(self, *_):
        if not isinstance(sys.exception(), OSError):  # A client may disconnect at any time.
            self._crashes.append(traceback.format_exc())
