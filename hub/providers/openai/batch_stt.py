"""The form fields and response of `/audio/transcriptions`. Sans-I/O."""

from hub.providers.client import JsonDict
from hub.providers.common.batch_stt import align_segments, parse_detected_language
from hub.providers.error_mapping import get_text_field
from hub.providers.stt import ChunkTranscript
from hub.text.languages import get_base_language
from hub.text.stringify import stringify_value

TIMESTAMP_FIELDS = {"response_format": "verbose_json", "timestamp_granularities": ["word", "segment"]}

_MULTILINGUAL_MODELS = ("gpt-transcribe", "gpt-live-transcribe")


def build_language_hint(model: str, language: str) -> JsonDict:
    if not language:
        return {}
    code = get_base_language(language)
    return {"languages": [code]} if model.startswith(_MULTILINGUAL_MODELS) else {"language": code}


def encode_form_fields(values: JsonDict) -> JsonDict:
    """Flatten `values` as OpenAI's SDK does: `name[]` for a list, and `name[key]` for an object."""
    fields: JsonDict = {}
    for name, value in values.items():
        if isinstance(value, dict):
            fields |= encode_form_fields({f"{name}[{key}]": inner for key, inner in value.items()})
        elif isinstance(value, list):
            fields[f"{name}[]"] = [stringify_value(item) for item in value]
        else:
            fields[name] = stringify_value(value)
    return fields


def parse_transcription(result: JsonDict, ulaw: bytes) -> ChunkTranscript:
    """Parse the transcript of `ulaw`.

    Servers put the word timestamps beside the segments or inside them, and some have only segments.
    """
    timed_entries = result.get("words") or [
        entry for segment in result.get("segments") or () for entry in segment.get("words") or [segment]
    ]
    words = [
        (get_text_field(entry, "word") or get_text_field(entry, "text"), entry["start"], entry["end"])
        for entry in timed_entries
        if None not in (entry.get("start"), entry.get("end"))
    ]
    if result.get("languages"):
        detected = get_text_field(result["languages"][0], "code")
    else:
        detected = get_text_field(result, "language")
    return ChunkTranscript(
        align_segments(get_text_field(result, "text"), words, ulaw), parse_detected_language(detected)
    )
