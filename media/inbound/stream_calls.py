"""Calls that arrive as AudioSocket or Twilio audio streams. A call context identifies their tenant."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NoReturn

import gevent
from redis import RedisError

from hub.cluster import call_contexts
from hub.cluster.call_contexts import (
    CallContext,
    CallMetadata,
    ContextStream,
    PassiveCallMetadata,
    PbxCallUpdate,
    StreamResult,
)
from media.auth.tenant_identification import require_tenant_config
from media.call.active_calls import ActiveCalls
from media.call.call import Call
from media.call.config_index import ConfigIndex
from media.call.rejections import CallRejectedError, RejectionLog
from media.call.route import CallRoute
from media.inbound import admission
from media.legs.base import Leg, TransferError
from media.legs.stream import StreamLeg
from media.passive.tap_registry import TapRegistry
from media.runtime.media_clock import MediaClock, isolate_error
from media.sip.caller_id import ANONYMOUS, sanitize_number
from media.transports.stream_protocol import (
    STREAM_ID_TIMEOUT_SECONDS,
    StreamDtmf,
    StreamEvent,
    StreamIdentified,
    StreamInboundAudio,
    StreamOutboundAudio,
    StreamProtocol,
    StreamProtocolError,
)

UPDATE_POLL_INTERVAL_SECONDS = 0.2
SIP_DECLINE = 603  # A call flow hung up deliberately, which is not a failure.
_REASON_BY_SIP_STATUS = {486: "The destination is busy.", 480: "Nobody answered."}

log = logging.getLogger(__name__)


class StreamCallDispatcher:
    """Runs a call for each bidirectional stream, and passes listen-only streams to the tap registry."""

    def __init__(
        self,
        *,
        clock: MediaClock,
        config_index: ConfigIndex,
        active_calls: ActiveCalls,
        rejection_log: RejectionLog,
        tap_registry: TapRegistry,
        create_call: Callable[[Leg, CallRoute], Call],
    ) -> None:
        self._clock = clock
        self._config_index = config_index
        self._active_calls = active_calls
        self._rejection_log = rejection_log
        self._tap_registry = tap_registry
        self._create_call = create_call
        self._contexts_by_leg: dict[StreamLeg, CallContext] = {}

    def poll_pbx_updates(self) -> NoReturn:
        """Apply the hold and hangup updates that PBXs write to call contexts in Redis."""
        while True:
            gevent.sleep(UPDATE_POLL_INTERVAL_SECONDS)
            with suppress(RedisError):
                self._apply_pbx_updates()
                self._tap_registry.apply_pbx_updates()

    def handle_stream(self, protocol: StreamProtocol, source: str) -> None:
        """Serve the connection `protocol` from the host `source`, and block until it ends.

        The result is stored before the connection closes, so that the PBX can read it immediately.
        """
        events = protocol.iter_events()
        stream = None
        caller = callee = ""
        try:
            if stream_id := _read_stream_id(protocol, events):
                stream, metadata = _redeem_stream_id(stream_id)
                caller = sanitize_number(metadata.caller) or ANONYMOUS
                callee = sanitize_number(metadata.callee)
                if stream.role == "talk":
                    leg = StreamLeg(caller, callee, partial(_store_transfer_result, stream))
                    self._run_call(protocol, events, stream, metadata, leg)
                else:
                    self._tap_registry.handle_stream(protocol.name, events, stream, metadata)
        except CallRejectedError as rejection:
            self._rejection_log.add_rejection(rejection, source, caller, callee)
            _store_result(stream, StreamResult(outcome="failed", reason=str(rejection)))
        except Exception:
            log.exception("Unexpected error in a call over %s.", protocol.name)
            _store_result(stream, StreamResult(outcome="failed", reason="The hub's log says why."))
        finally:
            protocol.shut_down()

    def _apply_pbx_updates(self) -> None:
        contexts_by_leg = dict(self._contexts_by_leg)
        updates = call_contexts.get_merged_updates(list(contexts_by_leg.values()))
        for leg, update in zip(contexts_by_leg, updates, strict=True):
            try:
                if update.ended:
                    leg.disconnect()
                else:
                    leg.set_hold(bool(update.held))
            except Exception:
                isolate_error(leg)

    def _run_call(
        self,
        protocol: StreamProtocol,
        events: Iterator[StreamEvent],
        stream: ContextStream,
        metadata: CallMetadata,
        leg: StreamLeg,
    ) -> None:
        config = require_tenant_config(self._config_index, stream.context.tenant)
        route = admission.route_number(config, leg.callee)
        route = route._replace(diverted_from=sanitize_number(metadata.diverted_from))
        self._active_calls.check_capacity(route)
        call = self._create_call(leg, route)
        reference_clause = f", as {metadata.reference}" if metadata.reference else ""
        call.log_note(f"The call came by {protocol.name}{reference_clause}.")
        for text in PbxCallUpdate(queue=metadata.queue).iter_annotation_texts():
            call.log_note(text)
        self._active_calls.start_call(call, route)
        self._clock.add_ticker(leg)
        self._contexts_by_leg[leg] = stream.context
        reader_task = gevent.spawn(_forward_stream_events, events, leg)
        store_task = gevent.spawn(_store_call_id, stream, call.id)
        try:
            with suppress(OSError):
                for frame in iter(leg.send_queue.get, None):
                    protocol.send_frame(frame)
            reader_task.join(0)  # Only the reader can distinguish a hangup from a protocol error.
        finally:
            leg.disconnect()
            del self._contexts_by_leg[leg]
            self._clock.remove_ticker(leg)
            reader_task.kill()
        store_task.join()
        _store_result(stream, _build_result(call, leg))


def _read_stream_id(protocol: StreamProtocol, events: Iterator[StreamEvent]) -> str | None:
    """Return the stream ID, or None if the peer closes without sending, as a health check does."""
    timeout_error = CallRejectedError(
        408, f"No stream ID came by {protocol.name} in {STREAM_ID_TIMEOUT_SECONDS} seconds."
    )
    try:
        with gevent.Timeout(STREAM_ID_TIMEOUT_SECONDS, timeout_error):
            first_event = next(events, None)
    except StreamProtocolError as error:
        raise CallRejectedError(400, str(error)) from None
    if isinstance(first_event, StreamInboundAudio | StreamOutboundAudio | StreamDtmf):
        raise CallRejectedError(400, f"A call by {protocol.name} must name its stream ID first.")
    return first_event.stream_id if isinstance(first_event, StreamIdentified) else None


def _redeem_stream_id(stream_id: str) -> tuple[ContextStream, PassiveCallMetadata]:
    try:
        stream = ContextStream.redeem(stream_id)
        return stream, stream.context.get_metadata()
    except call_contexts.InvalidStreamIdError as error:
        raise CallRejectedError(403, str(error), error.tenant) from None
    except RedisError:
        raise CallRejectedError(503, "Redis does not answer, and it holds the stream IDs.") from None


def _forward_stream_events(events: Iterator[StreamEvent], leg: StreamLeg) -> None:
    try:
        for event in events:
            if isinstance(event, StreamInboundAudio):
                leg.receive_audio(event.ulaw)
            elif isinstance(event, StreamDtmf):
                leg.receive_dtmf(event.digit)
        leg.disconnect()
    except StreamProtocolError as error:
        leg.disconnect("system", str(error))
    except Exception:
        isolate_error(leg)


def _store_call_id(stream: ContextStream, call_id: str) -> None:
    with suppress(RedisError):
        stream.mark_started(call_id)


def _store_transfer_result(stream: ContextStream, number: str) -> None:
    try:
        stream.store_result(StreamResult(outcome="transfer", transfer_to=number))
    except RedisError:
        raise TransferError("Redis does not answer, so the phone system cannot be told.") from None


def _build_result(call: Call, leg: StreamLeg) -> StreamResult:
    if leg.transferred_to:
        return StreamResult(outcome="transfer", transfer_to=leg.transferred_to, call=call.id)
    reason = leg.error_message or call.outcome.stop_reason
    if not reason and call.outcome.failure_detail:
        reason = f"The call failed: {call.outcome.failure_detail}."
    if not reason and leg.rejection_status and leg.rejection_status != SIP_DECLINE:
        reason = _REASON_BY_SIP_STATUS.get(leg.rejection_status, "The hub could not answer.")
    return StreamResult(outcome="failed" if reason else "completed", reason=reason, call=call.id)


def _store_result(stream: ContextStream | None, result: StreamResult) -> None:
    # If Redis fails, the PBX finds no result, which it treats as a failure.
    with suppress(RedisError):
        if stream:
            stream.store_result(result)
