"""Which calls are transcribed live, and what the callback receiver gets."""

import gevent
import pytest
from pydantic import TypeAdapter

from hub.cdr.events import TranscriptGapEvent, TranscriptionStartedEvent, TranscriptSegmentEvent
from hub.config.provider import Provider
from hub.core.errors import ProviderError
from hub.transcription import live_call_store
from hub.transcription.messages import CallbackMessage
from tests.support.fake_provider import ScriptedProvider
from tests.support.fake_transcription import say_text
from tests.support.provider_patches import patch_capabilities
from tests.support.transcribed_calls import (
    EXTENSION_NAME,
    answer_call,
    configure_transcription,
    finish_call,
    get_live_call,
    start_transcribed_call,
)


def test_both_sides_arrive_on_one_socket_which_closes_after_the_last_sentence(
    routing_harness, any_stt_service, receiver
):
    caller, callee = start_transcribed_call(routing_harness)
    say_text(caller, "My parcel is late.")
    say_text(callee, "Let me look.")
    say_text(caller, "Thank you.", pause=0.06)
    record = finish_call(routing_harness, caller)
    expected = [("caller", "My parcel is late."), ("callee", "Let me look."), ("caller", "Thank you.")]
    assert (
        receiver.sentences
        == [(event.speaker, event.text) for event in record.get_events(TranscriptSegmentEvent)]
        == expected
    )
    [socket] = receiver.sockets
    assert socket.closed
    assert all(stream.closed for stream in any_stt_service.streams)
    messages = [TypeAdapter(CallbackMessage).validate_python(data) for data in socket.messages]
    assert [message.sequence for message in messages] == list(range(1, len(messages) + 1))
    assert {message.call_id for message in messages} == {record.started.id}
    assert messages[0].metadata == {
        "from": "+15550100123",
        "in": ["201", EXTENSION_NAME],
        "to": f"201 {EXTENSION_NAME}",
        "n": 1,
    }
    assert [sentence["start"] for sentence in receiver.get_data_by_type(".completed")] == pytest.approx(
        [0.3, 2.5, 4.4], abs=0.2
    )
    assert (record.read_audio("caller"), record.get_events(TranscriptGapEvent), record.notes) == (b"", [], [])


def test_deltas_add_up_to_their_sentence(routing_harness, stt_service, receiver):
    caller, _ = start_transcribed_call(routing_harness)
    say_text(caller, "One two three.")
    deltas, [sentence] = receiver.get_data_by_type(".delta"), receiver.get_data_by_type(".completed")
    assert (len(deltas), "".join(delta["delta"] for delta in deltas)) == (3, "One two three.")
    assert {delta["item_id"] for delta in deltas} == {sentence["item_id"]}


@pytest.mark.parametrize("sends_guesses", [True, False])
def test_interim_transcripts_have_their_own_type_and_are_sent_only_if_enabled(
    routing_harness, stt_service, receiver, sends_guesses
):
    stt_service.sends_interim = True
    say_text(start_transcribed_call(routing_harness, guesses=sends_guesses)[0], "One two.")
    guesses = [data["guess"] for data in receiver.get_data_by_type("guess")]
    assert guesses == (["One", "One two."] if sends_guesses else [])
    assert receiver.get_data_by_type(".delta") == []


def test_a_redacted_call_sends_and_shows_finished_sentences_only(
    routing_harness, stt_service, receiver, monkeypatch
):
    monkeypatch.setattr(
        ScriptedProvider.stt_class, "has_redaction", classmethod(lambda cls, stt_config: True)
    )
    caller, _ = start_transcribed_call(routing_harness, guesses=True)
    say_text(caller, "Four two four two", pause=0)
    routing_harness.nodes[0].transcription_manager.publish_updates()
    assert (
        receiver.messages,
        live_call_store.get_live_transcript("acme", get_live_call(routing_harness).id),
    ) == (
        [],
        [],
    )
    assert finish_call(routing_harness, caller).get_events(TranscriptionStartedEvent)[0].redacted
    assert len(receiver.messages) == 1


