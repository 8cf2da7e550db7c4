"""ElevenLabs behaviour beyond the contract tests, and the test double against ElevenLabs' SDK."""

from contextlib import closing
from itertools import islice

import pytest
from elevenlabs.client import ElevenLabs as Client
from elevenlabs.conversational_ai.conversation import AudioInterface, ClientTools, Conversation

from hub.config.snapshot import ConfigSnapshot
from hub.config.validation import agent as validation_agent
from hub.config.validation import agent_warnings
from hub.core.errors import ProviderError
from hub.core.speech_types import FinalTranscript
from hub.net import websocket_client
from hub.providers import health_checks
from hub.providers.elevenlabs import stt as elevenlabs_stt
from hub.providers.elevenlabs.provider import ElevenLabsProvider
from hub.providers.elevenlabs.server_events import ElevenLabsServerEventParser
from hub.providers.events import AudioDelta, ChatMessage, HostedAgentHangup, ReplyDone
from hub.providers.realtime import SessionOptions
from hub.schema.model_configs import RealtimeConfig, StreamingSttConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.doubles.elevenlabs import AGENT_ID, AGENT_VOICE, VOICES, ElevenLabsServer
from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone, measure_tone_seconds
from tests.doubles.stt_base import encode_words
from tests.support.waiting import wait_until

AGENT = RealtimeConfig(provider="p", model=AGENT_ID)


@pytest.fixture
def server(set_env, monkeypatch):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.1/32")
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.02)
    with ElevenLabsServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def provider(server):
    return ElevenLabsProvider(server.url, {"api_key": server.key})


@pytest.mark.parametrize(
    ("model", "sent"), [("eleven_flash_v2_5", "ar"), ("eleven_multilingual_v2", None)], ids=["flash", "v2"]
)
def test_arabic_in_a_custom_voice(provider, server, model, sent):
    list(
        provider.synthesize(
            TtsConfig(provider="p", model=model, voice=AGENT_VOICE, language="ar-SA"), "أهلاً بك"
        )
    )
    [request] = server.speech_requests
    assert (request["text"], request["voice_id"]) == ("أهلاً بك", AGENT_VOICE)
    assert request.get("language_code") == sent


@pytest.mark.parametrize("voice", ["gone", "..", "a/b?c"])
def test_an_unknown_voice_is_reported(provider, voice):
    with pytest.raises(ProviderError, match="does not know this voice"):
        list(provider.synthesize(TtsConfig(provider="p", voice=voice), "Hello."))


def test_lists_are_fetched_to_their_last_page(provider):
    assert provider.list_models(ProviderCapability.TTS) == (
        ["eleven_flash_v2_5", "eleven_multilingual_v2"],
        VOICES,
        ["ar", "en"],
    )
    assert provider.list_models(ProviderCapability.STS).models == [AGENT_ID]


def test_a_restricted_key_passes_the_check(provider, server):
    server.inject_fault("no_permission")
    assert "not permitted to list voices" in provider.check_credentials()


@pytest.mark.parametrize(
    "name", ["ulaw_8000", "pcm_8000", "pcm_16000", "pcm_22050", "pcm_44100", "pcm_48000"]
)
def test_audio_is_transcoded_both_ways_and_a_normal_close_is_a_hang_up(provider, server, name):
    server.input_format = server.output_format = name
    server.queue_replies(ScriptedReply("Goodbye.", seconds=1, hertz=700, tools={"hang_up": {}}))
    with closing(provider.realtime.open_realtime_session(AGENT, SessionOptions(""))) as session:
        session.send_audio(generate_tone(300, 0.5) + generate_silence(1.2))
        events = list(session.iter_events())
    audio = b"".join(event.ulaw for event in events if isinstance(event, AudioDelta))
    assert measure_tone_seconds(700, audio) == pytest.approx(1, abs=0.04)
    assert measure_tone_seconds(300, bytes(server.sessions[0].audio)) == pytest.approx(0.5, abs=0.04)
    assert events[-2:] == [ReplyDone(), HostedAgentHangup()]


