from contextlib import ExitStack

import pytest

from hub.providers.events import AudioDelta, ChatMessage, SpeechStopped, ToolDefinition
from hub.providers.realtime import SessionOptions
from hub.providers.xai.provider import XaiProvider
from hub.providers.xai.realtime_options import XaiRealtimeSettings
from hub.schema.model_configs import RealtimeConfig
from tests.doubles.openai import SPEECH_HERTZ, ScriptedReply, measure_tone_seconds
from tests.doubles.xai import XaiServer
from tests.hub.providers.realtime_driver import drive_session, get_tool_calls, join_audio, join_text_deltas
from tests.support.waiting import wait_until

END_CALL = ToolDefinition("end_call", "Hangs up.")
SEARCH_SETTINGS = {
    "web_search": True,
    "allowed_x_handles": "@acme, acme_help",
    "collection_ids": ["c_1"],
    "max_results": 3,
}


@pytest.fixture
def server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with XaiServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def provider(server):
    return XaiProvider(server.url, {"api_key": server.key})


@pytest.fixture
def start_session(provider):
    def start_session(config_fields=(), **option_fields):
        config = RealtimeConfig(provider="p", **dict(config_fields))
        options = SessionOptions("Be brief.", **{"tools": [END_CALL], **option_fields})
        return stack.enter_context(drive_session(provider.realtime.open_realtime_session(config, options)))

    with ExitStack() as stack:
        yield start_session


def test_every_setting_reaches_xai(start_session, server):
    config_fields = {"model": "grok-voice-3.0", "voice": "rex", "settings": SEARCH_SETTINGS}
    start_session(config_fields, language="de-DE", endpointing_seconds=0.7).send_text_turn("Hi.")
    [session] = server.sessions
    assert (session.model, session.session["voice"]) == ("grok-voice-3.0", "rex")
    assert session.session["turn_detection"] == {"type": "server_vad", "silence_duration_ms": 700}
    assert session.session["audio"]["input"]["transcription"]["language_hint"] == "de"
    assert session.session["tools"][1:] == [
        {"type": "web_search"},
        {"type": "x_search", "allowed_x_handles": ["acme", "acme_help"]},
        {"type": "file_search", "vector_store_ids": ["c_1"], "max_num_results": 3},
    ]


def test_nothing_is_searched_by_default():
    assert list(XaiRealtimeSettings().iter_search_tools()) == []


@pytest.mark.parametrize(
    "settings",
    [
        {"allowed_x_handles": "https://x.com/acme"},
        {"allowed_x_handles": [f"h{index}" for index in range(21)]},
        {"collection_ids": [f"c{index}" for index in range(11)]},
    ],
)
def test_invalid_search_settings_are_rejected(settings):
    assert [issue.field_path for issue in XaiRealtimeSettings.parse(settings).iter_issues()] == [
        tuple(settings)
    ]


def test_tools_with_reserved_names_work_and_xais_own_searches_are_not_run(start_session, server):
    driver = start_session(
        {"settings": SEARCH_SETTINGS},
        tools=[ToolDefinition("web_search", "Ours."), ToolDefinition("my_web_search", "Too.")],
    )
    server.queue_replies(
        ScriptedReply(tools={"my_web_search_2": {"q": 1}, "web_search": {}, "my_web_search": {}})
    )
    assert get_tool_calls(driver.send_text_turn("Look.")) == [("web_search", {"q": 1}), ("my_web_search", {})]


def test_tools_change_in_mid_call_and_the_searches_stay(start_session, server):
    driver = start_session({"settings": {"web_search": True}})
    driver.session.update_tools([ToolDefinition("browse_page", "Ours.")])
    server.queue_replies(ScriptedReply(tools={"my_browse_page": {}}))
    assert get_tool_calls(driver.send_text_turn("Look.")) == [("browse_page", {})]
    assert [tool["type"] for tool in server.sessions[0].session["tools"]] == ["function", "web_search"]


def test_reply_without_tools_has_none_and_the_next_has_them_again(start_session, server):
    driver = start_session()
    server.queue_replies(*[ScriptedReply("Bye.", tools={"end_call": {}})] * 2)
    driver.session.request_reply("Say goodbye.", allow_tools=False)
    assert get_tool_calls(driver.wait_for_reply()) == []
    assert get_tool_calls(driver.send_text_turn("Bye.")) == [("end_call", {})]


def test_tool_calls_of_an_interrupted_reply_do_not_run(start_session, server):
    driver = start_session()
    server.queue_replies(ScriptedReply("Bye.", tools={"end_call": {}}, hold=True), "Yes?")
    driver.session.request_reply()
    wait_until(lambda: "function_call_arguments.done" in str([session.sent for session in server.sessions]))
    driver.send_utterance()
    cancelled_reply = driver.wait_for_reply()
    assert cancelled_reply[-1].cancelled
    assert get_tool_calls(cancelled_reply) == []
    assert join_text_deltas(driver.wait_for_reply()) == "Yes?"


def test_a_transcript_that_is_completed_several_times_is_emitted_once(start_session, server):
    driver = start_session()
    server.queue_transcripts("When do you open?", "Thanks.")
    for _ in range(2):
        driver.send_utterance()
        driver.wait_for_reply()
    assert driver.input_transcripts == ["When do you open?", "Thanks."]


def test_an_uninterruptible_reply_completes_and_the_caller_gets_one_reply(start_session, server):
    driver = start_session(allow_interruptions=False)
    driver.on_event = lambda event: isinstance(event, SpeechStopped) and driver.session.request_reply()
    server.queue_replies(ScriptedReply("Terms apply.", seconds=1, speed=4), "Yes?")
    driver.session.request_reply()
    driver.wait_for_event(AudioDelta)
    driver.send_utterance()
    assert not driver.wait_for_reply()[-1].cancelled
    driver.send_audio(b"\xff" * 320)
    assert join_text_deltas(driver.wait_for_reply()) == "Yes?"
    assert len(server.sessions[0].get_events("response.create")) == 1


def test_a_text_session_has_no_audio(start_session):
    driver = start_session(audio_enabled=False)
    driver.session.send_message(ChatMessage("assistant", "Hello."))
    reply = driver.send_text_turn("Hi.")
    assert (join_text_deltas(reply), join_audio(reply)) == ("Okay.", b"")


def test_fixed_text_is_sent_as_a_force_message(provider, server):
    text = "We open at nine and we close at five each weekday."
    assert (
        measure_tone_seconds(SPEECH_HERTZ, b"".join(provider.synthesize(RealtimeConfig(provider="p"), text)))
        == 1
    )
    assert server.synthesized_texts == [text]
    assert server.sessions[0].client_events[-1]["item"]["type"] == "force_message"
