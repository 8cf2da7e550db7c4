"""The ElevenLabs provider."""

from hub.providers.base import API_KEY_FIELD, AiProvider, ModelCatalog, ProviderInfo
from hub.providers.elevenlabs.client import ElevenLabsClient
from hub.providers.elevenlabs.errors import ElevenLabsApiError
from hub.providers.elevenlabs.realtime import ElevenLabsRealtimeModel
from hub.providers.elevenlabs.stt import ElevenLabsStt
from hub.providers.elevenlabs.tts import ElevenLabsTts
from hub.providers.error_mapping import ACCESS_DENIED, get_text_field
from hub.schema.provider_scopes import ProviderCapability


class ElevenLabsProvider(AiProvider):
    info = ProviderInfo(
        key="elevenlabs",
        label="ElevenLabs",
        scopes=(ProviderCapability.STS, ProviderCapability.REALTIME_STT, ProviderCapability.TTS),
        credential_fields=(API_KEY_FIELD,),
        default_url="https://api.elevenlabs.io",
        required_model_labels={ProviderCapability.STS: "Agent ID"},
    )
    client_class = ElevenLabsClient
    stt_class = ElevenLabsStt
    tts_class = ElevenLabsTts
    realtime_class = ElevenLabsRealtimeModel

    client: ElevenLabsClient

    def check_credentials(self) -> str:
        with self.client.error_translator.translate_errors():
            try:
                voice_count = int(self.client.get_json("v2/voices", page_size=1)["total_count"])
            except ElevenLabsApiError as error:
                if not error.code or error.get_mapping() is not ACCESS_DENIED:
                    raise
                return f"{self.info.label} accepted the key, which is not permitted to list voices."
        return f"{self.info.label} accepted the key. Voices in the account: {voice_count}."

    def list_models(self, scope: ProviderCapability) -> ModelCatalog:
        with self.client.error_translator.translate_errors():
            if scope is ProviderCapability.STS:
                agents = self.client.iter_paginated("v1/convai/agents", "agents", "next_cursor", "cursor")
                return ModelCatalog(models=[get_text_field(agent, "agent_id") for agent in agents])
            if scope is ProviderCapability.TTS:
                return self._fetch_tts_catalog()
        return ModelCatalog()

    def _fetch_tts_catalog(self) -> ModelCatalog:
        models = [model for model in self.client.get_json("v1/models") if model.get("can_do_text_to_speech")]
        voices = self.client.iter_paginated("v2/voices", "voices", "next_page_token", "next_page_token")
        languages = {
            get_text_field(language, "language_id")
            for model in models
            for language in model.get("languages") or ()
        }
        return ModelCatalog(
            models=[get_text_field(model, "model_id") for model in models],
            voices={
                get_text_field(voice, "voice_id"): get_text_field(voice, "name") or voice["voice_id"]
                for voice in voices
            },
            languages=sorted(languages),
        )
