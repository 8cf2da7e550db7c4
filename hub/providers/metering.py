"""Adapters that record the usage of each provider interface, in the same units for every vendor.

A rejected request is not counted. An adapter wraps its interface from outside, so a method that is built
on the interface's other methods is counted once.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hub.audio.g711 import SAMPLE_RATE
from hub.cdr.usage_counter import UsageCounter, UsageSource
from hub.providers.embeddings import BaseEmbeddings
from hub.providers.events import (
    ChatMessage,
    LlmEvent,
    RealtimeEvent,
    ReplyDone,
    SttEvent,
    TextDelta,
    TokenUsage,
    ToolCall,
    ToolDefinition,
)
from hub.providers.llm import BaseLlm
from hub.providers.realtime import BaseRealtimeModel, RealtimeSession, SessionOptions
from hub.providers.stt import BaseStt, ChunkTranscript, SttStream
from hub.providers.tts import BaseTts
from hub.schema.model_configs import (
    BatchSttConfig,
    LlmConfig,
    RealtimeConfig,
    StreamingSttConfig,
    SttConfig,
    TtsConfig,
)

BYTES_PER_MILLISECOND = SAMPLE_RATE // 1000
BYTES_PER_TOKEN = 4  # Estimates tokens from UTF-8 text when the vendor reports no count.

type RecordUsage = Callable[..., None]  # Takes quantities as keywords, such as `milliseconds=20`.


@dataclass(frozen=True, slots=True)
class ProviderMeter:
    """Attributes usage to one provider."""

    usage_counter: UsageCounter
    provider_name: str
    vendor_key: str

    def start_request(self, model: str) -> RecordUsage:
        """Return the recorder for a request to `model`. Raise `LimitExceededError` if it is barred."""
        self.usage_counter.check_limit()
        return partial(self.usage_counter.add, UsageSource(self.provider_name, self.vendor_key, model))


class MeteredStt:
    """An `Stt` that records the duration of the audio."""

    def __init__(self, stt: BaseStt, meter: ProviderMeter) -> None:
        self._stt = stt
        self._meter = meter

    def transcribe(self, config: SttConfig, ulaw: bytes) -> str:
        record_usage = self._meter.start_request(self._stt.resolve_model(config))
        text = self._stt.transcribe(config, ulaw)
        record_usage(milliseconds=len(ulaw) // BYTES_PER_MILLISECOND)
        return text

    def transcribe_chunk(self, config: BatchSttConfig, ulaw: bytes) -> ChunkTranscript:
        record_usage = self._meter.start_request(self._stt.resolve_model(config))
        transcript = self._stt.transcribe_chunk(config, ulaw)
        record_usage(milliseconds=len(ulaw) // BYTES_PER_MILLISECOND)
        return transcript

    def open_stt_stream(self, config: StreamingSttConfig) -> SttStream:
        record_usage = self._meter.start_request(self._stt.resolve_model(config))
        return _MeteredSttStream(self._stt.open_stt_stream(config), record_usage)


class MeteredTts:
    """A `Tts` that records the length of the text."""

    def __init__(self, tts: BaseTts, meter: ProviderMeter) -> None:
        self._tts = tts
        self._meter = meter

    def synthesize(self, config: TtsConfig, text: str) -> Generator[bytes]:
        record_usage = self._meter.start_request(self._tts.resolve_model(config))
        yield from _meter_speech(self._tts.synthesize(config, text), text, record_usage)


class MeteredLlm:
    """An `Llm` that records tokens.

    The vendor's count arrives last, and never for a cancelled reply, so an estimate is recorded while the
    reply streams, and then replaced.
    """

    def __init__(self, llm: BaseLlm, meter: ProviderMeter) -> None:
        self._llm = llm
        self._meter = meter

    def stream_chat(
        self, config: LlmConfig, messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]
    ) -> Generator[LlmEvent]:
        record_usage = self._meter.start_request(self._llm.resolve_model(config))
        has_vendor_count = False
        estimated_input = estimated_output = output_bytes = 0
        with closing(self._llm.stream_chat(config, messages, tools)) as events:
            for event in events:
                if isinstance(event, TokenUsage):
                    record_usage(input_tokens=-estimated_input, output_tokens=-estimated_output)
                    record_usage(**asdict(event))
                    estimated_input = estimated_output = 0
                    has_vendor_count = True
                elif not has_vendor_count:
                    output_bytes += _count_bytes(_get_event_text(event))
                    input_tokens = estimated_input or _estimate_tokens(_count_request_bytes(messages, tools))
                    output_tokens = _estimate_tokens(output_bytes)
                    record_usage(
                        input_tokens=input_tokens - estimated_input,
                        output_tokens=output_tokens - estimated_output,
                    )
                    estimated_input = input_tokens
                    estimated_output = output_tokens
                yield event


class MeteredRealtimeModel:
    """A `RealtimeModel` that records the audio and tokens of sessions, and the length of fixed text."""

    def __init__(self, model: BaseRealtimeModel, meter: ProviderMeter) -> None:
        self._model = model
        self._meter = meter

    def open_realtime_session(self, config: RealtimeConfig, options: SessionOptions) -> RealtimeSession:
        record_usage = self._meter.start_request(self._model.resolve_model(config))
        return _MeteredRealtimeSession(self._model.open_realtime_session(config, options), record_usage)

    def synthesize(self, config: RealtimeConfig, text: str) -> Generator[bytes]:
        record_usage = self._meter.start_request(self._model.resolve_model(config))
        yield from _meter_speech(self._model.synthesize(config, text), text, record_usage)


class MeteredEmbeddings:
    """An `Embeddings` that records an estimate of the input tokens."""

    def __init__(self, embeddings: BaseEmbeddings, meter: ProviderMeter) -> None:
        self._embeddings = embeddings
        self._meter = meter

    def embed_texts(self, model: str, texts: Sequence[str]) -> NDArray[np.float32]:
        record_usage = self._meter.start_request(model or self._embeddings.capabilities.default_model)
        vectors = self._embeddings.embed_texts(model, texts)
        record_usage(input_tokens=sum(_estimate_tokens(_count_bytes(text)) for text in texts))
        return vectors


class _MeteredAudioStream[StreamT: SttStream | RealtimeSession]:
    """Records the audio sent once per second and on close, so that a frame costs only one addition."""

    def __init__(self, stream: StreamT, record_usage: RecordUsage) -> None:
        self._stream = stream
        self._record_usage = record_usage
        self._unrecorded_bytes = 0

    def send_audio(self, ulaw: bytes) -> None:
        self._stream.send_audio(ulaw)
        self._unrecorded_bytes += len(ulaw)
        if self._unrecorded_bytes >= SAMPLE_RATE:
            self._record_audio()

    def close(self) -> None:
        self._record_audio()
        self._stream.close()

    def _record_audio(self) -> None:
        milliseconds, self._unrecorded_bytes = divmod(self._unrecorded_bytes, BYTES_PER_MILLISECOND)
        self._record_usage(milliseconds=milliseconds)


class _MeteredSttStream(_MeteredAudioStream[SttStream]):
    def iter_events(self) -> Iterator[SttEvent]:
        return self._stream.iter_events()

    def end_input(self) -> None:
        self._stream.end_input()


class _MeteredRealtimeSession(_MeteredAudioStream[RealtimeSession]):
    def iter_events(self) -> Iterator[RealtimeEvent]:
        for event in self._stream.iter_events():
            if isinstance(event, TokenUsage):
                self._record_usage(**asdict(event))
            yield event

    def send_message(self, message: ChatMessage) -> None:
        self._stream.send_message(message)

    def request_reply(self, instructions: str = "", *, allow_tools: bool = True) -> None:
        self._stream.request_reply(instructions, allow_tools=allow_tools)

    def update_tools(self, tools: Sequence[ToolDefinition]) -> None:
        self._stream.update_tools(tools)

    def cancel_reply(self) -> None:
        self._stream.cancel_reply()

    def truncate_reply(self, reply_id: str, played_seconds: float) -> None:
        self._stream.truncate_reply(reply_id, played_seconds)


def _meter_speech(audio: Generator[bytes], text: str, record_usage: RecordUsage) -> Generator[bytes]:
    """Yield `audio`, recording all of `text` at the first chunk, since vendors bill for their input."""
    unrecorded_chars = len(text)
    with closing(audio):
        for ulaw in audio:
            if unrecorded_chars:
                record_usage(characters=unrecorded_chars)
                unrecorded_chars = 0
            yield ulaw


def _get_event_text(event: TextDelta | ReplyDone) -> str:
    return event.text if isinstance(event, TextDelta) else _join_tool_calls(event.tool_calls)


def _join_tool_calls(tool_calls: Sequence[ToolCall]) -> str:
    return "".join(call.name + call.arguments for call in tool_calls)


def _count_request_bytes(messages: Sequence[ChatMessage], tools: Sequence[ToolDefinition]) -> int:
    texts = [message.text + _join_tool_calls(message.tool_calls) for message in messages]
    texts += [f"{tool.name}{tool.description}{tool.parameters}" for tool in tools]
    return sum(map(_count_bytes, texts))


def _count_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def _estimate_tokens(byte_count: int) -> int:
    return (byte_count + BYTES_PER_TOKEN - 1) // BYTES_PER_TOKEN