@pytest.mark.parametrize("redacts", [True, False])
def test_a_consultation_joined_to_the_caller_inherits_redaction(
    routing_harness, stt_service, receiver, monkeypatch, redacts
):
    monkeypatch.setattr(
        ScriptedProvider.stt_class, "has_redaction", classmethod(lambda cls, stt_config: redacts)
    )
    first, second = configure_transcription(routing_harness)
    caller, desk = answer_call(routing_harness, routing_harness.pbx.dial("201"), first)
    consultation, colleague = answer_call(routing_harness, first.dial("202"), second)
    desk.transfer("202", replacing=consultation)
    say_text(colleague, "Your card, please.")
    finish_call(routing_harness, caller)
    started_events = routing_harness.read_record(consultation).get_events(TranscriptionStartedEvent)
    expected = [(True, False)] if redacts else []
    assert [(event.redacted, event.heard) for event in started_events] == expected


def test_a_call_stays_redacted_if_its_stream_cannot_start(
    routing_harness, stt_service, receiver, monkeypatch
):
    def raise_provider_error(*_, **__):
        raise ProviderError("The key cannot be read.")

    monkeypatch.setattr(
        ScriptedProvider.stt_class, "has_redaction", classmethod(lambda cls, stt_config: True)
    )
    monkeypatch.setattr(Provider, "create_client", raise_provider_error)
    started_events = finish_call(routing_harness, start_transcribed_call(routing_harness)[0]).get_events(
        TranscriptionStartedEvent
    )
    assert [(event.redacted, event.heard) for event in started_events] == [(True, False)]


def test_the_live_calls_page_has_the_text_as_it_comes(routing_harness, stt_service, receiver):
    caller, callee = start_transcribed_call(routing_harness)
    say_text(caller, "Hello there.")
    say_text(callee, "Good morning", pause=0.1)
    live_call = get_live_call(routing_harness)
    utterances = [
        (utterance.text, utterance.finished)
        for utterance in live_call_store.get_live_transcript("acme", live_call.id)
    ]
    assert (live_call.parties.callee_id, utterances) == (
        "201",
        [("Hello there.", True), ("Good morning", False)],
    )
    finish_call(routing_harness, caller)
    assert live_call_store.list_live_calls("acme") == []


def test_the_queues_configuration_takes_precedence_and_starts_when_a_member_answers(
    routing_harness, stt_service, receiver
):
    queue = {"name": "Support", "number": "600", "members": ["202"], "live_transcription": "assist"}
    _, desk = configure_transcription(routing_harness, desk={"live_transcription": "other"}, queues=[queue])
    caller = routing_harness.pbx.dial("600")
    say_text(caller, "Is anyone there?")
    assert (stt_service.streams, receiver.sockets) == ([], [])
    say_text(answer_call(routing_harness, caller, desk)[0], "At last.")
    assert receiver.sentences == [("caller", "At last.")]
    assert receiver.messages[0]["metadata"] == {
        "from": "+15550100123",
        "in": ["600", "Support"],
        "to": "202 ",
        "n": 1,
    }
    assert receiver.get_data_by_type(".completed")[0]["start"] == pytest.approx(2.3, abs=0.2)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_internal_calls_are_transcribed_only_if_enabled(routing_harness, stt_service, receiver, is_enabled):
    first, second = configure_transcription(routing_harness, transcribe_internal_calls=is_enabled)
    say_text(answer_call(routing_harness, first.dial("202"), second)[0], "Lunch?")
    assert receiver.sentences == ([("caller", "Lunch?")] if is_enabled else [])


def test_an_extensions_outbound_call_is_transcribed(routing_harness, stt_service, receiver):
    desk, _ = configure_transcription(routing_harness, trunk={"prefixes": ["+"]})
    say_text(answer_call(routing_harness, desk.dial("+15550100777"), routing_harness.pbx)[1], "Speaking.")
    assert receiver.sentences == [("callee", "Speaking.")]
    assert receiver.messages[0]["metadata"]["to"] == "+15550100777 "


