"""TTS through OpenAI's `/audio/speech` endpoint, or through its realtime models."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from hub.audio.resample import Downsampler
from hub.providers.common.tts import iter_raw_audio
from hub.providers.openai.client import OpenAICompatibleClient, build_model_field
from hub.providers.openai.models import MAX_TTS_CHARS, VOICES
from hub.providers.openai.realtime import request_realtime_speech
from hub.providers.tts import BaseTts, TtsCapabilities
from hub.schema.model_configs import TtsConfig

PCM_SAMPLE_RATE = 24_000


class OpenAICompatibleTts(BaseTts):
    capabilities = TtsCapabilities(max_text_chars=MAX_TTS_CHARS)
    speech_format: ClassVar[Literal["pcm", "ulaw"]] = "pcm"

    client: OpenAICompatibleClient

    def _request_speech(self, config: TtsConfig, text: str) -> Iterator[bytes]:
        body = build_model_field(self.resolve_model(config)) | config.extra_options
        body |= {"input": text, "response_format": self.speech_format}
        if voice := self.resolve_voice(config):
            body["voice"] = voice
        self.client.trace_redacted("sent", {"type": "speech.request", **body})
        with self.client.http_api.create_speech(body) as response:
            samples = iter_raw_audio(response)
            if self.speech_format == "ulaw":
                yield from samples
            else:
                downsampler = Downsampler(PCM_SAMPLE_RATE)
                yield from map(downsampler.feed, samples)
                yield downsampler.flush()


class OpenAITts(OpenAICompatibleTts):
    models = ("gpt-realtime-2.1-mini", "gpt-realtime-2.1")
    voices = VOICES

    def _request_speech(self, config: TtsConfig, text: str) -> Iterator[bytes]:
        model = self.resolve_model(config)
        if not model.startswith("gpt-realtime"):
            return super()._request_speech(config, text)
        return request_realtime_speech(
            self.client, model, self.resolve_voice(config), config.language, config.extra_options, text
        )
