from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.azure_speech import AzureSpeechServer, build_azure_credentials

CASES = [
    ContractCase(
        "azure_speech",
        ProviderCapability.REALTIME_STT,
        AzureSpeechServer,
        build_secrets=build_azure_credentials,
    ),
    ContractCase(
        "azure_speech",
        ProviderCapability.TTS,
        AzureSpeechServer,
        build_secrets=build_azure_credentials,
        faults=["garbage"],
    ),
]
