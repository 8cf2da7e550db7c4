"""The switch that makes the `openai` and `deepgram-sdk` packages send their vendors' HTTP requests.

Web, the workers and the CLI turn it on. The media process sends the same requests directly, because the SDKs
would add about 40 MB to it and 0.7 s to its startup. It must not import this module.

Each SDK is imported on first use, so a process that never calls its vendor does not pay for it.
"""

from collections.abc import Mapping

from hub.providers.common.sdk_forwarding import RequestSender
from hub.providers.deepgram.client import DeepgramApiClient
from hub.providers.deepgram.http_api import DeepgramHttpApi
from hub.providers.openai.client import OpenAICompatibleClient
from hub.providers.openai.http_api import OpenAIHttpApi


def enable_vendor_sdks() -> None:
    """Route this process's HTTP requests to Deepgram and OpenAI-compatible servers through the SDKs."""
    OpenAICompatibleClient.http_api_factory = _create_openai_sdk_api
    DeepgramApiClient.http_api_factory = _create_deepgram_sdk_api


def _create_openai_sdk_api(send_request: RequestSender, auth_headers: Mapping[str, str]) -> OpenAIHttpApi:
    from hub.providers.openai.sdk import OpenAISdkApi

    return OpenAISdkApi(send_request, auth_headers)


def _create_deepgram_sdk_api(send_request: RequestSender, api_key: str) -> DeepgramHttpApi:
    from hub.providers.deepgram.sdk import DeepgramSdkApi

    return DeepgramSdkApi(send_request, api_key)
