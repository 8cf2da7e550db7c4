"""API endpoints that test a provider, tool, receiver or agent."""

import json

from hub.cluster import test_calls
from hub.config.provider import Provider
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.factories.api_resources import create_api_resources


def test_a_provider_is_tested_with_its_saved_key(api, tenant_scope, openai):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        for name, key in (("Right", openai.key), ("Wrong", "sk-wrong")):
            credentials = {"api_key": key}
            transaction.save_resource(
                Provider(name=name, vendor="openai", scopes=["sts"], url=openai.url, credentials=credentials)
            )
    assert api("POST", "providers/Right/test").json["worked"]
    response = api("POST", "providers/Wrong/test")
    assert response.status_code == 200
    assert response.json["worked"] is False
    assert set(api("POST", "providers/Right/offer", {"scope": "sts"}).json) == {
        "models",
        "voices",
        "languages",
    }


def test_speech_sample_returns_audio_or_an_error(api, openai):
    provider = {"name": "Voice", "vendor": "openai", "scopes": ["tts"], "url": openai.url}
    api("POST", "providers", provider | {"credentials": {"api_key": openai.key}})
    assert api("POST", "providers/Voice/speech", {"text": "Hello."}).data.startswith(b"RIFF")
    assert openai.synthesized_texts == ["Hello."]
    openai.key = "another"
    assert api("POST", "providers/Voice/speech", {"text": "Hello."}).status_code == 502
    assert api("POST", "providers/Main/speech", {"text": "Hello."}).status_code == 400


def test_server_with_the_wrong_protocol_fails_its_test(api, tenant_scope, openai):
    create_api_resources(tenant_scope, f"{openai.url}/models", openai.key)
    for path in ("mcp_servers/Calendar/test", "stores/Shop/test"):
        test_result = api("POST", path).json
        assert test_result["message"]
        assert not test_result["worked"]
    assert api("POST", "live_transcriptions/Assist/test").json["receiver"]
    assert api("POST", "live_transcriptions/Assist/test-call").json["problem"]
    assert "200" in json.dumps(api("POST", "http_tools/points/test", {}).json["answer"])


def test_test_call_uses_the_draft(api):
    agent = api("GET", "agents/reception").json
    api("PUT", "agents/reception/draft", agent | {"prompt": "Unpublished."})
    test_call = test_calls.redeem_test_call(
        api("POST", "agents/reception/test", {"caller": "201"}).json["url"]
    )
    assert test_call.plan.get_agent("reception").prompt == "Unpublished."
    assert test_call.caller == "201"


def test_agent_check_reports_its_failure_reason(api, set_env, openai):
    # This address is the OpenAI double, not a media node.
    set_env(AIHUB_STREAM_BIND=openai.origin.removeprefix("http://"))
    agent = api("GET", "agents/reception").json
    api("PUT", "agents/reception/draft", agent | {"checks": [{"name": "Hello", "says": ["AI"]}]})
    check_result = api("POST", "agents/reception/checks/0").json
    assert check_result["passed"] is False
    assert check_result["failures"] == ["No media node answered. Is the hub running?"]
    assert api("POST", "agents/reception/checks/1").status_code == 404
