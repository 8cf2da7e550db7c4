"""The client of Groq's API."""

from hub.providers.groq.errors import GroqApiError
from hub.providers.openai.client import OpenAICompatibleClient


class GroqClient(OpenAICompatibleClient):
    api_error_class = GroqApiError
