"""The IBM Watson provider."""

from hub.providers.base import API_KEY_FIELD, AiProvider, ProviderInfo
from hub.providers.ibm.client import IbmClient
from hub.providers.ibm.stt import LANGUAGES, IbmStt
from hub.schema.provider_scopes import ProviderCapability
from hub.text.pluralization import pluralize


class IbmProvider(AiProvider):
    info = ProviderInfo(
        key="ibm",
        label="IBM Watson",
        note="IBM Watson is deprecated. It still works, but choose another provider for anything new.",
        scopes=(ProviderCapability.STT,),
        credential_fields=(API_KEY_FIELD,),
        languages=LANGUAGES,
        is_deprecated=True,
    )
    client_class = IbmClient
    stt_class = IbmStt

    client: IbmClient

    def check_credentials(self) -> str:
        with self.client.error_translator.translate_errors():
            response = self.client.request_with_token("GET", "models", self.client.timeout_seconds)
            model_names = [model["name"] for model in response["models"]]
        return f"{self.info.label} accepted the key, and offers {pluralize(len(model_names), 'model')}."
