from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import ContractCase
from tests.doubles.aws import AwsServer, build_aws_credentials
from tests.doubles.polly import PollyServer

CASES = [
    ContractCase("aws", ProviderCapability.TTS, PollyServer, build_secrets=build_aws_credentials),
    ContractCase("aws", ProviderCapability.REALTIME_STT, AwsServer, build_secrets=build_aws_credentials),
    ContractCase("aws", ProviderCapability.STT, AwsServer, build_secrets=build_aws_credentials),
]
