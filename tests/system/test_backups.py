"""Backup and key rotation of a running hub during a call."""

import json
import subprocess

import pytest

from hub.audio import recording
from tests.doubles.openai import OpenAIServer
from tests.doubles.openai_script import generate_tone
from tests.support.waiting import wait_until
from tests.system.hub_process import AIHUB_EXECUTABLE

pytestmark = pytest.mark.timeout(600)

CALL_ARGUMENTS = "call", "700", "--tenant", "acme", "--json", "--play"
TENANT_YAML = """
tenant: acme
name: Acme
providers:
  - name: vendor
    vendor: openai
    scopes: [sts]
    url: ${URL}
    credentials:
      api_key: ${KEY}
agents:
  - {slug: desk, name: Desk, number: "700", greeting: AI assistant here., realtime: {provider: vendor}}
"""


def test_backup_during_call_and_key_rotation_restores_working_hub(start_hub, create_hub, tmp_path):
    for name, seconds in (("short.wav", 0.5), ("long.wav", 300)):
        (tmp_path / "channel.ulaw").write_bytes(generate_tone(440, seconds))
        with (tmp_path / name).open("wb") as file:
            recording.write_mono_recording(tmp_path / "channel.ulaw", file)

    def download_recording(hub, call_id):
        token = f"Bearer {hub.get_token('acme')}"
        return hub.get(f"/api/v1/tenants/acme/calls/{call_id}/recording", Authorization=token)

    with OpenAIServer() as vendor:
        vendor.seconds_per_character = 0.01
        source_hub, restored_hub = start_hub(), create_hub()
        source_hub.apply_yaml(TENANT_YAML, URL=vendor.url, KEY=vendor.key)
        source_hub.run_command(*CALL_ARGUMENTS, tmp_path / "short.wav")
        [completed_call] = wait_until(lambda: source_hub.list_calls("acme"), 60)
        audio = download_recording(source_hub, completed_call["id"])

        command = [AIHUB_EXECUTABLE, *CALL_ARGUMENTS, tmp_path / "long.wav"]
        with subprocess.Popen(
            command, env=source_hub.build_environment(), stdout=subprocess.DEVNULL
        ) as caller:
            try:
                wait_until(lambda: list(source_hub.data_dir.glob("spool/*/[!.]*/caller.ulaw")), 90)
                source_hub.run_command("key", "rotate")
                assert "unfiled calls (1)" in source_hub.run_command("backup", tmp_path / "hub.tar").stdout
                assert (caller.poll(), len(source_hub.list_calls("acme"))) == (None, 1)
            finally:
                caller.kill()
                source_hub.find_child("-m media").kill()  # Otherwise the hub drains that call.
        source_hub.stop()

        restored_hub.run_command("restore", tmp_path / "hub.tar")
        restored_hub.run_command("key", "retire")
        restored_hub.get_token = source_hub.get_token
        restored_hub.start("--no-demo", "--no-models")
        assert (
            json.loads(restored_hub.run_command(*CALL_ARGUMENTS, tmp_path / "short.wav").stdout)["outcome"]
            == "answered"
        )
    wait_until(lambda: len(restored_hub.list_calls("acme")) == 3, 60)
    calls = restored_hub.list_calls("acme")
    assert [call["outcome_detail"] for call in calls] == ["voice_agent", "interrupted", "voice_agent"]
    assert [download_recording(restored_hub, call["id"])[:4] for call in calls] == [b"RIFF"] * 3
    assert download_recording(restored_hub, completed_call["id"]) == audio
    assert vendor.validation_errors == []
