"""The Azure Speech provider."""

from collections.abc import Iterator, Mapping

from hub.providers.azure_speech.client import (
    REGION_HINT,
    REGIONAL_URL_PLACEHOLDER,
    AzureSpeechClient,
    normalize_region,
)
from hub.providers.azure_speech.stt import AzureStt
from hub.providers.azure_speech.tts import AzureTts, format_voice_label
from hub.providers.base import API_KEY_FIELD, AiProvider, ModelCatalog, ProviderInfo
from hub.providers.credential_checks import check_stt_and_tts
from hub.providers.error_mapping import get_text_field
from hub.schema.base import ValidationIssue
from hub.schema.credentials import CredentialField
from hub.schema.provider_scopes import ProviderCapability


class AzureSpeechProvider(AiProvider):
    """Azure has no selectable base models, so a config's `model` is the ID of a custom endpoint."""

    info = ProviderInfo(
        key="azure_speech",
        label="Azure Speech",
        scopes=(ProviderCapability.TTS, ProviderCapability.REALTIME_STT),
        credential_fields=(
            API_KEY_FIELD,
            CredentialField("region", "Region, such as westeurope", masked=False),
        ),
        default_url=REGIONAL_URL_PLACEHOLDER,
        optional_model_labels={
            ProviderCapability.STT: "Custom Speech endpoint ID",
            ProviderCapability.REALTIME_STT: "Custom Speech endpoint ID",
            ProviderCapability.TTS: "Custom voice deployment ID",
        },
    )
    client_class = AzureSpeechClient
    stt_class = AzureStt
    tts_class = AzureTts

    client: AzureSpeechClient

    @classmethod
    def validate_credentials(cls, credentials: Mapping[str, str]) -> Iterator[ValidationIssue]:
        if credentials.get("region") and not normalize_region(credentials["region"]):
            yield ValidationIssue(("region",), REGION_HINT)

    def check_credentials(self) -> str:
        return check_stt_and_tts(self)

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        if scope is not ProviderCapability.TTS:
            return ModelCatalog()
        url = f"{self.client.get_base_url('tts')}/cognitiveservices/voices/list"
        with self.client.error_translator.translate_errors():
            voices = [
                voice for voice in self.client.request_json("GET", url) if voice.get("Status") != "Deprecated"
            ]
            return ModelCatalog(
                voices={get_text_field(voice, "ShortName"): format_voice_label(voice) for voice in voices},
                languages=sorted({get_text_field(voice, "Locale") for voice in voices}),
            )
