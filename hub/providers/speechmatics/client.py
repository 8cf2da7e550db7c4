"""The URLs of Speechmatics' APIs."""

from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.speechmatics.errors import SpeechmaticsApiError


class SpeechmaticsClient(ApiKeyClient):
    api_error_class = SpeechmaticsApiError

    @property
    def discovery_url(self) -> str:
        """The list of features and languages, which needs no API key."""
        return f"{self.url.removesuffix('/v2')}/v1/discovery/features"
