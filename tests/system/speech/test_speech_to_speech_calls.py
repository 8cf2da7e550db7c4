"""SIP calls through the xAI and Gemini doubles, and calls that outlast a vendor's session."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.doubles.google_realtime import GeminiServer
from tests.doubles.openai import SPEECH_HERTZ, OpenAIServer, ScriptedReply, measure_tone_seconds
from tests.doubles.openai_script import build_error
from tests.doubles.xai import XaiServer
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(240)

TENANT_YAML = """
tenant: ${TENANT}
name: Speech to speech
providers:
  - name: vendor
    vendor: ${VENDOR}
    scopes: [sts]
    url: ${URL}
    credentials:
      api_key: ${KEY}
knowledge:
  - {directory: Help, title: Returns, text: You can send anything back within 30 days.}
agents:
  - slug: reception
    name: Reception
    number: "700"
    greeting: AI assistant here.
    realtime: {provider: vendor}
    fallback: {action: transfer, number: "299"}
    transfers:
      - {name: transfer_to_sales, number: "201", when: The caller wants to buy.}
"""
DOUBLES = {"openai": OpenAIServer, "xai": XaiServer, "google_realtime": GeminiServer}
QUESTIONS = ["Can I return things?", "I want to buy."]
TRANSFER_REPLY = ScriptedReply("Putting you through.", tools={"transfer_to_sales": {}})
DIALOGUE = ["AI assistant here.", QUESTIONS[0], "Yes, within 30 days.", QUESTIONS[1], TRANSFER_REPLY.text]


@pytest.fixture
def server(vendor):
    with DOUBLES[vendor]() as server:
        server.seconds_per_character = 0.04
        server.queue_transcripts(*QUESTIONS)
        yield server
    assert server.validation_errors == []


@pytest.fixture
def place_call(demo_hub, server, vendor):
    """Return a function that makes a call with two caller utterances.

    Its `during_first_reply` callback receives the vendor's session once the first reply has started.
    """

    def run_call(tenant, during_first_reply=None):
        demo_hub.apply_yaml(TENANT_YAML, TENANT=tenant, VENDOR=vendor, URL=server.url, KEY=server.key)
        with ThreadPoolExecutor(1) as pool:
            call_future = pool.submit(
                demo_hub.run_command,
                "call",
                "700",
                "--tenant",
                tenant,
                "--json",
                *["--say", "Hello"] * 2,
                check=False,
            )
            if during_first_reply:
                wait_until(
                    lambda: call_future.done() or any(map(has_answered, list_call_sessions(server))), 60
                )
                during_first_reply(list_call_sessions(server)[0])
            return json.loads(call_future.result().stdout)

    return run_call


def list_call_sessions(server):
    """Return the sessions that received caller audio. The others only synthesize fixed phrases."""
    return [session for session in server.sessions if session.audio]


def has_answered(session):
    return getattr(session, "completed_turn_count", 0) or "response.done" in str(getattr(session, "sent", ""))


def get_transcript_texts(result):
    return [line["text"] for line in result["transcript"]]


@pytest.mark.parametrize("vendor", ["xai", "google_realtime"])
def test_call_with_speech_both_ways_a_tool_and_a_transfer(place_call, demo_hub, server, vendor):
    server.queue_replies(
        ScriptedReply(tools={"search_knowledge": {"query": "Can I send things back?"}}),
        ScriptedReply("Yes, within 30 days.", seconds=1),
        TRANSFER_REPLY,
    )
    result = place_call(vendor)
    assert (result["outcome"], result["transferred_to"], get_transcript_texts(result)) == (
        "answered",
        "201",
        DIALOGUE,
    )
    [session] = list_call_sessions(server)
    assert "AI assistant here." in str(session.received)
    assert "You can send anything back within 30 days." in str(session.received)

    [summary] = demo_hub.list_calls(vendor)
    [recording] = demo_hub.data_dir.glob(f"files/**/{summary['id']}.wav")
    agent_audio = recording.read_bytes()[1::2]
    assert measure_tone_seconds(SPEECH_HERTZ, agent_audio) > 0.5
    assert measure_tone_seconds(440, agent_audio) > 1.2
    [provider_log] = demo_hub.data_dir.glob(f"files/**/{summary['id']}.0.jsonl")
    assert server.key not in provider_log.read_text() + demo_hub.log


@pytest.mark.parametrize("vendor", ["google_realtime"])
def test_f26_go_away_is_resumed_with_no_replay_and_no_second_greeting(place_call, server):
    server.queue_replies(ScriptedReply(DIALOGUE[2], seconds=1), TRANSFER_REPLY)
    result = place_call("f26-resumed", lambda session: session.push_event(goAway={"timeLeft": "10s"}))
    assert (result["transferred_to"], get_transcript_texts(result)) == ("201", DIALOGUE)
    first, second = list_call_sessions(server)
    assert server.handles[second.setup["sessionResumption"]["handle"]] is first
    assert (second.instructions, second.texts) == (first.instructions, [])


@pytest.mark.parametrize("vendor", ["openai", "xai"])
def test_f26_expired_session_is_replaced_with_call_history(place_call, server, vendor):
    expired = build_error("Your session hit the maximum duration of 60 minutes.", "session_expired")
    server.queue_replies(ScriptedReply(DIALOGUE[2], seconds=1), TRANSFER_REPLY)
    result = place_call(f"f26-{vendor}", lambda session: session.push_event("error", error=expired))
    assert (result["transferred_to"], get_transcript_texts(result)) == ("201", DIALOGUE)
    _, second = list_call_sessions(server)
    assert f"caller: {QUESTIONS[0]}" in getattr(second, "session", second.settings)["instructions"]


@pytest.mark.parametrize("vendor", ["google_realtime"])
def test_f26_three_failed_attempts_lead_to_the_fallback(place_call, server):
    def send_go_away_and_start_outage(session):
        server.inject_fault("outage", times=10)
        previous_sessions.extend(server.sessions)
        session.push_event(goAway={"timeLeft": "10s"})

    previous_sessions = []
    result = place_call("f26-fallback", send_go_away_and_start_outage)
    assert (result["outcome"], result["transferred_to"]) == ("failed", "299")
    attempts = [
        session for session in server.sessions if session not in previous_sessions and session.functions
    ]
    assert [bool(session.setup["sessionResumption"]) for session in attempts] == [True, True, False]
