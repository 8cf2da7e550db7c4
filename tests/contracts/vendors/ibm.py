from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.ibm import IbmServer

CASES = [ContractCase("ibm", ProviderCapability.STT, IbmServer, expected_request_parts=["de-DE_Telephony"])]
