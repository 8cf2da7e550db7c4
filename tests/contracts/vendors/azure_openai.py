from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.azure_openai import DEPLOYMENT, AzureOpenAIServer

CASES = [
    ContractCase(
        "azure_openai", ProviderCapability.TEXT, AzureOpenAIServer, {"model": DEPLOYMENT}, faults=["garbage"]
    )
]
