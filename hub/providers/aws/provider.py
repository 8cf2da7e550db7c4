"""The AWS provider."""

from hub.providers.aws.client import DEFAULT_URL, AwsClient
from hub.providers.aws.stt import AwsStt
from hub.providers.aws.tts import AwsTts, create_polly_client
from hub.providers.base import AiProvider, ModelCatalog, ProviderInfo
from hub.providers.credential_checks import check_stt_and_tts, transcribe_silence
from hub.schema.credentials import CredentialField
from hub.schema.provider_scopes import ProviderCapability


class AwsProvider(AiProvider):
    info = ProviderInfo(
        key="aws",
        label="AWS",
        scopes=(ProviderCapability.TTS, ProviderCapability.STT, ProviderCapability.REALTIME_STT),
        credential_fields=(
            CredentialField("access_key_id", "Access key ID"),
            CredentialField("secret_access_key", "Secret access key"),
            CredentialField("session_token", "Session token", required=False),
        ),
        default_url=DEFAULT_URL,
        optional_model_labels=dict.fromkeys(
            (ProviderCapability.STT, ProviderCapability.REALTIME_STT), "Custom language model"
        ),
    )
    client_class = AwsClient
    stt_class = AwsStt
    tts_class = AwsTts

    client: AwsClient

    def check_credentials(self) -> str:
        return check_stt_and_tts(self, self._check_stt)

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        if scope is not ProviderCapability.TTS:
            return ModelCatalog()
        with self.client.error_translator.translate_errors():
            return create_polly_client(self.client).list_voices()

    def _check_stt(self) -> str:
        transcribe_silence(self)
        return f"AWS Transcribe took a moment of silence in {self.client.resolve_region()}."
