"""Scripted replies, test tones and schema validation for the OpenAI double and those derived from it."""

import functools
import json
import math
import typing
from dataclasses import dataclass, field

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import SchemaValidator

from hub.audio import g711


@dataclass
class ScriptedReply:
    """One reply of the model, over Realtime or chat."""

    text: str = ""
    tools: dict = field(default_factory=dict)  # Arguments by tool name. A string is sent without encoding.
    seconds: float = 0.5  # Audio duration, if there is text.
    hertz: int = 440
    speed: float = 0  # Send rate as a multiple of real time. 0 sends everything at once.
    hold: bool = False  # Realtime only: omit the end of the response, and wait to be cancelled.

    @property
    def calls(self):
        return [
            (name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for name, arguments in self.tools.items()
        ]

    @property
    def words(self):
        first, *rest = self.text.split(" ")
        return [first, *(f" {word}" for word in rest)] if self.text else []

    def get_chunk_words(self, chunk_index, chunk_count):
        """Return the words that accompany one audio chunk, when they are spread evenly over all chunks."""
        words = self.words
        start = math.ceil(chunk_index * len(words) / chunk_count)
        end = math.ceil((chunk_index + 1) * len(words) / chunk_count)
        return words[start:end]


def generate_samples(hertz, seconds, rate=8000, audible_seconds=np.inf):
    times = np.arange(round(seconds * rate)) / rate
    return (8000 * np.sin(2 * np.pi * hertz * times) * (times < audible_seconds)).astype("<i2")


def generate_tone(hertz, seconds):
    """Generate mu-law audio that `measure_tone_seconds` detects, and that the doubles treat as speech."""
    return g711.encode(generate_samples(hertz, seconds))


def generate_silence(seconds):
    return b"\xff" * round(seconds * 8000)


def measure_tone_seconds(hertz, ulaw):
    """Return how long the tone `hertz` lasts in `ulaw`, to 20 ms. Keep tones 100 Hz apart."""
    frames = g711.decode(ulaw[: len(ulaw) // 160 * 160]).reshape(-1, 160).astype(float)
    frequencies = np.abs(np.fft.rfft(frames)).argmax(axis=1) * 50
    return int(((frames.std(axis=1) > 1000) & (abs(frequencies - hertz) < 50)).sum()) / 50


def build_error(message, code=None, type="invalid_request_error", param=None):
    return {"message": message, "type": type, "code": code, "param": param}


def validate_schema(sdk_type, value):
    """Return `value` if it matches `sdk_type` without extra fields, or else raise `ValueError`."""
    _get_validator(sdk_type).validate_json(json.dumps(value), strict=True, extra="forbid")
    return value


def validate_event(union, event):
    event_models = _get_event_models(union)
    if event.get("type") not in event_models:
        raise ValueError(f"no event has the type {event.get('type')!r}")
    return validate_schema(event_models[event["type"]], event)


@functools.cache
def _get_validator(sdk_type):
    adapter = TypeAdapter(sdk_type)
    adapter.rebuild()  # The SDK defers building its schemas.
    return SchemaValidator(_make_eager(adapter.core_schema))


@functools.cache
def _get_event_models(union):
    members = typing.get_args(typing.get_args(union)[0])
    return {typing.get_args(model.model_fields["type"].annotation)[0]: model for model in members}


def _make_eager(schema):
    """Replace each Iterable in `schema` with a list, because pydantic validates an Iterable lazily."""
    if isinstance(schema, dict):
        copy = {name: _make_eager(value) for name, value in schema.items()}
        return copy | {"type": "list"} if copy.get("type") == "generator" else copy
    return type(schema)(map(_make_eager, schema)) if isinstance(schema, list | tuple) else schema
