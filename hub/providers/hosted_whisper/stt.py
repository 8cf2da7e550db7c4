"""STT on a self-hosted Whisper server."""

from copy import replace

from hub.providers.openai.stt import OpenAICompatibleStt
from hub.schema.model_configs import BatchSttConfig


class HostedWhisperStt(OpenAICompatibleStt):
    # Such a server often processes one request at a time, and queues the others.
    capabilities = replace(OpenAICompatibleStt.capabilities, max_concurrent_chunks=2)
    models = ("whisper-1", "Systran/faster-whisper-large-v3", "openai/whisper-large-v3")

    @classmethod
    def has_timestamps(cls, config: BatchSttConfig) -> bool:
        return True
