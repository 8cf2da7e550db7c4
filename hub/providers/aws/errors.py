"""Error mappings for AWS."""

from typing import Self

import httpx2
import orjson

from hub.net.websocket_client import HandshakeRejectedError
from hub.providers import error_mapping
from hub.providers.error_mapping import BAD_REQUEST, RATE_LIMITED, SERVER_ERROR, ErrorMapping

_INVALID_ACCESS_KEY = ErrorMapping(
    "refused the access key. Check it, its secret and its session token in the provider."
)
_ACCESS_DENIED = ErrorMapping(
    "denied access. Allow the key transcribe:StartStreamTranscriptionWebSocket, "
    "and comprehend:DetectSentiment for sentiment."
)
_STREAM_IDLE_TIMEOUT = ErrorMapping("ended a stream that got no audio for too long.", retryable=True)
_POLLY_ACCESS_DENIED = ErrorMapping(
    "denied access. Allow the key polly:SynthesizeSpeech and polly:DescribeVoices."
)
UNSUPPORTED_ENGINE = ErrorMapping(
    "does not have this voice with this engine in this region. "
    "Leave the model empty, or choose another voice."
)


class AwsApiError(error_mapping.VendorApiError):
    mappings = {
        "UnrecognizedClientException": _INVALID_ACCESS_KEY,
        "InvalidSignatureException": ErrorMapping(
            "refused the signature. Check the secret key and the hub's clock."
        ),
        "ExpiredTokenException": ErrorMapping(
            "says that the session token has expired. Enter new credentials."
        ),
        "AccessDeniedException": _ACCESS_DENIED,
        "BadRequestException": BAD_REQUEST,
        "LimitExceededException": RATE_LIMITED,
        "ThrottlingException": RATE_LIMITED,
        "TooManyRequestsException": RATE_LIMITED,
        "InternalFailureException": SERVER_ERROR,
        "ServiceUnavailableException": SERVER_ERROR,
        403: _ACCESS_DENIED,
    }

    @classmethod
    def from_body(cls, status: int, body: bytes, code: str = "") -> Self:
        try:
            fields = {name.lower(): value for name, value in orjson.loads(body).items()}
        except ValueError, AttributeError:
            fields = {}
        code = code or str(fields.get("__type", "")).rpartition("#")[2]
        return cls({"message": fields.get("message"), "code": code}, status)

    def get_mapping(self) -> ErrorMapping:
        """Check the message first, since Transcribe reports unrelated errors as BadRequestException."""
        if "no new audio" in self.message:
            return _STREAM_IDLE_TIMEOUT
        if "signature we calculated" in self.message or "Signature expired" in self.message:
            return self.mappings["InvalidSignatureException"]
        return _ACCESS_DENIED if "not authorized" in self.message else super().get_mapping()


class PollyApiError(AwsApiError):
    bad_request_mapping = ErrorMapping(
        "refused the request. Check the voice, the model and the advanced options."
    )

    @classmethod
    def from_response(cls, response: httpx2.Response | HandshakeRejectedError) -> Self:
        error = super().from_response(response)
        if isinstance(response, httpx2.Response):
            error.code = response.headers.get("x-amzn-errortype", error.code).partition(":")[0]
        return error

    def get_mapping(self) -> ErrorMapping:
        if self.code == "EngineNotSupportedException" or "selected engine" in self.message:
            return UNSUPPORTED_ENGINE
        mapping = super().get_mapping()
        return _POLLY_ACCESS_DENIED if mapping is _ACCESS_DENIED else mapping


class AwsErrorTranslator(error_mapping.ErrorTranslator):
    secret_patterns = (r"(?<=Signature=)[0-9a-f]{64}",)
