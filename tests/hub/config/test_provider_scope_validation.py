"""A provider that lacks a scope causes one validation issue, and none about its settings for that scope."""

import pytest

from hub.config.provider_capabilities import validate_model_config
from hub.config.tenant import TenantConfig
from hub.config.validation.tenant import validate_tenant_config
from hub.providers.registry import VENDORS
from hub.schema.model_configs import LlmConfig, RealtimeConfig, TtsConfig


def list_prompt_errors(vendor, feature):
    """Return the messages for `feature` when it has a prompt and names a provider of `vendor`."""
    provider = {"name": "main", "vendor": vendor, "scopes": list(VENDORS[vendor].info.scopes)}
    tenant = TenantConfig.parse(
        {
            "tenant": "acme",
            "name": "Acme",
            "providers": [provider],
            feature: {"provider": "main", "prompt": "Acme"},
        }
    )
    return [issue.message for issue in validate_tenant_config(tenant) if issue.field_path[0] == feature]


@pytest.mark.parametrize("feature", ["call_transcription", "voicemail_transcription"])
@pytest.mark.parametrize("vendor", ["groq", "xai", "azure_openai"])
def test_vendor_without_stt_is_reported_only_for_its_scope(vendor, feature):
    [message] = list_prompt_errors(vendor, feature)
    assert "The provider main needs the scope" in message


def test_stt_vendor_that_accepts_no_prompt_is_reported():
    assert list_prompt_errors("ibm", "call_transcription") == ["IBM Watson takes no prompt."]


@pytest.mark.parametrize("config_class", [LlmConfig, TtsConfig, RealtimeConfig])
def test_vendor_without_the_capability_requires_no_model_or_voice(config_class):
    config = config_class(provider="main")
    for vendor in VENDORS.values():
        if config.capability not in vendor.info.scopes:
            assert list(validate_model_config(vendor, config)) == []