def test_tool_calls_come_one_by_one_and_their_results_are_answered(provider, server):
    server.queue_replies(ScriptedReply(tools={"look_up": {"query": "hours"}, "end_call": {}}), "At nine.")
    with closing(provider.realtime.open_realtime_session(AGENT, SessionOptions(""))) as session:
        session.send_message(ChatMessage("user", "When do you open?"))
        session.request_reply()
        reply_ends = (event for event in session.iter_events() if isinstance(event, ReplyDone))
        calls = [call for reply_done in islice(reply_ends, 2) for call in reply_done.tool_calls]
        for call in calls:
            session.send_message(ChatMessage("tool", "Nine.", tool_call_id=call.id))
        assert next(reply_ends) == ReplyDone()
    assert [(call.name, call.arguments) for call in calls] == [
        ("look_up", '{"query":"hours"}'),
        ("end_call", "{}"),
    ]
    assert server.sessions[0].get_events("pong") == [{"type": "pong", "event_id": 1}]


@pytest.mark.parametrize(
    ("inject_failure", "message"),
    [
        (lambda server: server.inject_fault("no_credit_in_call"), "billing"),
        (lambda server: setattr(server, "output_format", "opus_48000"), "audio format"),
    ],
)
def test_a_fatal_session_error_is_not_retryable(provider, server, inject_failure, message):
    inject_failure(server)
    with pytest.raises(ProviderError, match=message) as caught:
        health_checks.probe_provider(provider, AGENT)
    assert not caught.value.retryable
    wait_until(lambda: server.open_connection_count == 0)


@pytest.mark.parametrize(("agent_id", "message"), [("", "needs an Agent ID"), ("x", "not know this agent")])
def test_a_wrong_agent_id(provider, agent_id, message):
    with pytest.raises(ProviderError, match=message):
        provider.realtime.open_realtime_session(
            RealtimeConfig(provider="p", model=agent_id), SessionOptions("")
        )


def test_the_signed_url_must_pass_the_ssrf_guard(provider, server, set_env, monkeypatch):
    """The network allowance is revoked between fetching the signed URL and connecting to it."""
    get_json = provider.client.get_json

    def get_json_and_revoke(*path, **query):
        response = get_json(*path, **query)
        set_env(AIHUB_ALLOW_NETWORKS="")
        return response

    monkeypatch.setattr(provider.client, "get_json", get_json_and_revoke)
    with pytest.raises(ProviderError, match="AIHUB_ALLOW_NETWORKS") as caught:
        provider.realtime.open_realtime_session(AGENT, SessionOptions(""))
    assert server.sessions == []
    assert server.signatures[0] not in str(caught.value)


def test_a_reply_without_an_end_marker_ends_at_a_ping_after_playback():
    parser = ElevenLabsServerEventParser(bytes)
    ping = {"type": "ping"}
    list(
        parser.parse_message(
            {"type": "audio", "audio_event": {"event_id": 1, "audio_base_64": "////" * 8000}}, 0
        )
    )
    assert [list(parser.parse_message(ping, now)) for now in (2, 5)] == [[], [ReplyDone()]]


def test_audio_from_before_an_interruption_and_a_transcript_of_silence_are_dropped():
    parser = ElevenLabsServerEventParser(bytes)
    list(parser.parse_message({"type": "interruption", "interruption_event": {"event_id": 4}}, 0))
    stale_audio = {"type": "audio", "audio_event": {"event_id": 4, "audio_base_64": "////"}}
    silent_transcript = {"type": "user_transcript", "user_transcription_event": {"user_transcript": "..."}}
    assert [*parser.parse_message(stale_audio, 0), *parser.parse_message(silent_transcript, 0)] == []


def test_scribe_is_sent_its_settings_and_ends_after_a_sound_without_words(provider, server, monkeypatch):
    monkeypatch.setattr(elevenlabs_stt, "END_IDLE_SECONDS", 0.3)
    config = StreamingSttConfig(provider="p", language="ar-SA", settings={"terms": ["Acme", "Zed"]})
    events = health_checks.run_stt_stream(provider, config, encode_words("one") + generate_tone(300, 1))
    assert [event.text for event in events if isinstance(event, FinalTranscript)] == ["one"]
    query = server.streams[0].query
    assert (query["language_code"], query["keyterms"]) == (["ar"], ["Acme", "Zed"])


