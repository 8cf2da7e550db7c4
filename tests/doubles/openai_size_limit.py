"""The OpenAI double with the request size limit, and hooks that inject faults into specific requests.

`request_hooks` maps a request's number, from 1, to a function that runs first. It may block, and may
return a
status and headers to reject the request with. `request_sizes` has the size of every request, even if
rejected.
"""

import json
import threading

from tests.doubles import openai
from tests.doubles.openai_script import build_error

MAX_REQUEST_BYTES = 26_214_400


class SizeLimitedOpenAIServer(openai.OpenAIServer):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.request_hooks = {}
        self.request_sizes = []
        self.lock = threading.Lock()

    @property
    def transcription_requests(self):
        """The transcription requests that were not rejected."""
        return self.get_requests("audio/transcriptions")


class _Handler(openai._Handler):
    def handle_request(self, body):
        with self.server.lock:
            self.server.request_sizes.append(len(body))
            hook = self.server.request_hooks.get(len(self.server.request_sizes), lambda: None)
        rejection = (413, {}) if len(body) > MAX_REQUEST_BYTES else hook()
        if rejection:
            self.send_body(json.dumps({"error": build_error("Refused.")}).encode(), *rejection)
        else:
            super().handle_request(body)
