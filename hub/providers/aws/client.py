"""The regions and endpoints of an AWS account.

AWS has one host per service. A URL with any other host is assumed to be a gateway to all of them.
"""

import re
from urllib.parse import urlsplit

from hub.core.errors import ProviderError
from hub.providers.aws.errors import AwsErrorTranslator
from hub.providers.aws.stt_options import DEFAULT_REGION, REGIONS
from hub.providers.client import ApiClient

_TRANSCRIBE_URL_TEMPLATE = "https://transcribestreaming.{}.amazonaws.com:8443"
_AWS_HOST = re.compile(r".*\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws)")

DEFAULT_URL = _TRANSCRIBE_URL_TEMPLATE.format(DEFAULT_REGION)


class AwsClient(ApiClient):
    error_translator_class = AwsErrorTranslator

    def resolve_region(self, requested_region: str = "") -> str:
        """Return the region to use. Raise `ProviderError` if `requested_region` contradicts the URL."""
        fixed_region = "" if self.url == DEFAULT_URL else self._url_region
        if fixed_region and requested_region not in ("", fixed_region):
            raise ProviderError(
                f"The AWS provider's URL is in {fixed_region}, so it cannot reach "
                f"{REGIONS[requested_region]}. Choose the provider's region."
            )
        return requested_region or fixed_region or DEFAULT_REGION

    def get_transcribe_url(self, region: str) -> str:
        if self.url == DEFAULT_URL or self._is_polly_url:
            return _TRANSCRIBE_URL_TEMPLATE.format(region)
        return self.url

    def get_polly_url(self, region: str) -> str:
        if self._url_region and not self._is_polly_url:
            return f"https://polly.{region}.amazonaws.com"
        return self.url

    def get_comprehend_url(self, region: str) -> str:
        return f"https://comprehend.{region}.amazonaws.com/" if self._url_region else f"{self.url}/"

    @property
    def _is_polly_url(self) -> bool:
        return bool(self._url_region) and "polly" in (urlsplit(self.url).hostname or "")

    @property
    def _url_region(self) -> str:
        match = _AWS_HOST.fullmatch(urlsplit(self.url).hostname or "")
        return match[1] if match else ""
