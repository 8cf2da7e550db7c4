from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.groq import GroqServer

CASES = [ContractCase("groq", ProviderCapability.TEXT, GroqServer, faults=["garbage"])]