def test_keep_alive_silence_does_not_shift_timestamps(provider, server, monkeypatch):
    with closing(provider.stt.open_stt_stream(StreamingSttConfig(provider="p"))) as stream:
        stream.send_audio(generate_silence(1))
        monkeypatch.setattr(elevenlabs_stt, "KEEP_ALIVE_SECONDS", -1)
        for _ in range(10):
            stream._on_poll()
        stream.send_audio(encode_words("one"))
        stream.end_input()
        assert list(stream.iter_events())[-1] == FinalTranscript("one", pytest.approx(1), pytest.approx(1.24))
    assert len(server.streams[0].audio) == 8000 * 1.9


class _Speaker(AudioInterface):
    received_audio = b""

    def start(self, input_callback):
        pass

    def output(self, audio):
        self.received_audio += audio

    stop = interrupt = lambda self: None


def test_the_double_works_with_the_vendor_sdk(server):
    server.output_format = "ulaw_8000"
    server.first_message = ScriptedReply("Welcome.", tools={"look_up": {}})
    server.queue_replies(ScriptedReply("Goodbye.", tools={"hang_up": {}}))
    client = Client(api_key=server.key, base_url=server.url)
    assert len(b"".join(client.text_to_speech.stream(AGENT_VOICE, **_SPEECH))) == 480
    assert client.voices.search().voices[0].name == "George"
    assert client.conversational_ai.agents.get(AGENT_ID).conversation_config.tts.voice_id == AGENT_VOICE

    speaker = _Speaker()
    responses = []
    tools = ClientTools()
    tools.register("look_up", lambda parameters: "Nine.")
    conversation = Conversation(
        client,
        AGENT_ID,
        requires_auth=True,
        audio_interface=speaker,
        client_tools=tools,
        callback_agent_response=responses.append,
    )
    conversation.start_session()
    conversation.wait_for_session_end()
    assert (responses, measure_tone_seconds(440, speaker.received_audio)) == (["Welcome.", "Goodbye."], 1)


_SPEECH = {"text": "Hi.", "model_id": "eleven_flash_v2_5", "output_format": "ulaw_8000"}


def validate_agent(validator, realtime=None, **settings):
    providers = [
        {"name": name, "vendor": name, "scopes": ["sts"], "url": "https://vendor.test"}
        for name in ("elevenlabs", "openai")
    ]
    config = {"provider": "elevenlabs", "model": AGENT_ID} | (realtime or {})
    agent = {"slug": "desk", "name": "Desk", "realtime": config, **settings}
    snapshot = ConfigSnapshot.parse(
        {"tenant": "a", "name": "A", "revision": 1, "providers": providers, "agents": [agent]}
    )
    return {".".join(map(str, issue[0])): issue.message for issue in validator(snapshot.agents[0], snapshot)}


@pytest.mark.parametrize(
    ("settings", "field_paths"),
    [
        ({}, []),
        ({"realtime": {"model": ""}}, ["realtime.model"]),
        ({"realtime": {"voice": "x"}}, ["realtime.voice"]),
        ({"prompt": "Be brief.", "leading_questions": ["Name?"]}, ["leading_questions", "prompt"]),
        ({"interruptions": {"allowed": False}}, ["interruptions.allowed"]),
        ({"limits": {"idle_prompt": {"text": "Ask.", "phrased": True}}}, ["limits.idle_prompt.phrased"]),
        ({"realtime": {"backups": [{"provider": "openai"}]}}, ["realtime.backups.0.provider"]),
    ],
)
def test_an_agent_id_suffices_and_ignored_settings_are_rejected(settings, field_paths):
    assert sorted(validate_agent(validation_agent.iter_agent_errors, **settings)) == field_paths


def test_the_admin_is_told_which_tools_to_describe_at_the_vendor():
    warnings = validate_agent(
        agent_warnings.iter_agent_warnings, transfers=[{"name": "to_sales", "number": "201"}]
    )
    assert warnings["realtime.model"].endswith("to_sales, end_call.")
