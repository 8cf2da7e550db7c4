"""Listen-only audio streams (taps), through a fake `StreamProtocol`."""

from types import SimpleNamespace

import gevent
import pytest
from gevent.queue import Queue

from hub.audio.g711 import SILENCE
from hub.cluster.call_contexts import CallContext, PassiveCallMetadata, PbxCallUpdate
from media.transports.stream_protocol import StreamIdentified, StreamInboundAudio, StreamOutboundAudio
from tests.support.fake_transcription import say_text
from tests.support.passive_calls import (
    CALLER_NUMBER,
    SUPPORT_QUEUE,
    configure_passive_transcription,
    get_sentences_with_parties,
)
from tests.support.routing_harness import SpooledCall

pytestmark = [
    pytest.mark.usefixtures("stt_service", "receiver"),
    pytest.mark.parametrize("routing_harness", [2], indirect=True),
]


class FakeTap:
    name = "AudioSocket"

    def __init__(self, pbx, stream_id, node=0, event_class=StreamInboundAudio):
        self.phone = pbx  # For `say_text`.
        self.voice_frame = SILENCE
        self.event_class = event_class
        self._events = Queue()
        self._events.put(StreamIdentified(stream_id))
        self.task = gevent.spawn(pbx.nodes[node].stream_dispatcher.handle_stream, self, "127.0.0.1")
        pbx.harness.callback(self.task.kill)
        pbx.harness.pbx.calls[stream_id] = self
        pbx.run_pending()

    def iter_events(self):
        return iter(self._events.get, None)

    def tick(self):
        self._events.put(self.event_class(self.voice_frame))

    def close(self):
        self._events.put(None)
        self.phone.run_pending()

    def shut_down(self):
        pass


class FakeTapPbx:
    def __init__(self, routing_harness):
        self.harness = routing_harness
        self.nodes = routing_harness.nodes

    def open_call(self, role="caller", **metadata):
        self.context, stream_id = CallContext.create(
            "acme", PassiveCallMetadata(**{"caller": CALLER_NUMBER} | metadata), role
        )
        return FakeTap(self, stream_id)

    def open_tap(self, role, node=0):
        return FakeTap(self, self.context.issue_stream_id(role), node)

    def send_report(self, **changes):
        self.context.apply_update(PbxCallUpdate(**changes))
        self.nodes[0].tap_registry.apply_pbx_updates()

    def run_pending(self):
        for _ in range(10):
            gevent.sleep(0.002)
            self.harness.run(0.02)

    def wait_for_record(self):
        self.harness.run_until(
            lambda: gevent.sleep(0.001) or self.context.get_result().outcome == "completed"
        )
        self.harness.run_until(
            lambda: gevent.sleep(0.001) or not self.harness.nodes[0].transcription_manager.finishing_tasks
        )
        return SpooledCall(self.harness.spool_directory / self.context.get_result().call)


@pytest.fixture
def pbx(routing_harness):
    configure_passive_transcription(
        routing_harness, queues=[SUPPORT_QUEUE], extensions=[{"number": "204", "name": "Dee"}]
    )
    return FakeTapPbx(routing_harness)


def test_a_queue_an_answer_a_hold_and_a_transfer(pbx, receiver):
    caller = pbx.open_call(callee="+15550100600", queue="support", private=True)
    say_text(caller, "Waiting.")
    assert receiver.sockets == []
    pbx.send_report(answered_by="Local/201@from-queue/n")
    first = pbx.open_tap("callee")
    say_text(first, "Hello.")
    pbx.send_report(held=True)
    say_text(caller, "Secret.")
    pbx.send_report(held=False)
    first.close()
    say_text(caller, "Alone.")
    pbx.send_report(answered_by="dee")
    second = pbx.open_tap("callee")
    say_text(second, "Yes?")
    second.close()
    caller.close()
    record = pbx.wait_for_record()
    assert get_sentences_with_parties(receiver) == [
        ("callee", "Hello.", "anonymous 600 201"),
        ("callee", "Yes?", "anonymous 204 204"),
    ]
    assert record.legs == ["queue Support", "extension 201", "extension 204"]
    assert (record.result, record.ended.transferred_to, len(receiver.sockets)) == (
        ("answered", "queue"),
        "204",
        1,
    )


def test_a_stream_that_reaches_another_node_joins_the_same_call(routing_harness, pbx, receiver, redis):
    caller, relayed = pbx.open_call(callee="201"), routing_harness.enter_context(redis.pubsub())
    handle_message = pbx.nodes[0].tap_registry.handle_relayed_message
    relayed.subscribe(**{pbx.context.claim_node("too late"): lambda message: handle_message(message["data"])})
    routing_harness.pbx.calls["relay"] = SimpleNamespace(
        tick=lambda: [relayed.get_message() for _ in range(3)]
    )
    callee = pbx.open_tap("callee", node=1)
    say_text(caller, "Here.")
    say_text(callee, "There.")
    pbx.send_report(ended=True)
    pbx.wait_for_record()
    assert (receiver.sentences, len(receiver.sockets)) == ([("caller", "Here."), ("callee", "There.")], 1)


@pytest.mark.parametrize(("outgoing", "sides"), [(False, ["caller", "callee"]), (True, ["callee", "caller"])])
def test_the_two_directions_of_one_stream_swap_on_an_outgoing_call(pbx, receiver, outgoing, sides):
    tap = pbx.open_call(
        "both", callee="555", answered_by="555", live_transcription="assist", outgoing=outgoing
    )
    say_text(tap, "Said.")
    tap.event_class = StreamOutboundAudio
    say_text(tap, "Heard.")
    assert receiver.sentences == list(zip(sides, ["Said.", "Heard."], strict=True))


def test_a_caller_who_hangs_up_in_the_queue_is_a_missed_call(pbx, receiver):
    pbx.open_call(callee="600").close()
    assert (pbx.wait_for_record().result, receiver.sockets) == (("missed", "abandoned"), [])


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [({}, "neither transcribed nor recorded"), ({"live_transcription": "x"}, "named x")],
)
def test_a_call_that_is_neither_recorded_nor_transcribed_is_rejected_once(
    routing_harness, pbx, metadata, reason
):
    taps = pbx.open_call(callee="204", **metadata), pbx.open_tap("callee")
    [rejection] = routing_harness.node.rejection_log.drain_rejections()
    assert all(tap.task.dead for tap in taps)
    assert (reason in rejection.reason, pbx.context.get_result().reason) == (True, rejection.reason)
