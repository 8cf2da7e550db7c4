"""Engine presets in the agent editor."""

import pytest

from hub.config.presets import NAMED_SETUPS
from hub.config.provider import Provider
from hub.config.validation.agent_warnings import iter_agent_warnings
from hub.providers.registry import VENDORS
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.text.languages import LANGUAGES
from tests.support.agent_editor import NEW_AGENT_PATH, get_published_agent, submit_fill_action
from tests.support.factories import sample_data


def create_providers(tenant_scope, *vendor_keys):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        for key in vendor_keys:
            secrets = {field.name: sample_data.API_KEY for field in VENDORS[key].info.credential_fields}
            transaction.save_resource(
                Provider(
                    name=key,
                    vendor=key,
                    scopes=VENDORS[key].info.scopes,
                    url=sample_data.VENDOR_URL,
                    credentials=secrets,
                )
            )


def get_preset_labels(page):
    return page.get_texts("[id^=preset-engine] strong")


def test_preset_requires_its_providers_and_the_tenants_language_sorts_first(
    tenant_admin_client, tenant_scope
):
    assert not NAMED_SETUPS.keys() & set(get_preset_labels(tenant_admin_client.get_page(NEW_AGENT_PATH)))
    create_providers(tenant_scope, "aws", "openai")
    assert NAMED_SETUPS.keys() & set(
        get_preset_labels(page := tenant_admin_client.get_page(NEW_AGENT_PATH))
    ) == {"Arabic · AWS only"}
    assert get_preset_labels(page)[0] == "Recommended"
    create_providers(tenant_scope, "elevenlabs")
    assert get_preset_labels(tenant_admin_client.get_page(NEW_AGENT_PATH))[0] == "English"
    tenant_admin_client.submit_form("/t/acme/settings", language="ar")
    assert get_preset_labels(page := tenant_admin_client.get_page(NEW_AGENT_PATH))[0] == "Arabic"
    assert page.get_form_values()["cascade.tts.provider"] == ["elevenlabs"]


@pytest.mark.parametrize("label", NAMED_SETUPS)
def test_each_preset_publishes_without_warnings(tenant_admin_client, tenant_scope, label):
    create_providers(tenant_scope, "aws", "openai", "elevenlabs")
    page = tenant_admin_client.get_page(NEW_AGENT_PATH)
    tenant_admin_client.publish_agent(
        submit_fill_action(tenant_admin_client, page, "engine", get_preset_labels(page).index(label)),
        name="Desk",
    )
    agent = get_published_agent("desk")
    providers_by_field = {name: model_config.provider for name, model_config in agent.cascade}
    assert (providers_by_field | {"language": agent.language}).items() < NAMED_SETUPS[label].items()
    assert agent.greeting == LANGUAGES[agent.language].greeting
    assert list(iter_agent_warnings(agent, build_snapshot(tenant_scope))) == []
