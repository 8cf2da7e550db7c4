"""The provider checks of `aihub doctor`, against test doubles."""

import sys
import threading
from datetime import timedelta

import pytest
import yaml

from cli.main import main
from hub.config.model_deprecations import get_current_date
from hub.providers.base import ModelRetirement
from hub.providers.openai.provider import OpenAIProvider
from hub.services.doctor.results import CheckResult, run_checks
from tests.doubles.openai import ScriptedReply
from tests.support.provider_patches import patch_provider_info

AGENT_CONFIG = {
    "slug": "desk",
    "name": "Desk",
    "number": "700",
    "greeting": "Hello, this is an AI assistant.",
}
ALL_SCOPES = ["sts", "stt", "realtime_stt", "text", "tts"]


@pytest.fixture
def server(openai):
    return openai


@pytest.fixture
def run_doctor(run_aihub, server, tmp_path, capsys, monkeypatch):
    """Return a function that applies a tenant, runs the checks, and returns the exit status and lines."""

    def run(scopes, *, vendor="openai", key=server.key, **tenant):
        provider = {"name": "cloud", "vendor": vendor, "scopes": scopes, "url": server.url}
        tenant |= {
            "tenant": "acme",
            "name": "Acme",
            "providers": [provider | {"credentials": {"api_key": key}}],
        }
        (tmp_path / "acme.yaml").write_text(yaml.safe_dump(tenant))
        run_aihub("apply", tmp_path / "acme.yaml")
        monkeypatch.setattr(sys, "argv", ["aihub", "doctor", "--tenant", "acme", "--only", "providers"])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert key not in output.out + output.err
        return exit_info.value.code, output.out.splitlines()

    return run


def build_cascade(model, **llm):
    model_config = {"provider": "cloud"}
    return {
        "cascade": {"stt": model_config, "llm": model_config | {"model": model, **llm}, "tts": model_config}
    }


def test_an_unused_scope_is_tested_with_its_default_model(run_doctor, server):
    status, lines = run_doctor(ALL_SCOPES)
    assert (status, lines[-1]) == (0, "5 passed, 0 failed, 0 warnings.")
    assert "Passed   cloud › Speech To Speech › gpt-realtime-2.1: It spoke for 0.5 s." in lines
    assert (len(server.sessions), len(server.streams), len(server.requests)) == (2, 1, 2)
    assert server.validation_errors == []


def test_each_model_in_use_is_tested_once_including_backups_and_features(run_doctor, server):
    status, _ = run_doctor(
        ["stt", "text", "tts"],
        agents=[
            AGENT_CONFIG | build_cascade("first", backups=[{"provider": "cloud", "model": "spare"}]),
            AGENT_CONFIG | {"slug": "other", "number": "701"} | build_cascade("first"),
        ],
        call_transcription={"provider": "cloud", "model": "archive"},
        embeddings={"provider": "cloud", "model": "vectors"},
    )
    models = sorted(fields["model"] for _, fields in server.requests)
    assert (status, models) == (0, ["archive", "first", "gpt-transcribe", "spare", "vectors"])


def test_a_wrong_key_fails_with_a_hint_and_the_affected_settings(run_doctor):
    agent = AGENT_CONFIG | {"realtime": {"provider": "cloud"}}
    status, (line, total) = run_doctor(["sts"], key="sk-wrong-and-echoed-back", agents=[agent])
    assert (status, total) == (1, "0 passed, 1 failed, 0 warnings.")
    assert line.startswith("Failed   cloud › Speech To Speech")
    assert "Enter a valid one" in line
    assert "Used by: Agent desk" in line


def test_one_failure_does_not_hide_the_rest(run_doctor, server):
    server.queue_replies(ScriptedReply(""))
    status, lines = run_doctor(["stt", "text"])
    assert (status, [line.split()[0] for line in lines]) == (1, ["Passed", "Failed", "1"])
    assert "sent an empty reply" in lines[1]


def test_a_vendor_without_a_default_model_has_its_account_checked(run_doctor, server):
    status, lines = run_doctor(["text"], vendor="openai_compatible")
    assert (status, server.requests) == (0, [("models", {})])
    assert lines[0].endswith("No setting names a model to try.")


@pytest.mark.parametrize(("days", "status", "verdict"), [(30, 0, "Warning"), (-1, 1, "Failed")])
def test_a_model_near_its_shutdown_warns_and_one_past_it_fails(
    run_doctor, monkeypatch, days, status, verdict
):
    patch_provider_info(
        monkeypatch,
        OpenAIProvider,
        retirements={"old": ModelRetirement(get_current_date() + timedelta(days), "new")},
    )
    exit_status, lines = run_doctor(["stt", "text", "tts"], agents=[AGENT_CONFIG | build_cascade("old")])
    assert exit_status == status
    assert lines[-2].startswith(f"{verdict:8} Agent desk › Language model: old ")
    assert lines[-2].endswith("Use new.")


def test_checks_run_concurrently_and_keep_their_order():
    barrier = threading.Barrier(3, timeout=5)

    def run_check(name):
        barrier.wait()
        return CheckResult("passed", name, "")

    results = run_checks([lambda name=name: run_check(name) for name in "abc"])
    assert [result.subject for result in results] == ["a", "b", "c"]
