"""The `aihub call` command."""

import json

from hub.audio.wav import build_pcm_wav
from tests.doubles.openai import ScriptedReply, generate_tone, measure_tone_seconds
from tests.system.sip.agent_helpers import AgentTenant


def test_plays_each_file_after_agent_turn_and_prints_json(hub, openai, tmp_path):
    tenant = AgentTenant(hub, openai, address="192.0.2.1", introduction="Hello.")
    openai.queue_transcripts("Are you open?", "Sales, please.")
    openai.queue_replies("Welcome.", "We are.", ScriptedReply("One moment.", {"to_sales": {}}))
    (tmp_path / "one.wav").write_bytes(build_pcm_wav(generate_tone(300, 0.4)))
    (tmp_path / "two.ulaw").write_bytes(generate_tone(600, 0.4))
    play_options = "--play", tmp_path / "one.wav", "--play", tmp_path / "two.ulaw"
    result = hub.run_command("call", tenant.number, "--tenant", tenant.slug, *play_options, "--json")
    assert json.loads(result.stdout) == {
        "outcome": "answered",
        "transferred_to": tenant.sales_number,
        "transcript": [
            {"speaker": "agent", "text": "Welcome."},
            {"speaker": "caller", "text": "Are you open?"},
            {"speaker": "agent", "text": "We are."},
            {"speaker": "caller", "text": "Sales, please."},
            {"speaker": "agent", "text": "One moment."},
        ],
    }
    assert all(measure_tone_seconds(hertz, bytes(openai.sessions[0].audio)) >= 0.3 for hertz in (300, 600))


def test_rejected_or_failed_call_prints_reason(hub, openai):
    tenant = AgentTenant(hub, openai)
    rejected = hub.run_command("call", "999", "--tenant", tenant.slug, check=False)
    assert (rejected.returncode, rejected.stdout) == (1, "")
    assert "404 Not Found. Nothing in the number plan has the number 999." in rejected.stderr

    openai.key = "another"
    failed = hub.run_command("call", tenant.number, "--tenant", tenant.slug, "--json", check=False)
    assert (failed.returncode, json.loads(failed.stdout)["outcome"]) == (1, "failed")
    assert "key" in failed.stderr
