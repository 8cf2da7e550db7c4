from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.speechmatics import SpeechmaticsServer

CASES = [
    ContractCase(
        "speechmatics",
        ProviderCapability.REALTIME_STT,
        SpeechmaticsServer,
        faults=["no_credit"],
        unsupported=["retry_after"],
    )
]
