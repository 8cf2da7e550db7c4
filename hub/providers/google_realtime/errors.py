"""Error mappings for Gemini. On a WebSocket, an error is a close code and a reason."""

import re

from hub.providers.error_mapping import (
    ACCESS_DENIED,
    INVALID_API_KEY,
    NO_CREDIT,
    NOT_FOUND,
    RATE_LIMITED,
    ErrorMapping,
    VendorApiError,
)

_BAD_REQUEST = ErrorMapping(
    "refused the request. Check the model, the voice, the thinking level and the tools."
)
_MAPPINGS_BY_PATTERN = {
    r"API key (not valid|expired|was reported)|unregistered callers|invalid authentication": INVALID_API_KEY,
    r"credits are depleted|spending cap|billing (is |account is )?(disabled|not enabled)": NO_CREDIT,
    r"quota|resource.*exhausted": RATE_LIMITED,
    r"models/\S+ is not found|not supported for bidi": NOT_FOUND,
    r"permission|has not been used in project|are blocked|location is not supported": ACCESS_DENIED,
}


class GeminiApiError(VendorApiError):
    mappings = {"1007": _BAD_REQUEST}  # Any other close code is treated as transient.
    bad_request_mapping = _BAD_REQUEST

    def get_mapping(self) -> ErrorMapping:
        for pattern, mapping in _MAPPINGS_BY_PATTERN.items():
            if re.search(pattern, self.message, re.IGNORECASE):
                return mapping
        return super().get_mapping()
