"""Error mappings for xAI."""

import re

from hub.providers.error_mapping import INVALID_API_KEY, NO_CREDIT, ErrorMapping
from hub.providers.openai.errors import OpenAIApiError


class XaiApiError(OpenAIApiError):
    def get_mapping(self) -> ErrorMapping:
        """Match the message first: an invalid key gets HTTP 400, and exhausted credit gets 403 or 429."""
        if re.search(r"incorrect api key|no api key", self.message, re.IGNORECASE):
            return INVALID_API_KEY
        if re.search(r"credits|spending limit", self.message):
            return NO_CREDIT
        return super().get_mapping()
