from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.google_realtime import MODELS, GeminiServer

# Gemini reports usage at the end of a turn, which is after the end of the reply.
CASES = [
    ContractCase(
        "google_realtime",
        ProviderCapability.STS,
        GeminiServer,
        {"model": model},
        faults=["no_credit", "garbage"],
        unsupported=["usage"],
    )
    for model in MODELS
]
