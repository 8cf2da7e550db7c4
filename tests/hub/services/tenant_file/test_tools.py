import pytest

from hub.config.diff import diff_configs
from hub.db.tenant_scope import TenantScope
from hub.services import tenant_file
from hub.services.tenant_config.publisher import build_snapshot
from tests.support.tenant_files import apply_tenant_yaml, collect_import_errors

TENANT_YAML = """
tenant: shop
name: Shop
providers:
  - {name: local, vendor: builtin, scopes: [stt, text, tts]}
mcp_servers:
  - {name: calendar, url: "https://calendar.invalid/mcp", headers: {Authorization: Bearer secret-1}}
http_tools:
  - {name: points, url: "https://api.invalid", headers: {X-Api-Key: secret-2, X-Shop: main}}
stores:
  - {name: main, platform: baselinker, credentials: {token: secret-3}}
directories: [Empty]
ticket_queues: [Support]
knowledge:
  - {directory: Help, title: Returns, text: Within 30 days.}
agents:
  - &agent
    slug: desk
    name: Desk
    greeting: AI here.
    cascade: {stt: {provider: local}, llm: {provider: local}, tts: {provider: local}}
    knowledge: {directories: [Empty]}
    mcp_servers:
      - {name: diary, url: "https://calendar.invalid/mcp", headers: {Authorization: Bearer secret-1}}
      - {name: calendar, url: "https://crm.invalid/mcp"}
    http_tools: [points]
    own_tools:
      - {name: note, url: "https://api.invalid", authentication: bearer, credentials: {secret: secret-4}}
    order_status: {store: main, messages: [{status: sent, message: On its way.}]}
    tickets: {variants: [{key: other, subject: A call, queue: Support}]}
  - <<: *agent
    slug: sales
    mcp_servers: [{url: "https://crm.invalid/mcp"}]
"""


def get_snapshot(session):
    return build_snapshot(TenantScope.from_slug(session, "shop"))


def test_servers_inside_agents_become_the_tenants_merged_and_linked(session):
    apply_tenant_yaml(session, TENANT_YAML)
    assert [server.name for server in get_snapshot(session).mcp_servers] == ["calendar", "calendar 2"]
    assert [agent.mcp_servers for agent in get_snapshot(session).agents] == [
        ["calendar", "calendar 2"],
        ["calendar 2"],
    ]
    assert apply_tenant_yaml(session, TENANT_YAML, prune=True).changes == []


def test_secrets_are_encrypted_omitted_from_an_export_and_kept_on_import(session):
    apply_tenant_yaml(session, TENANT_YAML)
    exported = tenant_file.export_tenant_file(TenantScope.from_slug(session, "shop"))
    assert "secret-" not in get_snapshot(session).model_dump_json() + exported
    assert "credentials:" not in exported
    assert apply_tenant_yaml(session, exported, prune=True).changes == []


def test_a_diff_shows_that_a_secret_changed_and_not_the_secret(session):
    apply_tenant_yaml(session, TENANT_YAML)
    before = get_snapshot(session).get_agent("desk")
    apply_tenant_yaml(session, TENANT_YAML.replace("secret-4", "secret-5"))
    [change] = diff_configs(before, get_snapshot(session).get_agent("desk"))
    assert change.label.endswith("Credentials")
    assert [len(text) for text in change[2:]] == [len("secret 01234567")] * 2


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            'name: calendar, url: "https://crm.invalid/mcp"',
            "name: crm, url: nowhere",
            "t.yaml:25: mcp_servers.crm.url: Write a whole",
        ),
        ("http_tools: [points]", "http_tools: [point]", "There is no HTTP tool named point."),
        ("name: note", "name: points", "another tool or transfer named points"),
        ("queue: Support}", "queue: Sales}", "There is no ticket queue named Sales."),
        (
            "queue: Support}",
            "queue: Support}, {key: more, subject: B}",
            "Only one variant can be the default",
        ),
        ("message: On its way.", 'message: "To {{STORE_ORDER.SHIPPING_ADDRESS}}"', "Confirm that"),
    ],
)
def test_invalid_setting_is_reported(session, old, new, expected):
    assert expected in collect_import_errors(session, TENANT_YAML.replace(old, new))[0]
