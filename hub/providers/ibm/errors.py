"""Error mappings for IBM Watson and IBM Cloud IAM."""

from typing import Self

import orjson

from hub.providers.error_mapping import INVALID_API_KEY, ErrorMapping, ErrorTranslator, VendorApiError


class IbmApiError(VendorApiError):
    mappings = {
        403: ErrorMapping("denied access. Check that the API key and the URL are of the same instance.")
    }

    @classmethod
    def from_body(cls, status: int, body: bytes) -> Self:
        try:
            payload = orjson.loads(body)
            return cls(str(payload.get("errorMessage") or payload.get("error") or ""), status)
        except ValueError, AttributeError:
            return cls("", status)


class IbmTokenError(IbmApiError):
    """An error response from the IAM token endpoint."""

    mappings = {400: INVALID_API_KEY}


class IbmErrorTranslator(ErrorTranslator):
    secret_patterns = (r"eyJ[\w-]+\.[\w-]+\.[\w-]+",)  # An IAM token, which is a JWT.
