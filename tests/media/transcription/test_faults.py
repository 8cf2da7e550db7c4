"""STT providers and callback receivers that misbehave."""

import gevent
import pytest

from hub.cdr.events import TranscriptGapEvent
from hub.core.errors import ProviderError
from hub.providers.events import InterimTranscript, TextDelta
from hub.transcription import live_call_store
from tests.support.fake_provider import ScriptedProvider
from tests.support.fake_transcription import FakeReceiverConnection, FakeSttStream, say_text
from tests.support.provider_patches import patch_capabilities
from tests.support.transcribed_calls import finish_call, get_live_call, start_transcribed_call

streaming_services = pytest.mark.parametrize(
    "any_stt_service", ["provider endpointing", "local VAD"], indirect=True
)


def raise_with_secret(*_):
    raise RuntimeError("with the key sk-12345678")


@streaming_services
@pytest.mark.parametrize("method", ["iter_events", "send_audio", "end_input"])
def test_an_adapter_exception_is_handled_as_an_outage(
    routing_harness, any_stt_service, receiver, monkeypatch, caplog, method
):
    with monkeypatch.context() as patch:
        patch.setattr(FakeSttStream, method, raise_with_secret)
        caller, _ = start_transcribed_call(routing_harness)
        say_text(caller, "First.")
        gevent.sleep(0.01)
    say_text(caller, "Second.")
    assert caller.state != "terminated"
    record = finish_call(routing_harness, caller)
    assert [text for _, text in receiver.sentences] == ["First.", "Second."]
    assert all(stream.closed for stream in any_stt_service.streams)
    assert "sk-1234" not in caplog.text + str(record.notes)


@pytest.mark.parametrize("ending", ["fails", "just ends"])
def test_a_stream_that_ends_after_one_interim_transcript_is_reopened_with_backoff(
    routing_harness, stt_service, receiver, monkeypatch, ending
):
    def iter_events(self):
        gevent.sleep(0.001)
        yield InterimTranscript("So")
        if ending == "fails":
            raise ProviderError("It dropped the connection.", retryable=True)

    monkeypatch.setattr(FakeSttStream, "iter_events", iter_events)
    monkeypatch.setattr(
        "media.transcription.streaming_stt.get_backoff_seconds", lambda error, count: 60 if count > 1 else 0
    )
    caller, _ = start_transcribed_call(routing_harness)
    gevent.sleep(0.05)
    assert len(stt_service.streams) == 4
    assert get_live_call(routing_harness).problem
    finish_call(routing_harness, caller)


def test_speech_that_a_hung_provider_never_transcribed_is_a_gap(
    routing_harness, stt_service, receiver, monkeypatch
):
    monkeypatch.setattr("media.transcription.streaming_stt.MAX_SENTENCE_SECONDS", 2)
    caller, _ = start_transcribed_call(routing_harness)
    for stream in stt_service.streams:
        stream.send_audio = lambda ulaw: None
    say_text(caller, "Lost.", pause=4)
    for stream in list(stt_service.streams):
        stream.drop_connection()
    say_text(caller, "Heard.")
    [gap] = finish_call(routing_harness, caller).get_events(TranscriptGapEvent)
    assert gap.at <= 0.3 < 0.6 <= gap.until
    assert receiver.sentences == [("caller", "Heard.")]


def test_audio_from_an_outage_is_retained_while_the_provider_processes_the_backlog(
    routing_harness, stt_service, receiver, monkeypatch
):
    monkeypatch.setattr("media.transcription.streaming_stt.MAX_SENTENCE_SECONDS", 3)
    stt_service.is_down = True
    caller, _ = start_transcribed_call(routing_harness)
    say_text(caller, "Early.", pause=8)
    with monkeypatch.context() as patch:
        patch.setattr(FakeSttStream, "send_audio", lambda self, ulaw: None)
        stt_service.is_down = False
        gevent.sleep(0.01)
        routing_harness.run(2)
    for stream in list(stt_service.streams):
        stream.drop_connection()
    routing_harness.run(3)
    assert receiver.sentences == [("caller", "Early.")]


def test_the_segment_backlog_behind_a_slow_provider_is_bounded(
    routing_harness, stt_service, receiver, monkeypatch
):
    def transcribe_slowly(self, stt_config, ulaw):
        routing_harness.provider.clock.sleep(6)
        return stt_service.speech.transcribe(ulaw)

    monkeypatch.setattr("media.transcription.segmented_stt.MAX_BACKLOG_SECONDS", 2)
    patch_capabilities(monkeypatch, ScriptedProvider.stt_class, supports_streaming=False)
    monkeypatch.setattr(ScriptedProvider.stt_class, "transcribe", transcribe_slowly)
    caller, _ = start_transcribed_call(routing_harness)
    for word in "abcdef":
        say_text(caller, word)
    assert [gap["cause"] for gap in receiver.get_data_by_type("gap")] == ["provider"]
    finish_call(routing_harness, caller)


def test_text_deltas_replace_the_interim_transcript(routing_harness, stt_service, receiver):
    start_transcribed_call(routing_harness)
    routing_harness.run(0.1)
    for event in InterimTranscript("On"), TextDelta("One"), InterimTranscript("One to"), TextDelta(" two"):
        stt_service.streams[0]._events.put(event)
    routing_harness.run(0.02)
    assert [
        utterance.text
        for utterance in live_call_store.get_live_transcript("acme", get_live_call(routing_harness).id)
    ] == ["One two"]


def test_an_unfinished_sentence_is_completed_with_empty_text(routing_harness, stt_service, receiver):
    caller, _ = start_transcribed_call(routing_harness)
    say_text(caller, "Half a", pause=0.1)
    stt_service.is_down = True
    for stream in stt_service.streams:
        stream.drop_connection()
    finish_call(routing_harness, caller)
    [completed] = receiver.get_data_by_type(".completed")
    assert (completed["item_id"], completed["transcript"]) == (
        receiver.get_data_by_type(".delta")[0]["item_id"],
        "",
    )


def test_a_receiver_that_disconnects_immediately_is_retried_with_backoff(
    routing_harness, stt_service, receiver, monkeypatch
):
    def send_pong_and_reset(self, payload):
        gevent.spawn_later(0.001, self.reset_connection)
        self._incoming.put(payload)

    monkeypatch.setattr(FakeReceiverConnection, "receive_ping", send_pong_and_reset)
    monkeypatch.setattr("media.transcription.callback_sender.BACKOFF_SECONDS", (0, 0, 60))
    start_transcribed_call(routing_harness)
    routing_harness.run(0.1)
    gevent.sleep(0.05)
    assert len(receiver.sockets) == 3


def test_an_unexpected_connection_error_is_retried(
    routing_harness, stt_service, receiver, monkeypatch, caplog
):
    with monkeypatch.context() as patch:
        patch.setattr("hub.transcription.callback_client.connect_callback", raise_with_secret)
        caller, _ = start_transcribed_call(routing_harness)
        say_text(caller, "Hello.")
    record = finish_call(routing_harness, caller)
    assert receiver.sentences == [("caller", "Hello.")]
    assert "sk-1234" not in caplog.text + str(record.notes)
