from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.soniox import SonioxServer

CASES = [
    ContractCase(
        "soniox",
        ProviderCapability.REALTIME_STT,
        SonioxServer,
        faults=["no_credit"],
        unsupported=["retry_after"],
    )
]
