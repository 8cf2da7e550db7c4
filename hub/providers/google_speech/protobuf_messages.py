"""The subset of Google's protobuf messages that the hub uses. Google's own packages would import grpcio."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

STT_MULAW_ENCODING = 3
TTS_MULAW_ENCODING = 5

# Each field's number and type. A type in brackets is repeated.
_MESSAGES = {
    "Duration": {"seconds": (1, "int64"), "nanos": (2, "int32")},
    "Status": {"code": (1, "int32"), "message": (2, "string")},
    "SpeechContext": {"phrases": (1, "[string]"), "boost": (4, "float")},
    "Adaptation": {"phrase_set_references": (2, "[string]")},
    "RecognitionConfig": {
        "encoding": (1, "int32"),
        "sample_rate_hertz": (2, "int32"),
        "language_code": (3, "string"),
        "profanity_filter": (5, "bool"),
        "speech_contexts": (6, "[SpeechContext]"),
        "enable_word_time_offsets": (8, "bool"),
        "enable_automatic_punctuation": (11, "bool"),
        "model": (13, "string"),
        "use_enhanced": (14, "bool"),
        "alternative_language_codes": (18, "[string]"),
        "adaptation": (20, "Adaptation"),
    },
    "StreamingConfig": {"config": (1, "RecognitionConfig"), "interim_results": (3, "bool")},
    "Request": {"streaming_config": (1, "StreamingConfig"), "audio_content": (2, "bytes")},
    "Word": {"start_time": (1, "Duration"), "end_time": (2, "Duration"), "word": (3, "string")},
    "Alternative": {"transcript": (1, "string"), "words": (3, "[Word]")},
    "Result": {
        "alternatives": (1, "[Alternative]"),
        "is_final": (2, "bool"),
        "result_end_time": (4, "Duration"),
    },
    "Response": {"error": (1, "Status"), "results": (2, "[Result]")},
    "Audio": {"content": (1, "bytes")},
    "RecognizeRequest": {"config": (1, "RecognitionConfig"), "audio": (2, "Audio")},
    "RecognizeResult": {"alternatives": (1, "[Alternative]")},
    "RecognizeResponse": {"results": (2, "[RecognizeResult]")},
    # Text-to-Speech.
    "Text": {"text": (1, "string")},
    "Selection": {"language_code": (1, "string"), "name": (2, "string"), "model_name": (6, "string")},
    "AudioConfig": {
        "audio_encoding": (1, "int32"),
        "speaking_rate": (2, "double"),
        "pitch": (3, "double"),
        "volume_gain_db": (4, "double"),
        "sample_rate_hertz": (5, "int32"),
        "effects_profile_id": (6, "[string]"),
    },
    "SpeechRequest": {"input": (1, "Text"), "voice": (2, "Selection"), "audio_config": (3, "AudioConfig")},
    "StreamAudioConfig": {
        "audio_encoding": (1, "int32"),
        "sample_rate_hertz": (2, "int32"),
        "speaking_rate": (3, "double"),
    },
    "StreamConfig": {"voice": (1, "Selection"), "audio_config": (4, "StreamAudioConfig")},
    "SpeechStreamRequest": {"config": (1, "StreamConfig"), "input": (2, "Text")},
    "Voice": {"name": (2, "string"), "ssml_gender": (3, "int32")},
    "Voices": {"voices": (1, "[Voice]")},
    "Empty": {},
}


def _build_message_classes(*names: str) -> list[Any]:
    file_descriptor = descriptor_pb2.FileDescriptorProto(name="speech.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file_descriptor.message_type.add(name=name)
        for field_name, (number, type_spec) in fields.items():
            type_name = type_spec.strip("[]")
            message.field.add(
                name=field_name,
                number=number,
                label="LABEL_OPTIONAL" if type_name == type_spec else "LABEL_REPEATED",
                type="TYPE_MESSAGE" if type_name in _MESSAGES else f"TYPE_{type_name.upper()}",
                type_name=f".{type_name}" if type_name in _MESSAGES else None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file_descriptor)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


def duration_to_seconds(duration: Any) -> float:
    return float(duration.seconds + duration.nanos / 1e9)


Request, Response, RecognizeRequest, RecognizeResponse = _build_message_classes(
    "Request", "Response", "RecognizeRequest", "RecognizeResponse"
)
SpeechRequest, SpeechStreamRequest, Audio, Empty, Voices = _build_message_classes(
    "SpeechRequest", "SpeechStreamRequest", "Audio", "Empty", "Voices"
)
