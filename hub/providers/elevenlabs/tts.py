"""ElevenLabs' TTS."""

from collections.abc import Generator

from hub.providers.elevenlabs.audio_formats import ULAW_FORMAT
from hub.providers.elevenlabs.client import ElevenLabsClient, quote_path_segment
from hub.providers.tts import BaseTts
from hub.schema.model_configs import TtsConfig
from hub.text.languages import get_base_language

_MODEL_WITHOUT_LANGUAGE_CODE = "eleven_multilingual_v2"


class ElevenLabsTts(BaseTts):
    models = ("eleven_flash_v2_5", "eleven_multilingual_v2", "eleven_v3")
    voice_labels = {"JBFqnCBsd6RMkjVDRZzb": "George", "EXAVITQu4vr4xnSDxMaL": "Sarah"}  # For any language.
    voices = tuple(voice_labels)

    client: ElevenLabsClient

    def synthesize(self, config: TtsConfig, text: str) -> Generator[bytes]:
        """Synthesize all of `text` in one request, without splitting it."""
        client = self.client
        with client.error_translator.translate_errors():
            model = self.resolve_model(config)
            voice = self.resolve_voice(config)
            body = {"model_id": model}
            if config.language not in ("", "mul") and model != _MODEL_WITHOUT_LANGUAGE_CODE:
                body["language_code"] = get_base_language(config.language)
            body |= config.extra_options | {"text": text}
            client.trace_redacted("sent", {"type": "speech.request", "voice_id": voice, **body})
            url = client.build_url(f"v1/text-to-speech/{quote_path_segment(voice)}/stream")
            with client.send_request(
                "POST", url, params={"output_format": ULAW_FORMAT}, json=body
            ) as response:
                if response.headers.get("content-type", "").startswith(("text/", "application/json")):
                    raise ValueError("it is not audio")
                request_id = response.headers.get("request-id", "")
                client.trace("received", {"type": "speech.started", "id": request_id})
                yield from response.iter_bytes()
