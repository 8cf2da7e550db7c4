"""A fake of a tenant's HTTP API, which records each request and responds as the test specifies."""

import json
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.doubles.http_server import LoopbackHandler, LoopbackServer


class RecordedRequest(NamedTuple):
    method: str
    target: str  # The path and query, as sent.
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


class ApiResponse(NamedTuple):
    body: object = b""  # Anything but bytes is sent as JSON.
    status: int = 200
    headers: dict = {}


HANG = ApiResponse(status=-1)  # Never respond.
DROP = ApiResponse(status=-2)  # Close the connection without a response.


class HttpApiServer(LoopbackServer):
    """A server whose `respond` maps a `RecordedRequest` to an `ApiResponse`, or to just a body."""

    def __init__(self, respond=lambda request: b"OK"):
        super().__init__(_Handler)
        self.respond = respond
        self.requests = []


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = RecordedRequest(self.command, self.path, headers, body)
        self.server.requests.append(request)
        response = self.server.respond(request)
        if not isinstance(response, ApiResponse):
            response = ApiResponse(response)
        if response is HANG:
            self.server.stopping.wait()
        if response is HANG or response is DROP:
            self.close_connection = True
        else:
            is_bytes = isinstance(response.body, bytes)
            content = response.body if is_bytes else json.dumps(response.body).encode()
            self.send_body(content, response.status, response.headers)

    do_PUT = do_PATCH = do_DELETE = LoopbackHandler.do_POST  # noqa: N815
