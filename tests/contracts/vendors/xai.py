from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.xai import XaiServer

CASES = [ContractCase("xai", ProviderCapability.STS, XaiServer, faults=["no_credit", "garbage"])]
