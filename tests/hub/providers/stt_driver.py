"""Helpers for testing one vendor's streaming STT."""

from contextlib import closing

from hub.core.speech_types import FinalTranscript
from hub.schema.model_configs import StreamingSttConfig


def run_stt_stream(provider, audio, **config_fields):
    with closing(provider.stt.open_stt_stream(StreamingSttConfig(provider="p", **config_fields))) as stream:
        stream.send_audio(audio)
        stream.end_input()
        return list(stream.iter_events())


def parse_messages(parser, *messages):
    return [event for message in messages for event in parser.parse_message(message)]


def get_nonempty_finals(events):
    return [event for event in events if isinstance(event, FinalTranscript) and event.text]


def get_invalid_field_paths(provider, **config_fields):
    return [
        issue.field_path
        for issue in provider.stt_class.validate_config(StreamingSttConfig(provider="p", **config_fields))
    ]
