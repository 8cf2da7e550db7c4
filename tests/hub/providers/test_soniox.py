from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.speech_types import FinalTranscript
from hub.net import websocket_client
from hub.providers.base import ModelCatalog
from hub.providers.events import InterimTranscript, TextDelta
from hub.providers.soniox import stt as soniox_stt
from hub.providers.soniox.provider import SonioxProvider
from hub.providers.soniox.stt import SonioxSttParser
from hub.schema.model_configs import StreamingSttConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.doubles.soniox import SonioxServer
from tests.doubles.stt_base import encode_words
from tests.hub.providers.stt_driver import (
    get_invalid_field_paths,
    get_nonempty_finals,
    parse_messages,
    run_stt_stream,
)
from tests.support.waiting import wait_until


@pytest.fixture
def server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with SonioxServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def provider(server):
    return SonioxProvider(server.url, {"api_key": server.key})


def build_token(text, start_ms, is_final=True):
    return {"text": text, "start_ms": start_ms, "end_ms": start_ms + 100, "is_final": is_final}


def build_result(final_ms, *tokens):
    return {"tokens": tokens, "final_audio_proc_ms": final_ms}


def test_each_setting_reaches_the_vendor(provider, server):
    stt_settings = {"terms": "Acme\nZed", "background": "A bike shop.", "strict_language": True}
    run_stt_stream(
        provider,
        encode_words("one"),
        language="ar-SA",
        settings=stt_settings,
        options='{"max_endpoint_delay_ms": 700}',
    )
    config = server.streams[0].config
    assert (config.language_hints, config.language_hints_strict) == (["ar"], True)
    assert (config.context.terms, config.context.text) == (["Acme", "Zed"], "A bike shop.")
    assert config.max_endpoint_delay_ms == 700


def test_multilingual_sends_no_hint_and_rejects_strict_language(provider, server):
    run_stt_stream(provider, encode_words("one"), language="mul")
    assert server.streams[0].config.language_hints is None
    assert get_invalid_field_paths(SonioxProvider, language="mul", settings={"strict_language": True}) == [
        ("settings", "strict_language")
    ]


def test_live_models_and_their_languages_are_fetched(provider):
    assert provider.list_models(ProviderCapability.REALTIME_STT) == ModelCatalog(
        models=["stt-rt-v5"], languages=["ar", "en"]
    )


@pytest.mark.parametrize(
    ("url", "host"),
    [
        (SonioxProvider.info.default_url, "api.soniox.com"),
        ("https://stt-rt.eu.soniox.com/transcribe-websocket", "api.eu.soniox.com"),
        ("https://stt-rt.example.com", "stt-rt.example.com"),
    ],
)
def test_the_models_url_stays_in_the_same_domain(url, host):
    assert SonioxProvider(url, {}).client.models_url == f"https://{host}/v1/models"


def test_an_idle_stream_is_kept_alive(provider, server, monkeypatch):
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.01)
    monkeypatch.setattr(soniox_stt.SonioxSttStream, "keep_alive_seconds", 0.01)
    with (
        ThreadPoolExecutor(1) as pool,
        closing(provider.stt.open_stt_stream(StreamingSttConfig(provider="p"))) as stream,
    ):
        pool.submit(list, stream.iter_events())
        wait_until(lambda: server.streams[0].received.count({"type": "keepalive"}) > 1)


def test_a_partial_word_is_interim_but_never_flushed():
    parser = SonioxSttParser()
    events = parse_messages(
        parser,
        build_result(600, build_token("Hi", 0), build_token(" the", 500), build_token("re", 600, False)),
    )
    assert events == [TextDelta("Hi"), InterimTranscript("Hi there")]
    assert list(parser.flush()) == [FinalTranscript("Hi", 0, 0.5)]


def test_a_full_stop_ends_a_sentence_but_a_decimal_point_does_not():
    texts = ["3", ".", "5", ".", " 好", "的", "。", "是", "<end>"]
    events = parse_messages(
        SonioxSttParser(),
        build_result(1000, *(build_token(text, 100 * index) for index, text in enumerate(texts))),
    )
    assert get_nonempty_finals(events) == [
        FinalTranscript("3.5.", 0, 0.4),
        FinalTranscript("好的。", 0.4, 0.7),
        FinalTranscript("是", 0.7, 1),
    ]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", " b", " ", ".", "好", "<end>"]),
            st.sampled_from([100, 300, 6000]),
            st.booleans(),
        )
    )
)
def test_any_token_batching_keeps_all_text_and_correct_watermarks(script):
    parser = SonioxSttParser()
    events = []
    batch = []
    token_starts = []
    now = 0
    for text, duration_ms, ends_batch in script:
        batch.append(build_token(text, now))
        if text not in (" ", "<end>"):
            token_starts.append((text.strip(), now / 1000))
        now += duration_ms
        if ends_batch:
            events += parse_messages(parser, build_result(now, *batch))
            batch = []
    parser.is_input_ended = True
    events += parse_messages(parser, build_result(now, *batch) | {"finished": True})
    sentence_text = final_text = ""
    for event in events:
        if isinstance(event, TextDelta):
            sentence_text += event.text
        elif isinstance(event, FinalTranscript):
            assert event.text == sentence_text
            sentence_text = ""
            final_text += event.text.replace(" ", "")
            assert final_text == "".join(text for text, start in token_starts if start < event.end)
    assert final_text == "".join(text for text, _ in token_starts)
    sentences = [event for event in events if isinstance(event, FinalTranscript)]
    assert all(earlier.start <= earlier.end <= later.start for earlier, later in pairwise(sentences))
