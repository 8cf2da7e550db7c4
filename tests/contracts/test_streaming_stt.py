"""The contract of streaming STT."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest

from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.providers.events import InterimTranscript, TextDelta
from hub.schema.model_configs import SttConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_cases
from tests.contracts.error_contract import ErrorContract
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import WORDS, encode_words
from tests.support.provider_helpers import (
    REAL_AND_TONE_SPEECH,
    also_real,
    expect_provider_error,
    get_final_texts,
    get_final_transcripts,
    matches_sample_speech,
    only_where,
    stream_audio,
)
from tests.support.waiting import wait_until

CASES = list_cases(ProviderCapability.REALTIME_STT)

only_streaming = only_where(lambda case: case.provider_class.stt_class.capabilities.supports_streaming)
only_with_endpointing = only_where(
    lambda case: case.provider_class.stt_class.has_endpointing(case.build_config())
)


@pytest.fixture
def server(server):
    server.recognizes_words = True
    return server


@pytest.fixture
def start_request(provider, config):
    def iter_events(audio=None):
        audio = audio or encode_words("one two")
        if provider.stt_class.capabilities.supports_streaming:
            yield from stream_audio(provider, config, audio)
        else:
            yield FinalTranscript(provider.stt.transcribe(config, audio), 0, len(audio) / 8000)

    return iter_events


class TestErrorContract(ErrorContract):
    pass


@also_real
def test_normal_speech_becomes_text(start_request):
    assert matches_sample_speech(" ".join(get_final_texts(start_request(REAL_AND_TONE_SPEECH))))


@only_streaming
@also_real
def test_interruption_in_mid_speech_does_not_affect_the_next_stream(provider, config, start_request):
    with closing(provider.stt.open_stt_stream(config)) as stream:
        stream.send_audio(REAL_AND_TONE_SPEECH + generate_silence(1.4) + REAL_AND_TONE_SPEECH[:4000])
        assert next(stream.iter_events())
    assert matches_sample_speech(" ".join(get_final_texts(start_request(REAL_AND_TONE_SPEECH))))


@only_streaming
@pytest.mark.parametrize("fault", ["rate_limit", "outage"])
def test_rejected_stream_leaves_no_text_in_the_next_stream(provider, server, start_request, fault):
    server.inject_fault(fault)
    expect_provider_error(provider, start_request(encode_words("two")))
    assert get_final_texts(start_request(encode_words("one"))) == ["one"]


@only_streaming
def test_defaults_are_valid_and_each_setting_is_documented(provider, config):
    assert provider.stt_class.capabilities.supports_streaming
    assert list(provider.stt_class.validate_config(config)) == []
    assert not provider.stt_class.has_redaction(config)
    fields = provider.stt_class.capabilities.settings_model.model_fields.values()
    assert all(field.title and field.description for field in fields)
    assert provider.check_credentials().startswith(provider.info.label)


@only_streaming
@pytest.mark.parametrize("chunk_bytes", [160, 333, 100_000])
def test_end_input_in_mid_speech_flushes_the_transcript_and_closes(provider, config, server, chunk_bytes):
    audio = encode_words("one two three four five")[:-480]
    assert get_final_texts(stream_audio(provider, config, audio, chunk_bytes)) == ["one two three four five"]
    wait_until(lambda: server.open_connection_count == 0)


@only_streaming
@pytest.mark.parametrize("seconds", [0, 0.02, 3])
def test_silence_is_no_text_and_no_error(provider, config, seconds):
    assert get_final_texts(stream_audio(provider, config, generate_silence(seconds))) == []


@only_streaming
def test_empty_audio_repeated_end_input_and_late_audio_are_ignored(provider, config):
    with closing(provider.stt.open_stt_stream(config)) as stream:
        stream.send_audio(b"")
        stream.send_audio(encode_words("one"))
        stream.end_input()
        stream.send_audio(encode_words("two"))
        stream.end_input()
        assert get_final_texts(stream.iter_events()) == ["one"]


@only_streaming
def test_text_deltas_are_a_prefix_of_the_final_transcript(provider, config):
    audio = encode_words("one two three four five") + generate_silence(1) + encode_words("six seven")
    text_prefix = ""
    interim_count = 0
    for event in stream_audio(provider, config, audio):
        if isinstance(event, FinalTranscript):
            assert event.text.startswith(text_prefix)
            text_prefix = ""
        elif isinstance(event, TextDelta):
            text_prefix += event.text
        if isinstance(event, TextDelta | InterimTranscript):
            interim_count += 1
    assert interim_count
    assert text_prefix == ""


@only_streaming
def test_an_agent_gets_an_utterance_as_text(provider, case):
    config = SttConfig(**{"provider": "p", **case.config_fields, "language": "en"})
    if provider.stt_class.is_streaming_for_agents(config):
        audio = encode_words("one two") + generate_silence(1) + encode_words("three")
        assert provider.stt.transcribe(config, audio) == "one two three"
    else:
        assert provider.stt.transcribe(config, encode_words("one"))


@only_with_endpointing
def test_finals_arrive_before_end_input_with_timestamps_that_span_their_words(provider, config):
    with closing(provider.stt.open_stt_stream(config)) as stream:
        stream.send_audio(
            generate_silence(1)
            + encode_words("one two")
            + generate_silence(1.4)
            + encode_words("three")
            + generate_silence(1.4)
        )
        finals = (
            event for event in stream.iter_events() if isinstance(event, FinalTranscript) and event.text
        )
        first = next(finals)
        second = next(finals)
    assert (first.text, second.text) == ("one two", "three")
    assert 0.5 <= first.start <= 1 < 1.54 <= first.end <= second.start <= 3 < 3.24 <= second.end <= 4.7


@only_with_endpointing
@pytest.mark.parametrize("fault", ["drop", "limit"])
def test_replay_from_the_last_final_loses_and_duplicates_nothing(provider, config, server, fault):
    audio = b"".join(
        encode_words(" ".join(WORDS[index : index + 4])) + generate_silence(0.8) for index in range(0, 20, 4)
    )
    if fault == "drop":
        server.schedule_drops(0.4, 3.1, 2.5)
    else:
        server.max_stream_seconds = 3.1
    texts = []
    errors = []
    while len(errors) < 10:
        events = []
        try:
            events.extend(stream_audio(provider, config, audio))
            break
        except ProviderError as error:
            errors.append(error)
        finally:
            texts += get_final_texts(events)
            assert all(
                previous.start <= previous.end <= current.start
                for previous, current in pairwise(get_final_transcripts(events))
            )
        resume_seconds = max((final.end for final in get_final_transcripts(events)), default=0)
        audio = audio[round(resume_seconds * 8000) :]
    assert " ".join(texts) == " ".join(WORDS)
    assert len(errors) >= 3
    assert all(error.retryable for error in errors)


@only_streaming
def test_close_unblocks_a_waiting_reader(provider, config, server):
    stream = provider.stt.open_stt_stream(config)
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(list, stream.iter_events())
        stream.send_audio(generate_silence(0.1))
        wait_until(lambda: server.streams and server.streams[0].audio)
        stream.close()
        assert reader.result(5) == []
    stream.send_audio(generate_silence(0.1))
    stream.end_input()
    wait_until(lambda: server.open_connection_count == 0)


@only_streaming
def test_idle_timeout_is_retryable(provider, config, server):
    server.idle_timeout_seconds = 0.05
    assert expect_provider_error(provider, provider.stt.open_stt_stream(config).iter_events()).retryable


@only_streaming
def test_trace_has_both_directions_and_no_audio_or_key(provider, config, server, trace_entries):
    list(stream_audio(provider, config, encode_words("one two three four five")))
    assert {direction for direction, _ in trace_entries} == {"sent", "received"}
    assert server.key not in json.dumps(trace_entries)
    assert len(json.dumps(trace_entries)) < 3000
