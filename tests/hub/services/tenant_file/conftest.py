import pytest


@pytest.fixture(autouse=True)
def _set_up_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("VOICE_KEY", "sk-secret")
    monkeypatch.chdir(tmp_path)
