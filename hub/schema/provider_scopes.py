"""The capabilities that a provider can be enabled for. YAML and the API call them `scopes`."""

from enum import StrEnum


class ProviderCapability(StrEnum):
    TTS = "tts"
    STT = "stt"
    STS = "sts"
    REALTIME_STT = "realtime_stt"
    TEXT = "text"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    ProviderCapability.TTS: "Text To Speech",
    ProviderCapability.STT: "Speech To Text",
    ProviderCapability.STS: "Speech To Speech",
    ProviderCapability.REALTIME_STT: "Real Time Speech To Text",
    ProviderCapability.TEXT: "Text Processing",
}
