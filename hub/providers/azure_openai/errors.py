"""Error mappings for Azure OpenAI."""

from hub.providers.error_mapping import ErrorMapping
from hub.providers.openai.errors import OpenAIApiError


class AzureOpenAIApiError(OpenAIApiError):
    mappings = {
        **OpenAIApiError.mappings,
        "DeploymentNotFound": ErrorMapping(
            "has no deployment of this name. Enter the deployment's name, and not its model's."
        ),
        "content_filter": ErrorMapping("blocked the conversation. Check the deployment's content filter."),
        401: ErrorMapping("refused the API key. Enter one of the resource that the provider's URL names."),
    }
