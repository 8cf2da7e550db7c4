"""The URL and authentication of an Azure OpenAI resource."""

import re

from hub.providers.azure_openai.errors import AzureOpenAIApiError
from hub.providers.openai.client import OpenAICompatibleClient

# The paths that Azure's portal shows after a resource's endpoint.
_PORTAL_PATH = re.compile(r"(?<!/)/(openai(/(v1|deployments)(/.*)?)?|api/projects/.*)$")


class AzureOpenAIClient(OpenAICompatibleClient):
    api_error_class = AzureOpenAIApiError

    @property
    def base_url(self) -> str:
        """The resource's `/openai/v1` API, which needs no `api-version`."""
        return _PORTAL_PATH.sub("", self.url) + "/openai/v1"

    @property
    def auth_headers(self) -> dict[str, str]:
        return {"api-key": self.api_key}
