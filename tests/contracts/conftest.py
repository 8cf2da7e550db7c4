"""Parametrizes each test that requests `case` with its module's CASES."""

import logging

import pytest

from hub.net import websocket_client
from hub.providers.deepgram.client import DeepgramApiClient
from hub.providers.openai.client import OpenAICompatibleClient
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts import real_vendors
from tests.support.provider_helpers import find_leaked_secrets
from tests.support.vendor_sdks import set_vendor_sdks_enabled

HTTP_CAPABILITIES = {ProviderCapability.STT, ProviderCapability.TTS, ProviderCapability.TEXT}


def pytest_generate_tests(metafunc):
    if "case" not in metafunc.fixturenames:
        return
    predicates = [mark.kwargs["where"] for mark in metafunc.definition.iter_markers("only")]
    cases = [case for case in metafunc.module.CASES if all(predicate(case) for predicate in predicates)]
    sdk_cases = [case._replace(uses_sdk=True) for case in cases if _supports_sdk(case)]
    real_cases = []
    if metafunc.definition.get_closest_marker("also_real"):
        real_cases = [
            pytest.param(case, id=f"{case.name}-real", marks=pytest.mark.real)
            for case in real_vendors.list_real_cases(cases)
        ]
    metafunc.parametrize("case", [*cases, *sdk_cases, *real_cases], ids=lambda case: case.name)


def _supports_sdk(case):
    has_sdk = issubclass(case.provider_class.client_class, OpenAICompatibleClient | DeepgramApiClient)
    return has_sdk and case.scope in HTTP_CAPABILITIES


@pytest.fixture
def server(case, set_env, monkeypatch):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    set_vendor_sdks_enabled(case.uses_sdk)
    monkeypatch.setattr(websocket_client, "TICK_SECONDS", 0.02)
    with case.double() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def trace_entries():
    return []


@pytest.fixture
def provider(case, trace_entries, request, set_env, caplog):
    """Yield the case's provider, then assert that no secret reached the call log or the process log."""
    if case.double:
        server = request.getfixturevalue("server")
        url = server.url
        secrets = case.build_secrets(server.key)
    else:
        set_env(AIHUB_ALLOW_NETWORKS=real_vendors.get_contract_variable("allow_networks"))
        url = real_vendors.get_real_url(case.provider_class)
        secrets = real_vendors.get_real_secrets(case.provider_class)
    caplog.set_level(logging.INFO)
    provider = case.provider_class(url, secrets, lambda *entry: trace_entries.append(entry))
    yield provider
    logged_text = str(trace_entries) + "".join(map(caplog.handler.format, caplog.get_records("call")))
    assert find_leaked_secrets(provider, logged_text) == []


@pytest.fixture
def config(case):
    return case.build_config()
