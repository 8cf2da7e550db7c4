"""Groq, Azure OpenAI and OpenAI's reasoning models, beyond the contract suites."""

import re
from datetime import date
from inspect import getsource

import pytest
from openai.types import audio_model
from openai.types.audio import speech_model
from openai.types.realtime import realtime_session_create_request
from openai.types.shared import chat_model

from hub.core.errors import ProviderError
from hub.providers.azure_openai.provider import AzureOpenAIProvider
from hub.providers.base import ModelCatalog
from hub.providers.events import ChatMessage, TextDelta, ToolDefinition
from hub.providers.groq.provider import GroqProvider
from hub.providers.openai.compatible_provider import OpenAICompatibleProvider
from hub.providers.openai.llm import _rejected_parameters
from hub.providers.openai.models import is_model_for_scope
from hub.providers.openai.provider import OpenAIProvider
from hub.schema.model_configs import LlmConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.doubles.azure_openai import DEPLOYMENT, AzureOpenAIServer
from tests.doubles.groq import GroqServer
from tests.doubles.openai import MODELS

MESSAGES = [ChatMessage("user", "Hello.")]
TOOL = ToolDefinition("hours", "Opening hours.")


@pytest.fixture(autouse=True)
def _allow_loopback_and_reset_rejected_parameters(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    _rejected_parameters.clear()


@pytest.fixture
def groq():
    with GroqServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def azure():
    with AzureOpenAIServer() as server:
        yield server


def request_completion(provider_class, server, tools=(), path="", **config_fields):
    provider = provider_class(server.url + path, {"api_key": server.key})
    assert TextDelta("Okay.") in list(
        provider.llm.stream_chat(LlmConfig(provider="p", **config_fields), MESSAGES, tools)
    )


def get_sent_parameters(server):
    return [
        (request.get("reasoning_effort"), request.get("temperature"))
        for request in server.get_requests("chat/completions")
    ]


def test_shutdown_dates_are_those_of_the_openai_package():
    modules = chat_model, audio_model, speech_model, realtime_session_create_request
    announcements = re.findall(
        r'- ((?:"[^"]+",? ?)+): Announced shutdown date: ([\d-]+)',
        " ".join("".join(map(getsource, modules)).split()),
    )
    announced_dates = {
        name: date.fromisoformat(iso_date)
        for names, iso_date in announcements
        for name in re.findall(r'"(.+?)"', names)
    }
    assert {
        name: retirement.shutdown_date for name, retirement in OpenAIProvider.info.retirements.items()
    } == announced_dates


def test_defaults_and_replacements_are_not_shutting_down():
    retirements = OpenAIProvider.info.retirements
    replacements = {retirement.replacement for retirement in retirements.values()}
    defaults = {OpenAIProvider.get_models(capability)[0] for capability in ProviderCapability}
    assert not (replacements | defaults) & retirements.keys()


def test_openai_filters_models_by_capability_and_a_compatible_server_lists_all(openai):
    secrets = {"api_key": openai.key}
    openai_catalog = OpenAIProvider(openai.url, secrets).list_models(ProviderCapability.TEXT)
    compatible_catalog = OpenAICompatibleProvider(openai.url, secrets).list_models(ProviderCapability.TEXT)
    assert openai_catalog == ModelCatalog(["gpt-5.4-mini"])
    assert compatible_catalog == ModelCatalog(sorted(MODELS))
    assert all(
        is_model_for_scope(model, scope)
        for scope in ProviderCapability
        for model in OpenAIProvider.get_models(scope)
    )
    assert not any(
        is_model_for_scope(model, ProviderCapability.TEXT)
        for model in ("gpt-4o-mini-tts", "gpt-5.2-pro", "text-embedding-3-small")
    )


@pytest.mark.parametrize(
    ("config_fields", "expected_parameters"),
    [
        ({"model": "gpt-5.4-mini"}, ("none", 0.4)),
        ({"model": "gpt-4.1"}, (None, 0.4)),
        ({"model": "gpt-5-mini"}, ("minimal", None)),
        ({"model": "o3"}, ("low", None)),
        ({"model": "gpt-6.2-astra"}, ("low", None)),
        ({"options": '{"reasoning_effort": "high"}'}, ("high", None)),
    ],
)
def test_a_model_gets_only_what_it_accepts(openai, config_fields, expected_parameters):
    request_completion(OpenAIProvider, openai, **config_fields)
    assert get_sent_parameters(openai) == [expected_parameters]


def test_model_that_requires_reasoning_gets_the_lowest_effort(openai):
    openai.reasoning_efforts = {"low", "high"}
    for _ in range(2):
        request_completion(OpenAIProvider, openai)
    assert get_sent_parameters(openai) == [("none", 0.4), ("minimal", None), ("low", None), ("low", None)]


@pytest.mark.parametrize("config_fields", [{}, {"options": '{"reasoning_effort": "low"}'}])
def test_model_that_rejects_tools_with_reasoning_fails_with_a_hint(openai, config_fields):
    openai.reasoning_efforts = {"low"}
    openai.tools_need_no_reasoning = True
    with pytest.raises(ProviderError, match="takes no tools with this model while it reasons") as caught:
        request_completion(OpenAIProvider, openai, [TOOL], **config_fields)
    assert not caught.value.retryable
    request_completion(OpenAIProvider, openai, **config_fields)


def test_groq_gets_the_least_reasoning_that_each_model_has(groq):
    for model in (*GroqProvider.get_models(ProviderCapability.TEXT), "llama-3.3-70b-versatile"):
        request_completion(GroqProvider, groq, model=model)
    assert get_sent_parameters(groq) == [("low", 0.4), ("low", 0.4), ("none", 0.4), (None, 0.4)]


def test_groq_is_not_sent_more_tools_than_it_takes(groq):
    request_completion(GroqProvider, groq, [TOOL] * 128)
    with pytest.raises(ProviderError, match="at most 128 tools, and the agent has 129"):
        request_completion(GroqProvider, groq, [TOOL] * 129)


@pytest.mark.parametrize(
    ("stream_error", "hint"),
    [
        ("over capacity", "Try again later. .over capacity"),
        ({"message": "No.", "code": "tool_use_failed"}, "broken tool call"),
    ],
)
def test_groq_fails_in_mid_stream(groq, stream_error, hint):
    groq.stream_errors.append(stream_error)
    with pytest.raises(ProviderError, match=hint) as caught:
        request_completion(GroqProvider, groq)
    assert caught.value.retryable


def test_groq_offers_only_language_models(groq):
    catalog = GroqProvider(groq.url, {"api_key": groq.key}).list_models(ProviderCapability.TEXT)
    assert catalog == ModelCatalog(["openai/gpt-oss-120b"])


def test_azure_takes_the_endpoint_with_any_path_that_its_portal_shows(azure):
    for path in ("", "/openai", "/openai/v1", "/openai/deployments/x/chat/completions", "/api/projects/shop"):
        request_completion(AzureOpenAIProvider, azure, path=path, model=DEPLOYMENT)


@pytest.mark.parametrize(("model", "hint"), [("", "needs a deployment"), ("gpt-5.5", "has no deployment")])
def test_azure_needs_a_deployment(azure, model, hint):
    with pytest.raises(ProviderError, match=hint):
        request_completion(AzureOpenAIProvider, azure, model=model)


def test_azure_remembers_that_a_deployment_rejects_reasoning_effort(azure):
    azure.unsupported_parameters = {"reasoning_effort"}
    for _ in range(2):
        request_completion(AzureOpenAIProvider, azure, model=DEPLOYMENT)
    assert get_sent_parameters(azure) == [("none", 0.4), (None, 0.4), (None, 0.4)]
