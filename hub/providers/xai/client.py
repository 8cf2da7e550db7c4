"""The client of xAI's API."""

from hub.providers.common.api_key_client import ApiKeyClient
from hub.providers.openai.errors import OpenAIErrorTranslator
from hub.providers.xai.errors import XaiApiError


class XaiClient(ApiKeyClient):
    api_error_class = XaiApiError
    error_translator_class = OpenAIErrorTranslator
