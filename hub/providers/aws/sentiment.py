"""Sentiment of final transcripts, from Amazon Comprehend, with a bound on the latency that it adds."""

import logging
import threading
import time
from queue import Empty, Queue
from typing import get_args

import orjson

from hub.core.errors import ProviderError
from hub.core.speech_types import Sentiment
from hub.net import http_client
from hub.providers.aws.auth import AwsSigner
from hub.providers.aws.errors import AwsApiError
from hub.providers.client import TraceCallback
from hub.providers.error_mapping import ErrorTranslator
from hub.text.languages import get_base_language

LANGUAGES = ("ar", "de", "en", "es", "fr", "hi", "it", "ja", "ko", "pt", "zh")
RESULT_TIMEOUT_SECONDS = 1.0
# After a failure, requests are skipped for this long, so that consecutive sentences do not each wait.
COOLDOWN_SECONDS = 10.0
REQUEST_TIMEOUT_SECONDS = 5.0
MAX_TEXT_BYTES = 5000
MAX_RESPONSE_BYTES = 100_000

_HEADERS = {
    "content-type": "application/x-amz-json-1.1",
    "x-amz-target": "Comprehend_20171127.DetectSentiment",
}

log = logging.getLogger(__name__)


class ComprehendClient:
    def __init__(
        self,
        url: str,
        locale: str,
        signer: AwsSigner,
        error_translator: ErrorTranslator,
        trace: TraceCallback,
    ) -> None:
        self._url = url
        self._language = "zh-TW" if locale in ("zh-TW", "zh-HK") else get_base_language(locale)
        self._signer = signer
        self._error_translator = error_translator
        self._trace = trace
        self._cooldown_until = 0.0

    def detect_sentiment(self, text: str) -> Sentiment | None:
        """Return the sentiment of `text`, or None on failure or after `RESULT_TIMEOUT_SECONDS`."""
        if time.monotonic() < self._cooldown_until:
            return None
        # A thread enforces the overall deadline: HTTP timeouts apply to each step, and not to DNS.
        results: Queue[Sentiment | ProviderError] = Queue()
        threading.Thread(target=lambda: results.put(self._try_request(text)), daemon=True).start()
        try:
            result = results.get(timeout=RESULT_TIMEOUT_SECONDS)
        except Empty:
            result = ProviderError("Amazon Comprehend did not answer in time.")
        if not isinstance(result, ProviderError):
            return result
        self._cooldown_until = time.monotonic() + COOLDOWN_SECONDS
        self._trace("received", {"type": "DetectSentiment", "error": str(result)})
        log.warning("Sending a transcript without sentiment: %s", result)
        return None

    def _try_request(self, text: str) -> Sentiment | ProviderError:
        try:
            with self._error_translator.translate_errors():
                return self._request_sentiment(text.encode()[:MAX_TEXT_BYTES].decode(errors="ignore"))
        except ProviderError as error:
            return error

    def _request_sentiment(self, text: str) -> Sentiment:
        body = orjson.dumps({"Text": text, "LanguageCode": self._language})
        headers = self._signer.sign_headers("comprehend", "POST", self._url, _HEADERS, body)
        request = http_client.get_guarded_client().stream(
            "POST", self._url, content=body, headers=headers, timeout=REQUEST_TIMEOUT_SECONDS
        )
        with request as response:
            http_client.limit_response(
                response, max_bytes=MAX_RESPONSE_BYTES, timeout_seconds=REQUEST_TIMEOUT_SECONDS
            )
            content = response.read()
        if response.status_code != 200:
            raise AwsApiError.from_response(response)
        sentiment: Sentiment = orjson.loads(content)["Sentiment"]
        if sentiment not in get_args(Sentiment):
            raise ValueError("the sentiment is none of the four")
        return sentiment
