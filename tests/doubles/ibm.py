"""A fake of IBM Watson Speech to Text and its IAM token service. It recognizes the tone words of `stt_base`.

with IbmServer() as ibm:  # The hub needs AIHUB_ALLOW_NETWORKS=127.0.0.0/8.
    ...  # Give a provider ibm.url and ibm.key.
    assert ibm.batch_requests[0]["model"] == ["en-US_Telephony"]
"""

import json
import re
import time
import uuid
from urllib.parse import parse_qs, urlsplit

import jwt

from tests.doubles.batch_stt_base import recognize_words
from tests.doubles.http_server import LoopbackHandler, LoopbackServer

INSTANCE_PATH = "/instances/double"
MODELS = ("en-US_Telephony", "en-GB_Telephony", "de-DE_Telephony", "ar-MS_Telephony", "en-US_Multimedia")

_FAULT_STATUSES = {"rate_limit": 429, "outage": 503}
_SIGNING_KEY = jwt.Key.load("s" * 32, "HS256")


class IbmServer(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.url = self.origin + INSTANCE_PATH
        self.key = f"ibm-{uuid.uuid4().hex}"
        self.token_ttl_seconds = 3600
        self.tokens = []
        self.batch_requests = []  # The query of each request.
        self.validation_errors = []
        self.faults = []

    def inject_fault(self, fault, times=1):
        """Make the next `times` requests fail with "rate_limit", "outage", "stall" or "drop"."""
        self.faults += [fault] * times


class _Handler(LoopbackHandler):
    def handle_request(self, body):
        address = urlsplit(self.path)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if (self.command, address.path) == ("POST", "/identity/token"):
            self._issue_token(parse_qs(body.decode()))
        elif token not in self.server.tokens:
            self._reject_request(401, f"Unauthorized: {token}")
        elif self.server.faults and self.server.faults[0] not in _FAULT_STATUSES:
            self.abort_response(self.server.faults.pop(0), b"{")
        elif self.server.faults:
            self._reject_request(_FAULT_STATUSES[self.server.faults.pop(0)], "Not now.")
        elif (self.command, address.path) == ("GET", f"{INSTANCE_PATH}/v1/models"):
            self._send_json({"models": [{"name": name} for name in MODELS]})
        elif (self.command, address.path) == ("POST", f"{INSTANCE_PATH}/v1/recognize"):
            self._recognize_audio(parse_qs(address.query), body)
        else:
            self._reject_request(404, "Not Found")

    def _issue_token(self, form):
        is_api_key_grant = form.get("grant_type") == ["urn:ibm:params:oauth:grant-type:apikey"]
        if not is_api_key_grant or form["apikey"] != [self.server.key]:
            message = f"Provided API key could not be found: {form['apikey'][0]}"
            self._send_json({"errorCode": "BXNIM0415E", "errorMessage": message}, 400)
            return
        now = int(time.time())
        seconds = self.server.token_ttl_seconds
        token = jwt.encode({"iat": now, "exp": now + seconds}, _SIGNING_KEY)
        self.server.tokens.append(token)
        self._send_json(
            {
                "access_token": token,
                "token_type": "Bearer",
                "expires_in": seconds,
                "expiration": now + seconds,
            }
        )

    def _recognize_audio(self, query, ulaw):
        self.server.batch_requests.append(query)
        if not re.fullmatch(r"audio/mulaw; ?rate=8000", self.headers["Content-Type"]) or len(ulaw) < 100:
            self.server.validation_errors.append(
                "The double accepts only 100 bytes or more of mu-law at 8 kHz."
            )
            self._reject_request(400, self.server.validation_errors[-1])
        elif query["model"][0] not in MODELS:
            self._reject_request(404, f"Model {query['model'][0]} not found")
        else:
            words = recognize_words(ulaw)
            alternative = {"transcript": "".join(f"{word.text} " for word in words), "confidence": 0.9}
            if query.get("timestamps") == ["true"]:
                alternative["timestamps"] = words
            self._send_json(
                {
                    "result_index": 0,
                    "results": [{"final": True, "alternatives": [alternative]}] if words else [],
                }
            )

    def _reject_request(self, status, message):
        self._send_json({"code": status, "error": message}, status)

    def _send_json(self, document, status=200):
        self.send_body(json.dumps(document).encode(), status, {"Content-Type": "application/json"})