@pytest.mark.parametrize("attended", [False, True])
def test_the_stream_and_its_placeholders_follow_a_transfer(routing_harness, stt_service, receiver, attended):
    first, second = configure_transcription(routing_harness)
    caller, desk = answer_call(routing_harness, routing_harness.pbx.dial("201"), first)
    say_text(desk, "One moment.")
    if attended:
        consultation, colleague = answer_call(routing_harness, first.dial("202"), second)
        desk.transfer("202", replacing=consultation)
    else:
        desk.transfer("202")
        _, colleague = answer_call(routing_harness, caller, second)
    say_text(colleague, "Sales here.")
    [socket] = receiver.sockets
    completed = [message for message in socket.messages if "transcript" in message["transcribed_data"]]
    assert [message["metadata"]["to"][:3] for message in completed] == ["201", "202"]
    assert receiver.sentences == [("callee", "One moment."), ("callee", "Sales here.")]


def test_a_transfer_to_someone_who_needs_redaction_is_redacted_from_there_on(
    routing_harness, stt_service, receiver, monkeypatch
):
    monkeypatch.setattr(
        ScriptedProvider.stt_class,
        "has_redaction",
        classmethod(lambda cls, stt_config: stt_config.model == "redacting"),
    )
    queue = {"name": "Payments", "number": "600", "members": ["202"], "live_transcription": "other"}
    first, second = configure_transcription(routing_harness, queues=[queue])
    caller, desk = answer_call(routing_harness, routing_harness.pbx.dial("201"), first)
    say_text(desk, "One moment.", pause=0.06)
    desk.transfer("600")
    say_text(answer_call(routing_harness, caller, second)[0], "My card.")
    record = finish_call(routing_harness, caller)
    assert receiver.sentences == [("callee", "One moment."), ("caller", "My card.")]
    assert {delta["speaker"] for delta in receiver.get_data_by_type(".delta")} == {"callee"}
    assert [event.redacted for event in record.get_events(TranscriptionStartedEvent)] == [False, True]
    assert [
        (stream.closed, stt_service.speech.transcribe(stream.audio)) for stream in stt_service.streams
    ] == [
        (True, ""),
        (True, "One moment."),
        (True, "My card."),
        (True, ""),
    ]


def test_hold_sends_silence_to_the_provider_and_is_not_transcribed(routing_harness, stt_service, receiver):
    caller, callee = start_transcribed_call(routing_harness)
    callee.set_hold()
    say_text(caller, "What a bore.", pause=29)
    assert [len(stream.audio) / 8000 for stream in stt_service.streams] == pytest.approx([30, 30], abs=0.7)
    callee.set_hold(False)
    say_text(caller, "Still here.")
    assert receiver.sentences == [("caller", "Still here.")]


def test_a_disconnect_in_mid_sentence_neither_loses_nor_duplicates_words(
    routing_harness, any_stt_service, receiver
):
    caller, _ = start_transcribed_call(routing_harness)
    say_text(caller, "Before.")
    say_text(caller, "One two", pause=0)
    for stream in list(any_stt_service.streams):
        stream.drop_connection()
    say_text(caller, "three four.")
    record = finish_call(routing_harness, caller)
    assert [text for _, text in receiver.sentences] == ["Before.", "One two three four."]
    assert "Before.One two three four.".startswith(
        "".join(delta["delta"] for delta in receiver.get_data_by_type(".delta"))
    )
    assert record.notes == []


@pytest.mark.parametrize("declared", [True, False])
def test_transcription_continues_past_the_providers_stream_limit(
    routing_harness, stt_service, receiver, monkeypatch, declared
):
    stt_service.max_stream_seconds = 5
    if declared:
        patch_capabilities(monkeypatch, ScriptedProvider.stt_class, max_stream_seconds=5)
    caller, _ = start_transcribed_call(routing_harness)
    for number in range(1, 21):
        say_text(caller, str(number), pause=0.7)
    completed = receiver.get_data_by_type(".completed")
    assert [sentence["transcript"] for sentence in completed] == [str(number) for number in range(1, 21)]
    assert [sentence["start"] for sentence in completed] == pytest.approx(
        [0.3 + index for index in range(20)], abs=0.1
    )
    assert len(stt_service.streams) >= 8
    assert [socket.closed for socket in receiver.sockets] == [False]


