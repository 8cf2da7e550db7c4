"""A new user's first call to the demo agent over SIP, with synthesized speech in both directions."""

import io
import json

import av
import numpy as np

from cli.softphone.caller_audio import remove_long_pauses
from hub.audio import g711
from hub.schema.model_configs import SttConfig


def call_demo_agent(hub, *sentences):
    options = [part for sentence in sentences for part in ("--say", sentence)]
    result = json.loads(hub.run_command("call", "700", *options, "--json").stdout)
    return result, [line["text"] for line in result["transcript"] if line["speaker"] == "agent"]


def download_agent_audio(hub, call_id):
    path = f"/api/v1/tenants/demo/calls/{call_id}/recording"
    recording = hub.get(path, Authorization=f"Bearer {hub.get_token('demo')}")
    resampler = av.AudioResampler("s16p", "stereo", g711.SAMPLE_RATE)
    with av.open(io.BytesIO(recording)) as file:
        frames = [resampled for frame in file.decode(audio=0) for resampled in resampler.resample(frame)]
    return g711.encode(np.concatenate([frame.to_ndarray()[1] for frame in frames]))


def test_agent_answers_question_from_knowledge_base(demo_hub, models):
    _, (greeting, *answers) = call_demo_agent(
        demo_hub, "Where can I park my car?", "That is all, thank you. Goodbye."
    )
    assert "AI assistant" in greeting
    assert answers[0].startswith("Customers park for free behind the shop.")
    call_record = demo_hub.list_calls("demo")[0]
    assert call_record["disconnected_by"] == "agent"
    # Whisper may skip a sentence between long pauses, which occur under CPU load.
    agent_audio = remove_long_pauses(download_agent_audio(demo_hub, call_record["id"]))
    transcript = models.stt.transcribe(SttConfig(provider="builtin"), agent_audio)
    assert "behind the" in transcript.lower()


def test_unanswerable_question_leads_to_transfer(demo_hub):
    result, agent_utterances = call_demo_agent(
        demo_hub, "What is the capital of France?", "Yes, I would like to talk to a person."
    )
    assert agent_utterances[1].endswith("Shall I put you through to support?")
    assert result["transferred_to"] == "202"
