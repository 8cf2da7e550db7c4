"""The registry of a node's listen-only tap streams.

The streams of one call may connect to different nodes. The first node owns the call, and the others relay
their audio to it over Redis pub/sub.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NoReturn

import gevent
import orjson
from redis import RedisError

from hub.cluster import call_contexts
from hub.cluster.call_contexts import CallContext, ContextStream, PassiveCallMetadata, StreamResult
from hub.core.redis_client import get_redis
from media.auth.tenant_identification import require_tenant_config
from media.call.config_index import ConfigIndex
from media.call.rejections import CallRejectedError
from media.passive.passive_call import StartPassiveCall
from media.passive.tap_call import TapCall, TapChunk
from media.runtime.media_clock import MediaClock, isolate_error
from media.transports.stream_protocol import (
    StreamEvent,
    StreamInboundAudio,
    StreamOutboundAudio,
    StreamProtocolError,
)

KEEP_ALIVE_INTERVAL_SECONDS = 2  # Shows the owning node that a stream with no audio is still connected.


class TapRegistry:
    def __init__(
        self, clock: MediaClock, config_index: ConfigIndex, start_passive_call: StartPassiveCall
    ) -> None:
        self._clock = clock
        self._config_index = config_index
        self._start_passive_call = start_passive_call
        self._relay_channel = f"taps:{uuid.uuid4().hex}"
        self._calls: dict[CallContext, TapCall] = {}

    def handle_stream(
        self,
        transport_name: str,
        events: Iterator[StreamEvent],
        stream: ContextStream,
        metadata: PassiveCallMetadata,
    ) -> None:
        """Forward `events` to the stream's call until either ends. May raise CallRejectedError."""
        context = stream.context
        try:
            [update] = call_contexts.get_merged_updates([context])
            channel = "" if update.ended else context.claim_node(self._relay_channel)
        except RedisError:
            raise CallRejectedError(
                503, "Redis does not answer, and it holds call contexts.", context.tenant
            ) from None
        if channel == self._relay_channel:
            if context not in self._calls:
                self._start_call(stream, transport_name, metadata, update)
            _forward_stream(
                events, stream, partial(self._deliver_chunk, context), lambda: context in self._calls
            )
        elif channel:
            _forward_stream(
                events, stream, partial(_relay_chunk, channel, context), partial(_is_call_active, context)
            )

    def apply_pbx_updates(self) -> None:
        """Read the PBX updates of this node's tap calls and apply them. May raise RedisError."""
        calls = dict(self._calls)
        updates = call_contexts.get_merged_updates(list(calls))
        for tap_call, update in zip(calls.values(), updates, strict=True):
            try:
                tap_call.apply_update(update)
            except Exception:
                isolate_error(tap_call.leg)

    def run_relay_subscriber(self) -> NoReturn:
        while True:
            with suppress(RedisError), get_redis().pubsub(ignore_subscribe_messages=True) as subscription:
                subscription.subscribe(self._relay_channel)
                while True:
                    if message := subscription.get_message(timeout=1):
                        self.handle_relayed_message(message["data"])
            gevent.sleep(1)

    def handle_relayed_message(self, message: str) -> None:
        context, stream_id, role, audio_hex, is_playback, is_last = orjson.loads(message)
        self._deliver_chunk(
            CallContext(*context), TapChunk(stream_id, role, bytes.fromhex(audio_hex), is_playback, is_last)
        )

    def _start_call(
        self,
        stream: ContextStream,
        transport_name: str,
        metadata: PassiveCallMetadata,
        update: call_contexts.PbxCallUpdate,
    ) -> None:
        context = stream.context
        try:
            config = require_tenant_config(self._config_index, context.tenant)
            tap_call = TapCall(
                self._clock, self._start_passive_call, config, transport_name, metadata, update
            )
        except CallRejectedError:
            _mark_context_ended(context)  # Otherwise the call's other stream is relayed with no receiver.
            raise
        self._calls[context] = tap_call
        store_task = gevent.spawn(_store_call_id, stream, tap_call)
        tap_call.call.on_end.callback(gevent.spawn, self._finish_call, stream, tap_call, store_task)

    def _finish_call(
        self, stream: ContextStream, tap_call: TapCall, store_task: gevent.Greenlet[..., None]
    ) -> None:
        call = tap_call.call
        store_task.join()
        _mark_context_ended(stream.context)
        stop_reason = call.outcome.stop_reason
        result = StreamResult(
            outcome="failed" if stop_reason else "completed", reason=stop_reason, call=call.id
        )
        with suppress(RedisError):
            stream.store_result(result)
        del self._calls[stream.context]

    def _deliver_chunk(self, context: CallContext, chunk: TapChunk) -> None:
        if tap_call := self._calls.get(context):
            try:
                tap_call.receive_chunk(chunk)
            except Exception:
                isolate_error(tap_call.leg)


def _forward_stream(
    events: Iterator[StreamEvent],
    stream: ContextStream,
    send_chunk: Callable[[TapChunk], None],
    is_call_active: Callable[[], bool],
) -> None:
    keep_alive = TapChunk(stream.id, stream.role)
    send_chunk(keep_alive)
    reader_task = gevent.spawn(_read_chunks, events, keep_alive, send_chunk)
    try:
        while not gevent.wait([reader_task], KEEP_ALIVE_INTERVAL_SECONDS) and is_call_active():
            send_chunk(keep_alive)
    finally:
        reader_task.kill()
        send_chunk(keep_alive._replace(is_last=True))
    if isinstance(reader_task.value, StreamProtocolError):
        raise CallRejectedError(400, str(reader_task.value), stream.context.tenant)


def _read_chunks(
    events: Iterator[StreamEvent], keep_alive: TapChunk, send_chunk: Callable[[TapChunk], None]
) -> StreamProtocolError | None:
    try:
        for event in events:
            if isinstance(event, StreamInboundAudio | StreamOutboundAudio):
                send_chunk(
                    keep_alive._replace(ulaw=event.ulaw, is_playback=isinstance(event, StreamOutboundAudio))
                )
    except StreamProtocolError as error:
        return error
    return None


def _relay_chunk(channel: str, context: CallContext, chunk: TapChunk) -> None:
    message = [*context], chunk.stream_id, chunk.role, chunk.ulaw.hex(), chunk.is_playback, chunk.is_last
    with suppress(RedisError):  # The owning node fills the gap with silence.
        get_redis().publish(channel, orjson.dumps(message))


def _is_call_active(context: CallContext) -> bool:
    with suppress(RedisError):
        return not call_contexts.get_merged_updates([context])[0].ended
    return True


def _store_call_id(stream: ContextStream, tap_call: TapCall) -> None:
    with suppress(RedisError):
        stream.mark_started(tap_call.call.id)


def _mark_context_ended(context: CallContext) -> None:
    with suppress(RedisError):
        context.write_fields({"ended": "True"})