@pytest.mark.parametrize("any_stt_service", ["provider endpointing", "local VAD"], indirect=True)
@pytest.mark.parametrize("recovery", ["in time", "too late", "never"])
def test_audio_from_a_provider_outage_is_transcribed_later_or_reported_as_a_gap(
    routing_harness, any_stt_service, receiver, monkeypatch, recovery
):
    for module in "streaming_stt", "segmented_stt":
        monkeypatch.setattr(f"media.transcription.{module}.MAX_BACKLOG_SECONDS", 4)
    any_stt_service.is_down = True
    caller, _ = start_transcribed_call(routing_harness)
    say_text(caller, "First.", pause=1 if recovery == "in time" else 6)
    gevent.sleep(0.01)
    assert get_live_call(routing_harness).problem == "It cannot be reached."
    any_stt_service.is_down = recovery == "never"
    gevent.sleep(0.01)
    say_text(caller, "Second.")
    record = finish_call(routing_harness, caller)
    expected = {"in time": ["First.", "Second."], "too late": ["Second."], "never": []}[recovery]
    assert [text for _, text in receiver.sentences] == expected
    assert record.notes == ["Live transcription: It cannot be reached."]
    gaps = receiver.get_data_by_type("gap")
    assert bool(gaps) == bool(record.get_events(TranscriptGapEvent)) == (recovery != "in time")
    assert not gaps or (gaps[0]["cause"] == "provider" and gaps[0]["start"] < 0.5 < gaps[0]["end"])


@pytest.mark.parametrize("call_ends_meanwhile", [False, True])
def test_a_receiver_that_was_down_for_a_minute_gets_the_sentences_in_order(
    routing_harness, stt_service, receiver, call_ends_meanwhile
):
    caller, callee = start_transcribed_call(routing_harness)
    say_text(caller, "Before.")
    receiver.sockets[0].is_reading = False  # A dead connection that the hub has not detected yet.
    say_text(callee, "Unnoticed.")
    receiver.is_down = True
    receiver.sockets[0].reset_connection()
    say_text(caller, "During.", pause=60)
    say_text(callee, "Half a", pause=0.06 if call_ends_meanwhile else 0)
    if call_ends_meanwhile:
        caller.hang_up()
    receiver.is_down = False
    gevent.sleep(0.01)
    if not call_ends_meanwhile:
        say_text(callee, "sentence.")
    finish_call(routing_harness, caller)
    last = "Half a" if call_ends_meanwhile else "Half a sentence."
    assert [text for _, text in receiver.sentences] == ["Before.", "Unnoticed.", "During.", last]
    assert all("transcript" in message["transcribed_data"] for message in receiver.sockets[1].messages)
    assert receiver.sockets[1].closed


def test_a_callback_buffer_overflow_is_reported_as_a_gap(routing_harness, stt_service, receiver, monkeypatch):
    monkeypatch.setattr("media.transcription.callback_sender.MAX_UNACKED_MESSAGES", 2)
    receiver.is_down = True
    caller, _ = start_transcribed_call(routing_harness)
    for word in "abcde":
        say_text(caller, word, pause=0.7)
    receiver.is_down = False
    gevent.sleep(0.01)
    gap, *rest = (message["transcribed_data"] for message in receiver.messages)
    assert (gap["cause"], gap["start"], gap["end"]) == (
        "receiver",
        pytest.approx(0.3, abs=0.1),
        pytest.approx(2.6, abs=0.1),
    )
    assert [sentence["transcript"] for sentence in rest] == ["d", "e"]
    assert [message["sequence"] for message in receiver.messages] == [3, 4, 5]


@pytest.mark.parametrize("dropped", [False, True])
def test_the_cascade_engine_uses_streaming_stt_when_available(routing_harness, stt_service, dropped):
    routing_harness.configure_tenant(agent={"greeting": "", "opening": "caller"})
    caller = routing_harness.pbx.dial("700")
    say_text(caller, "Where is", pause=0)
    [stream] = stt_service.streams
    assert len(stream.audio) > 2400
    if dropped:
        stream.drop_connection()
    say_text(caller, "my parcel?", pause=2)
    assert routing_harness.provider.requests[-1].dialogue == [("user", "Where is my parcel?")]
    assert (stream.closed, "transcribe" in dict(routing_harness.provider.operations)) == (True, dropped)
