"""Live transcription in a tenant file, beside tools and extensions."""

import pytest

from hub.db.tenant_scope import TenantScope
from hub.services import tenant_file
from hub.services.tenant_config.publisher import build_snapshot
from tests.support.tenant_files import apply_tenant_yaml, collect_import_errors

TENANT_YAML = """
tenant: acme
name: Acme Ltd
providers:
  - {name: voice, vendor: openai, scopes: [sts], url: "${SERVER}", credentials: {api_key: "${VOICE_KEY}"}}
  - {name: local, vendor: builtin, scopes: [stt, realtime_stt, tts, text]}
mcp_servers:
  - {name: diary, url: "${SERVER}", headers: {Authorization: "Bearer ${VOICE_KEY}"}}
http_tools:
  - name: leave_note
    when: The caller has a note.
    method: POST
    url: ${SERVER}/orders/{code}/notes
    body: '{"from": "{CALL.SRC_NUMBER}"}'
    parameters: [{name: code, type: text, description: The order's code.}]
knowledge:
  - {directory: Help, title: Hours, text: Nine to five.}
agents:
  - slug: desk
    name: Desk
    number: "700"
    prompt: Help %CALLER_ID%.
    introduction: Hello.
    realtime: {provider: voice}
    mcp_servers: [diary]
    http_tools: [leave_note]
trunks:
  - {name: pbx, addresses: [127.0.0.1], host: "127.0.0.1:5070"}
live_transcriptions:
  - name: assist
    provider: local
    callback_url: ${RECEIVER}
    metadata: '{"from": "%CALLER_ID%", "to": "%CALLEE_NAME%"}'
extensions:
  - {number: "201", name: Sales, trunk: pbx, live_transcription: assist}
dids:
  - {number: "+15550100101", extension: "201"}
"""


@pytest.fixture(autouse=True)
def _set_addresses(set_env):
    set_env(
        AIHUB_ALLOW_NETWORKS="127.0.0.0/8", SERVER="http://127.0.0.1:18100", RECEIVER="ws://127.0.0.1:18101/"
    )


def test_it_applies_and_its_export_changes_nothing(session):
    apply_tenant_yaml(session, TENANT_YAML)
    tenant_scope = TenantScope.from_slug(session, "acme")
    snapshot = build_snapshot(tenant_scope)
    assert snapshot.extensions[0].live_transcription == "assist"
    assert snapshot.live_transcriptions[0].callback_url == "ws://127.0.0.1:18101/"
    assert apply_tenant_yaml(session, TENANT_YAML).changes == []
    assert apply_tenant_yaml(session, tenant_file.export_tenant_file(tenant_scope)).changes == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("provider: local", "provider: voice", "needs the scope Real Time Speech To Text"),
        ("provider: local", "provider: nobody", "There is no provider named nobody"),
        (
            "provider: local",
            "provider: local\n    settings: {redact: yes}",
            "assist.settings.redact: There is no",
        ),
        ("provider: local", "provider: local\n    language: pl", "assist.language: Built-in knows only"),
        ('"%CALLER_ID%", "to"', '%CALLER_ID%, "to"', "assist.metadata: This is not JSON"),
        ('"%CALLER_ID%", "to"', f'{"[" * 300}{"]" * 300}, "to"', "at most 100 objects and lists"),
        ("live_transcription: assist", "live_transcription: other", "no live transcription named other"),
    ],
)
def test_invalid_settings_are_reported(session, old, new, expected):
    [error] = collect_import_errors(session, TENANT_YAML.replace(old, new))
    assert expected in error
