"""Error mappings for Groq."""

from hub.providers.error_mapping import NOT_FOUND, RATE_LIMITED, ErrorMapping
from hub.providers.openai.errors import OpenAIApiError


class GroqApiError(OpenAIApiError):
    mappings = {
        **OpenAIApiError.mappings,
        "model_decommissioned": NOT_FOUND,
        "tool_use_failed": ErrorMapping(
            "says that the model wrote a broken tool call. If it does so often, choose a larger model.",
            retryable=True,
        ),
        498: RATE_LIMITED,  # The flex tier is at capacity.
    }
