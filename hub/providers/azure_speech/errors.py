"""Error mappings for Azure Speech."""

from hub.providers.error_mapping import RATE_LIMITED, ErrorMapping, VendorApiError

_BAD_REQUEST = ErrorMapping("refused the request. Check the language, the voice and the other settings.")
_FORBIDDEN = ErrorMapping("denied access. Check the resource's quota and its network rules.")


class AzureSpeechApiError(VendorApiError):
    """An error whose `code` is a phrase's `RecognitionStatus` or a WebSocket close code."""

    mappings = {
        401: ErrorMapping("refused the API key. Check it, and that the region is its resource's."),
        403: _FORBIDDEN,
        "Forbidden": _FORBIDDEN,
        "TooManyRequests": RATE_LIMITED,
        "BadRequest": _BAD_REQUEST,
        "1007": _BAD_REQUEST,
    }
    bad_request_mapping = _BAD_REQUEST
