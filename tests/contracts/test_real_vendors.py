"""Running the contracts against real vendors, with a double in place of the vendor."""

import os
import re
import subprocess
import sys
from pathlib import Path

from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_all_cases, list_cases
from tests.contracts.real_vendors import list_real_cases
from tests.doubles.openai import OpenAIServer


def clear_contract_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CONTRACT_")]:
        monkeypatch.delenv(name)


def test_only_a_contract_variable_creates_a_real_case(monkeypatch):
    clear_contract_variables(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-something-else")
    assert list_real_cases(list_all_cases()) == []
    monkeypatch.setenv("CONTRACT_OPENAI_API_KEY", "sk-for-the-contracts")
    monkeypatch.setenv("CONTRACT_OPENAI_TTS", '{"model": "mine"}')
    assert [case.name for case in list_real_cases(list_cases(ProviderCapability.TTS))] == ["openai-tts-mine"]


def test_each_suite_runs_on_the_account_in_the_environment(monkeypatch):
    clear_contract_variables(monkeypatch)
    with OpenAIServer() as server:
        server.recognizes_words = True
        monkeypatch.setenv("CONTRACT_OPENAI_API_KEY", server.key)
        monkeypatch.setenv("CONTRACT_OPENAI_URL", server.url)
        monkeypatch.setenv("CONTRACT_ALLOW_NETWORKS", "127.0.0.1")
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-v",
            "-pno:cacheprovider",
            "-m",
            "real",
            Path(__file__).parent,
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    for contract, scopes in (
        ("normal", ProviderCapability),
        ("bad_key", ProviderCapability),
        ("interruption", set(ProviderCapability) - {ProviderCapability.STT}),
    ):
        assert set(re.findall(rf"test_{contract}\w*\[openai-(\w+)-real\] PASSED", result.stdout)) == set(
            scopes
        )
    # An unscripted reply ends before the interruption arrives, as a real one may.
    assert [error for error in server.validation_errors if "response_cancel_not_active" not in error] == []
