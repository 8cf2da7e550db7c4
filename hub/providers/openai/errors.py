"""Error mappings for OpenAI and compatible servers."""

import re
from collections.abc import Mapping
from typing import ClassVar

from hub.providers import error_mapping
from hub.providers.error_mapping import (
    CONTEXT_TOO_LONG,
    INVALID_API_KEY,
    NO_CREDIT,
    NOT_FOUND,
    RATE_LIMITED,
    ErrorMapping,
)

# Servers share no error code for this. OpenAI's "request too large" means that one request exceeds the
# tokens-per-minute limit.
_CONTEXT_LENGTH_PATTERN = re.compile(
    r"context[ _](length|size|window)|maximum model length|prompt is too long|request too large for",
    re.IGNORECASE,
)
_TOOLS_UNSUPPORTED = ErrorMapping(
    "takes no tools with this model while it reasons. Take reasoning_effort out of the advanced options, "
    "or choose a model that can do without reasoning, such as gpt-5.4-mini."
)


class OpenAIApiError(error_mapping.VendorApiError):
    bad_request_mapping = ErrorMapping("refused the request. Check the model, the voice and the tools.")
    mappings: ClassVar[Mapping[str | int, ErrorMapping]] = {
        "invalid_api_key": INVALID_API_KEY,
        "authentication_error": INVALID_API_KEY,
        "insufficient_quota": NO_CREDIT,
        "rate_limit_exceeded": RATE_LIMITED,
        "rate_limit_error": RATE_LIMITED,
        "model_not_found": NOT_FOUND,
        "session_expired": ErrorMapping(
            "ended the session at its time limit. Keep calls shorter.", retryable=True
        ),
        "invalid_request_error": bad_request_mapping,
    }

    def get_mapping(self) -> ErrorMapping:
        if "tools with reasoning_effort are not supported" in self.message:
            return _TOOLS_UNSUPPORTED
        if _CONTEXT_LENGTH_PATTERN.search(f"{self.code} {self.type} {self.message}"):
            return CONTEXT_TOO_LONG
        return super().get_mapping()

    def find_rejected_parameters(self, parameters: Mapping[str, object]) -> dict[str, str]:
        """Return the `parameters` that this error rejects, by name.

        Each maps to `name=value` if only its value was rejected, or else to `name`.
        """
        return {
            name: f"{name}={value}" if f"not support '{value}'" in self.message else name
            for name, value in parameters.items()
            if self.status in (400, 422) and name in (self.param or self.message)
        }


class OpenAIErrorTranslator(error_mapping.ErrorTranslator):
    secret_patterns = (r"sk-[\w-]*\*{3,}\w*",)
