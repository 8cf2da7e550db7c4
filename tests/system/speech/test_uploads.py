"""Recordings from an existing PBX, through `aihub transcribe` and `aihub watch`."""

import json

from hub.audio.wav import build_pcm_wav
from hub.schema.model_configs import TtsConfig
from tests.support.audio_files import build_wav, generate_tone_samples

TENANT_YAML = """
tenant: recorded
name: Recorded
providers: [{name: builtin, vendor: builtin, scopes: [stt]}]
call_transcription: {provider: builtin, model: whisper-tiny}
"""


def test_the_built_in_model_transcribes_each_file(demo_hub, models):
    hub = demo_hub
    hub.apply_yaml(TENANT_YAML)
    speech = models.synthesize(TtsConfig(provider="builtin"), "Please call me back tomorrow morning.")
    (hub.directory / "call.wav").write_bytes(build_pcm_wav(b"".join(speech)))
    (hub.directory / "empty.wav").touch()
    result = hub.run_command(
        "transcribe", "empty.wav", "call.wav", "--tenant", "recorded", "--json", check=False
    )
    empty, call = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, empty["error"], call["file"]) == (1, "empty.wav is empty.", "call.wav")
    assert "tomorrow morning" in " ".join(segment["text"] for segment in call["segments"]).lower()
    assert list(call["segments"][0]) == ["speaker", "start", "end", "text"]


def test_watch_uploads_directory_through_api(demo_hub, tmp_path):
    hub = demo_hub
    hub.apply_yaml("tenant: watched\nname: Watched")
    (tmp_path / "monitor").mkdir()
    (tmp_path / "monitor" / "a.wav").write_bytes(build_wav(generate_tone_samples(300)))
    watch_command = "watch", tmp_path / "monitor", "--tenant", "watched", "--url", hub.url, "--once"
    assert "refused the token" in hub.run_command(*watch_command, check=False, AIHUB_TOKEN="wrong").stderr
    hub.run_command(*watch_command, AIHUB_TOKEN=hub.get_token("watched"), AIHUB_DATA_DIR=tmp_path / "pbx")
    assert [call["seconds"] for call in hub.list_calls("watched")] == [2]
    rejected = hub.run_command(
        "transcribe", tmp_path / "monitor" / "a.wav", "--tenant", "watched", check=False
    )
    assert "Call transcription is not set up." in rejected.stderr
