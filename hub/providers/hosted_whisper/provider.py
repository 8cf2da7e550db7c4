"""The Hosted Whisper provider."""

from hub.core.errors import ProviderError
from hub.providers.base import ProviderInfo
from hub.providers.credential_checks import transcribe_silence
from hub.providers.hosted_whisper.stt import HostedWhisperStt
from hub.providers.openai.compatible_provider import OPTIONAL_API_KEY_FIELD, BaseOpenAIProvider
from hub.schema.provider_scopes import ProviderCapability


class HostedWhisperProvider(BaseOpenAIProvider):
    info = ProviderInfo(
        key="hosted_whisper",
        label="Hosted Whisper",
        scopes=(ProviderCapability.STT,),
        credential_fields=(OPTIONAL_API_KEY_FIELD,),
    )
    stt_class = HostedWhisperStt

    def check_credentials(self) -> str:
        """List the models, or else transcribe: a server may lack either the list or the default model."""
        try:
            return super().check_credentials()
        except ProviderError as error:
            if error.retryable:
                raise
        transcribe_silence(self)
        return f"{self.info.label} took a moment of silence."
