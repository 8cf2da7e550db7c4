"""The Azure OpenAI provider."""

from hub.providers.azure_openai.client import AzureOpenAIClient
from hub.providers.azure_openai.llm import AzureOpenAILlm
from hub.providers.base import API_KEY_FIELD, ModelCatalog, ProviderInfo
from hub.providers.openai.compatible_provider import BaseOpenAIProvider
from hub.schema.provider_scopes import ProviderCapability


class AzureOpenAIProvider(BaseOpenAIProvider):
    info = ProviderInfo(
        key="azure_openai",
        label="Azure OpenAI",
        note="The URL is the resource's endpoint, such as https://acme.openai.azure.com.",
        scopes=(ProviderCapability.TEXT,),
        credential_fields=(API_KEY_FIELD,),
        required_model_labels={ProviderCapability.TEXT: "Deployment name"},
    )
    client_class = AzureOpenAIClient
    llm_class = AzureOpenAILlm

    def check_credentials(self) -> str:
        self.client.fetch_model_ids()
        return f"{self.info.label} accepted the key. Test an agent to try a deployment."

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        """Return an empty catalog, since Azure lists the deployable models and not the deployments."""
        return ModelCatalog()
