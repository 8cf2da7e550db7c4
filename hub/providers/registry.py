"""The registry of provider classes by vendor key, in the order that forms list them."""

from hub.providers.aws.provider import AwsProvider
from hub.providers.azure_openai.provider import AzureOpenAIProvider
from hub.providers.azure_speech.provider import AzureSpeechProvider
from hub.providers.base import AiProvider
from hub.providers.builtin.provider import BuiltinProvider
from hub.providers.deepgram.provider import DeepgramProvider
from hub.providers.elevenlabs.provider import ElevenLabsProvider
from hub.providers.google_realtime.provider import GoogleRealtimeProvider
from hub.providers.google_speech.provider import GoogleSpeechProvider
from hub.providers.groq.provider import GroqProvider
from hub.providers.hosted_whisper.provider import HostedWhisperProvider
from hub.providers.ibm.provider import IbmProvider
from hub.providers.openai.compatible_provider import OpenAICompatibleProvider
from hub.providers.openai.provider import OpenAIProvider
from hub.providers.soniox.provider import SonioxProvider
from hub.providers.speechmatics.provider import SpeechmaticsProvider
from hub.providers.xai.provider import XaiProvider

VENDORS: dict[str, type[AiProvider]] = {
    provider_class.info.key: provider_class
    for provider_class in (
        BuiltinProvider,
        OpenAIProvider,
        AzureOpenAIProvider,
        GroqProvider,
        OpenAICompatibleProvider,
        XaiProvider,
        GoogleRealtimeProvider,
        HostedWhisperProvider,
        DeepgramProvider,
        ElevenLabsProvider,
        AwsProvider,
        GoogleSpeechProvider,
        AzureSpeechProvider,
        SpeechmaticsProvider,
        SonioxProvider,
        IbmProvider,
    )
}
