"""An end-to-end call to a vendor-hosted agent: `aihub call`, a running hub, and the ElevenLabs double."""

import json

import pytest

from hub.audio import g711
from hub.text.languages import LANGUAGES
from tests.doubles.elevenlabs import AGENT_ID, AGENT_VOICE, SPEECH_HERTZ, ElevenLabsServer
from tests.doubles.openai import ScriptedReply, measure_tone_seconds

TENANT_YAML = """
tenant: hosted
name: Hosted agent
ai_disclosure: true
providers:
  - name: eleven
    vendor: elevenlabs
    scopes: [sts]
    url: ${URL}
    credentials:
      api_key: ${KEY}
agents:
  - slug: reception
    name: Reception
    number: "700"
    realtime:
      provider: eleven
      model: ${AGENT}
    transfers:
      - {name: transfer_to_sales, number: "201"}
"""


@pytest.mark.timeout(240)
def test_call_with_the_disclosure_speech_both_ways_and_a_transfer(demo_hub):
    with ElevenLabsServer() as elevenlabs:
        elevenlabs.sends_response_complete, elevenlabs.output_format = False, "pcm_44100"
        elevenlabs.first_message = ScriptedReply("Welcome to Acme.", seconds=1, hertz=600)
        elevenlabs.queue_transcripts("When do you open?", "I want to buy.")
        elevenlabs.queue_replies(
            ScriptedReply("At nine.", seconds=1, hertz=700),
            ScriptedReply("Putting you through.", seconds=1, hertz=800, tools={"transfer_to_sales": {}}),
        )
        demo_hub.apply_yaml(TENANT_YAML, URL=elevenlabs.url, KEY=elevenlabs.key, AGENT=AGENT_ID)

        call = demo_hub.run_command("call", "700", "--tenant", "hosted", "--json", *["--say", "Hello"] * 2)

    result = json.loads(call.stdout)
    assert (result["outcome"], result["transferred_to"]) == ("answered", "201")
    assert [(line["speaker"], line["text"]) for line in result["transcript"]] == [
        ("agent", LANGUAGES["en"].disclosure),
        ("agent", "Welcome to Acme."),
        ("caller", "When do you open?"),
        ("agent", "At nine."),
        ("caller", "I want to buy."),
        ("agent", "Putting you through."),
    ]
    assert elevenlabs.validation_errors == []
    assert {request["voice_id"] for request in elevenlabs.speech_requests} == {AGENT_VOICE}
    [session] = elevenlabs.sessions
    assert not g711.is_quiet(session.audio)

    [summary] = demo_hub.list_calls("hosted")
    [recording] = demo_hub.data_dir.glob(f"files/**/{summary['id']}.wav")
    agent_audio = recording.read_bytes()[1::2]
    assert measure_tone_seconds(SPEECH_HERTZ, agent_audio) > 0.3
    assert [measure_tone_seconds(hertz, agent_audio) for hertz in (600, 700, 800)] == pytest.approx(
        [1, 1, 1], abs=0.2
    )

    [provider_log] = demo_hub.data_dir.glob(f"files/**/{summary['id']}.0.jsonl")
    for secret in elevenlabs.key, *elevenlabs.signatures:
        assert secret not in provider_log.read_text() + demo_hub.log
