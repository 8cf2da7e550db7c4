"""The built-in STT: Moonshine for calls, and Whisper for recordings."""

from copy import replace

from hub.providers.builtin.client import BuiltinClient
from hub.providers.builtin.models import STT_MODEL, WHISPER_MODELS
from hub.providers.openai.stt import OpenAICompatibleStt
from hub.providers.stt import ChunkTranscript
from hub.schema.model_configs import BatchSttConfig, ModelConfig


class BuiltinStt(OpenAICompatibleStt):
    capabilities = replace(
        OpenAICompatibleStt.capabilities,
        supports_mid_speech_transcription=True,
        max_chunk_seconds=30,  # Whisper's input window.
        max_concurrent_chunks=1,  # One request uses all cores.
    )
    models = (STT_MODEL, *WHISPER_MODELS)
    streaming_models = (STT_MODEL,)

    client: BuiltinClient

    @classmethod
    def resolve_model(cls, config: ModelConfig) -> str:
        if isinstance(config, BatchSttConfig):
            return config.model or WHISPER_MODELS[0]
        return super().resolve_model(config)

    @classmethod
    def has_timestamps(cls, config: BatchSttConfig) -> bool:
        return cls.resolve_model(config) in WHISPER_MODELS

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        batch_stt = BuiltinStt(self.client.create_batch_client())
        return OpenAICompatibleStt.transcribe_chunk(batch_stt, config, ulaw)
