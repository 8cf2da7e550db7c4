"""Error mappings for Speechmatics."""

from hub.providers.error_mapping import (
    ACCESS_DENIED,
    BAD_REQUEST,
    INVALID_API_KEY,
    NO_CREDIT,
    ErrorMapping,
    VendorApiError,
)

_INVALID_FIELDS = ("message", "model", "language", "config", "audio_type", "output_format")


class SpeechmaticsApiError(VendorApiError):
    mappings = {
        **{f"invalid_{field}": BAD_REQUEST for field in _INVALID_FIELDS},
        "protocol_error": BAD_REQUEST,
        "not_authorised": INVALID_API_KEY,
        "not_allowed": ACCESS_DENIED,
        "timelimit_exceeded": NO_CREDIT,
        "quota_exceeded": ErrorMapping(
            "is limiting streams at once. Wait, or raise the account's limit.", retryable=True
        ),
    }
