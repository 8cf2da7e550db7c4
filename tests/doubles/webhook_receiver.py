"""A fake of a tenant's webhook endpoint."""

from typing import NamedTuple

from standardwebhooks import Webhook

from tests.doubles.http_server import LoopbackHandler, LoopbackServer

SECRET = "whsec_" + "c2VjcmV0" * 4


class WebhookRequest(NamedTuple):
    headers: dict
    body: bytes

    def verify_signature(self, secret=SECRET):
        return Webhook(secret).verify(self.body, self.headers)


class WebhookReceiver(LoopbackServer):
    """A server that responds with `status` and `text`. The status "drip" sends headers forever."""

    def __init__(self):
        super().__init__(_Handler)
        self.requests = []
        self.status = 200
        self.text = b"Thanks"

    @property
    def events(self):
        return [request.verify_signature() for request in self.requests]


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        self.server.requests.append(WebhookRequest(dict(self.headers), body))
        if self.server.status != "drip":
            self.send_body(self.server.text, self.server.status, {"Location": "/elsewhere"})
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not self.server.stopping.wait(0.05):
            self.wfile.write(b"z")
