"""Sans-I/O builders of the client messages of the Gemini Live API."""

from binascii import b2a_base64
from collections.abc import Sequence

from hub.audio import g711
from hub.providers.client import JsonDict
from hub.providers.common.request_parameters import deep_merge
from hub.providers.events import ChatMessage
from hub.providers.google_realtime.realtime_options import GoogleRealtimeSettings, is_extended_thinking_model
from hub.providers.google_realtime.tool_schemas import GeminiToolAdapter
from hub.providers.realtime import SessionOptions
from hub.schema.model_configs import RealtimeConfig

_PCM_MIME_TYPE = f"audio/pcm;rate={g711.SAMPLE_RATE}"  # Gemini resamples it.
_SYSTEM_NOTE_TEMPLATE = "[A note from the phone system, which the caller did not say and must not hear: {}]"


def build_setup(
    model: str, voice: str, config: RealtimeConfig, options: SessionOptions, resumption_handle: str
) -> JsonDict:
    """Build a connection's first message. With a `resumption_handle`, it resumes that session."""
    settings = GoogleRealtimeSettings.parse(config.settings)
    tools: list[JsonDict] = [{"googleSearch": {}}] if settings.search_grounding else []
    declarations = GeminiToolAdapter(options.tools).build_declarations(
        blocking=not is_extended_thinking_model(model)
    )
    if declarations:
        tools.append({"functionDeclarations": declarations})
    extra_options = config.extra_options
    extra_tools = extra_options.pop("tools", None)
    if isinstance(extra_tools, list):
        tools += extra_tools
    input_config: JsonDict = {
        "automaticActivityDetection": settings.build_vad_config(options.endpointing_seconds)
    }
    if not options.allow_interruptions:
        input_config["activityHandling"] = "NO_INTERRUPTION"
    speech_config = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": voice}}}
    overridable = {
        "systemInstruction": {"parts": [{"text": options.instructions}]},
        "tools": tools,
        "generationConfig": {"speechConfig": speech_config} | settings.build_thinking_config(model),
        "realtimeInputConfig": input_config,
        "inputAudioTranscription": {},
        "outputAudioTranscription": {},
        "contextWindowCompression": {"slidingWindow": {}},  # Without it, a session ends after 15 minutes.
    }
    required = {
        "model": f"models/{model}",
        "generationConfig": {"responseModalities": ["AUDIO"]},  # The only modality, even for a text session.
        "sessionResumption": {"handle": resumption_handle} if resumption_handle else {},
    }
    return {"setup": deep_merge(deep_merge(overridable, extra_options), required)}


def build_audio_input(ulaw: bytes) -> JsonDict:
    data = b2a_base64(g711.to_pcm(ulaw), newline=False).decode()
    return {"realtimeInput": {"audio": {"mimeType": _PCM_MIME_TYPE, "data": data}}}


def build_client_content(messages: Sequence[ChatMessage], *, turn_complete: bool) -> JsonDict:
    """Build a text message, which interrupts any reply in progress. `turn_complete` requests a reply."""
    return {"clientContent": {"turns": list(map(_build_turn, messages)), "turnComplete": turn_complete}}


def build_tool_response(results: Sequence[tuple[str, str, str]]) -> JsonDict:
    """Build a message of `results`, each a (call ID, function name, output). It always triggers a reply."""
    responses = [
        {"id": call_id, "name": name, "response": {"output": output}} for call_id, name, output in results
    ]
    return {"toolResponse": {"functionResponses": responses}}


def _build_turn(message: ChatMessage) -> JsonDict:
    text = _SYSTEM_NOTE_TEMPLATE.format(message.text) if message.role == "system" else message.text
    return {"role": "model" if message.role == "assistant" else "user", "parts": [{"text": text}]}
