"""Choosing, for one test, whether the vendors' SDKs send the HTTP requests."""

from hub.providers.deepgram.client import DeepgramApiClient
from hub.providers.deepgram.http_api import DeepgramHttpApi
from hub.providers.openai.client import OpenAICompatibleClient
from hub.providers.openai.http_api import OpenAIHttpApi
from hub.providers.vendor_sdks import enable_vendor_sdks


def set_vendor_sdks_enabled(is_enabled):
    """Send requests through the SDKs, as web and the workers do, or else directly, as media does."""
    if is_enabled:
        enable_vendor_sdks()
    else:
        OpenAICompatibleClient.http_api_factory = OpenAIHttpApi
        DeepgramApiClient.http_api_factory = DeepgramHttpApi
