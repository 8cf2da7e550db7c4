"""Error mappings for Google Cloud's speech services."""

from typing import Self

from hub.providers.error_mapping import (
    BAD_REQUEST,
    NOT_FOUND,
    RATE_LIMITED,
    ErrorMapping,
    ErrorTranslator,
    VendorApiError,
)

_INVALID_KEY = ErrorMapping("refused the key. Enter a valid one in the provider's credentials.")
_ACCESS_DENIED = ErrorMapping(
    "denied access. Check that the key's project has billing on, "
    "and the Speech-to-Text API or the Text-to-Speech API, whichever is used."
)
_STREAM_ENDED = ErrorMapping("ended a stream that was idle, too long or too fast.", retryable=True)
# Any other status is treated as transient.
_MAPPINGS_BY_GRPC_STATUS = {
    3: BAD_REQUEST,  # INVALID_ARGUMENT
    5: NOT_FOUND,
    7: _ACCESS_DENIED,  # PERMISSION_DENIED
    8: RATE_LIMITED,  # RESOURCE_EXHAUSTED
    9: _ACCESS_DENIED,  # FAILED_PRECONDITION
    11: _STREAM_ENDED,  # OUT_OF_RANGE
    12: NOT_FOUND,  # UNIMPLEMENTED
    16: _INVALID_KEY,  # UNAUTHENTICATED
}


class GoogleSpeechApiError(VendorApiError):
    mappings = {f"status {code}": mapping for code, mapping in _MAPPINGS_BY_GRPC_STATUS.items()}

    @classmethod
    def from_grpc_status(cls, code: int, message: str) -> Self:
        return cls({"code": f"status {code}", "message": message})

    def get_mapping(self) -> ErrorMapping:
        """Match the message first, since Google reports unrelated errors as INVALID_ARGUMENT."""
        if self.message.startswith(("API key not valid", "API key expired")):
            return _INVALID_KEY
        if "maximum allowed stream duration" in self.message:
            return _STREAM_ENDED
        return super().get_mapping()


class GoogleSpeechErrorTranslator(ErrorTranslator):
    secret_patterns = (r"eyJ[\w-]+\.[\w-]+\.[\w-]+",)  # A service account's JWT.
