"""An end-to-end call on each engine: `aihub call`, a running hub, and the OpenAI double."""

import json
import re

import pytest

from tests.doubles.openai import SPEECH_HERTZ, OpenAIServer, ScriptedReply, measure_tone_seconds

TENANT_YAML = """
tenant: ${ENGINE}
name: Vendor calls
providers:
  - name: vendor
    vendor: openai
    scopes: [sts, stt, text, tts]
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
    transfers:
      - {name: transfer_to_sales, number: "201", when: The caller wants to buy.}
"""
ENGINE_YAML = {
    "realtime": "    realtime: {provider: vendor}",
    "cascade": "    cascade: {stt: {provider: vendor}, llm: {provider: vendor}, tts: {provider: vendor}}",
}
LONG_REPLY = "Our story begins" + " a long long time ago and" * 12 + " it ends today."
QUESTIONS = ["Who are you?", "Can I return things?", "I want to buy."]


@pytest.fixture
def openai():
    with OpenAIServer() as server:
        server.seconds_per_character, server.audible_seconds = 0.04, 1
        yield server


@pytest.mark.timeout(240)
@pytest.mark.parametrize("engine", ENGINE_YAML)
def test_call_with_barge_in_tool_and_transfer(demo_hub, openai, engine):
    demo_hub.apply_yaml(TENANT_YAML + ENGINE_YAML[engine], ENGINE=engine, URL=openai.url, KEY=openai.key)
    openai.queue_transcripts(*QUESTIONS)
    openai.queue_replies(
        ScriptedReply(f"{LONG_REPLY} Your key is {openai.key}.", seconds=15),
        ScriptedReply(tools={"search_knowledge": {"query": "Can I send things back?"}}),
        "Yes, within 30 days.",
        ScriptedReply("Putting you through.", tools={"transfer_to_sales": {}}),
    )

    result = json.loads(
        demo_hub.run_command("call", "700", "--tenant", engine, "--json", *["--say", "Hello"] * 3).stdout
    )

    assert (result["outcome"], result["transferred_to"]) == ("answered", "201")
    assert [line["speaker"] for line in result["transcript"]] == ["agent", "caller"] * 3 + ["agent"]
    texts = [line["text"] for line in result["transcript"]]
    greeting, truncated_reply, *later_replies = texts[::2]
    assert texts[1::2] == QUESTIONS
    assert [greeting, *later_replies] == [
        "AI assistant here.",
        "Yes, within 30 days.",
        "Putting you through.",
    ]
    assert LONG_REPLY.startswith(truncated_reply)
    assert "today" not in truncated_reply
    assert openai.validation_errors == []

    [summary] = demo_hub.list_calls(engine)
    call = demo_hub.get_json(engine, f"calls/{summary['id']}")
    [interrupted] = [line for line in call["transcript"] if line["interrupted"]]
    assert (interrupted["text"], call["disconnected_by"]) == (truncated_reply, "transfer")

    if engine == "realtime":
        # A separate session, without caller audio, synthesized the greeting.
        [session] = [session for session in openai.sessions if session.audio]
        [truncation] = session.get_events("conversation.item.truncate")
        assert truncation["audio_end_ms"] / 1000 == pytest.approx(
            interrupted["end"] - interrupted["start"], abs=1
        )
        [tool_output] = [item["output"] for item in session.items if item["type"] == "function_call_output"]
    else:
        messages = openai.get_requests("chat/completions")[-1]["messages"]
        assert truncated_reply in [message["content"] for message in messages]
        [tool_output] = [message["content"] for message in messages if message["role"] == "tool"]
    assert "You can send anything back within 30 days." in tool_output

    hertz = 440 if engine == "realtime" else SPEECH_HERTZ
    [recording] = demo_hub.data_dir.glob(f"files/**/{call['id']}.wav")
    assert measure_tone_seconds(hertz, recording.read_bytes()[1::2]) > 2

    [provider_log] = demo_hub.data_dir.glob(f"files/**/{call['id']}.0.jsonl")
    text = provider_log.read_text()
    events = [json.loads(line) for line in text.splitlines()]
    assert {event["direction"] for event in events} == {"sent", "received"}
    assert "Your key is [hidden]" in text
    assert openai.key not in text + demo_hub.log
    assert not re.search(r"[A-Za-z0-9+/]{100}", text), "the provider log contains base64 audio"
