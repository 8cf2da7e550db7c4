"""The endpoints and authentication of an Azure Speech resource."""

import re
from typing import Literal
from urllib.parse import urlsplit

from hub.core.errors import ProviderError
from hub.providers.azure_speech.errors import AzureSpeechApiError
from hub.providers.common.api_key_client import ApiKeyClient

# The default URL. It is never requested: `build_base_url` replaces it with the region's host.
REGIONAL_URL_PLACEHOLDER = "https://api.cognitive.microsoft.com"
REGION_HINT = "Enter the region as Azure names it, such as westeurope."

# The region becomes a host name label, so it must not contain a delimiter. An API key does not match either.
_REGION = re.compile(r"[a-z]{4,24}([0-9][a-z]{0,5})?")
_SHARED_HOST = re.compile(
    r"([a-z0-9]+\.)?(api\.cognitive|(stt|tts)\.speech)\.(microsoft\.(com|us)|azure\.(cn|us))"
)
_CUSTOM_DOMAIN = re.compile(r".+\.cognitiveservices\.azure\.(com|cn|us)")
_SOVEREIGN_CLOUD_DOMAINS = {"china": "azure.cn", "usgov": "azure.us"}  # By the region's prefix.

type AzureService = Literal["stt", "tts", "voice"]


class AzureSpeechClient(ApiKeyClient):
    api_error_class = AzureSpeechApiError

    @property
    def auth_headers(self) -> dict[str, str]:
        return {"Ocp-Apim-Subscription-Key": self.api_key}

    def get_base_url(self, service: AzureService) -> str:
        return build_base_url(service, self.url, self.secrets.get("region", ""))


def normalize_region(region_input: str) -> str:
    """Return `westeurope` for `West Europe`, or "" if `region_input` cannot be a region's name."""
    region = region_input.replace(" ", "").lower()
    return region if _REGION.fullmatch(region) else ""


def build_base_url(service: AzureService, url: str, region_input: str) -> str:
    """Return the base URL of `service`. Raise `ProviderError` for an invalid or conflicting region."""
    parts = urlsplit(url)
    if _CUSTOM_DOMAIN.fullmatch(parts.hostname or ""):
        return f"{parts.scheme}://{parts.netloc}/{service}"
    shared_host = _SHARED_HOST.fullmatch(parts.hostname or "")
    if not shared_host:
        return url  # A gateway or a container.
    region = normalize_region(region_input)
    if not region:
        raise ProviderError(f"Azure Speech has no such region. {REGION_HINT}")
    if shared_host[1] not in (None, f"{region}."):
        raise ProviderError("Azure Speech has a URL of another region than the provider's. Clear the URL.")
    return f"https://{region}.{service}.speech.{_SOVEREIGN_CLOUD_DOMAINS.get(region[:5], 'microsoft.com')}"
