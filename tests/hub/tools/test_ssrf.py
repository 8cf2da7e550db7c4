"""The SSRF guard for every kind of tenant-supplied URL. Each URL points to the test's loopback listener."""

import json
import socket

import pytest

from hub.config.provider import Provider
from hub.config.tenant import TenantProfile
from hub.config.tools.ecommerce import OnlineStore, OrderStatusConfig
from hub.config.tools.http_tool import HttpTool
from hub.config.tools.mcp_server import McpServer
from hub.core.errors import ProviderError, ToolError
from hub.providers.realtime import SessionOptions
from hub.schema.base import InvalidInputError
from hub.schema.model_configs import RealtimeConfig
from hub.services import tenant_file
from hub.tools import http_tool, order_status
from hub.tools.mcp.client import McpClient
from tests.doubles.ecommerce import CREDENTIALS

OPENAI = {"vendor": "openai", "scopes": ["sts"], "credentials": {"api_key": "key"}}
TENANT = TenantProfile(tenant="acme", name="Acme")


def look_up_order(store):
    order_status.look_up_order_status(OrderStatusConfig(), store, TENANT, "+48555010123")


OUTBOUND_CASES = {
    "provider": (Provider, OPENAI, lambda config: config.create_client().check_credentials()),
    "provider's socket": (
        Provider,
        OPENAI,
        lambda config: config.create_client().realtime.open_realtime_session(
            RealtimeConfig(provider="p"), SessionOptions("")
        ),
    ),
    "embeddings": (
        Provider,
        OPENAI,
        lambda config: config.create_client().embeddings.embed_texts("", ["text"]),
    ),
    "HTTP tool": (HttpTool, {}, lambda config: http_tool.run_http_tool(config, "", {})),
    "MCP": (McpServer, {}, lambda config: McpClient(config).list_tools()),
    "MCP over SSE": (McpServer, {"type": "sse"}, lambda config: McpClient(config).list_tools()),
    **{
        name: (OnlineStore, {"platform": name, "credentials": credentials}, look_up_order)
        for name, credentials in CREDENTIALS.items()
    },
}


@pytest.fixture(params=["http://127.0.0.1", "https://127.0.0.1", "https://inside.example"])
def url(request, monkeypatch):
    getaddrinfo = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *args, **kwargs: getaddrinfo("127.0.0.1", *args, **kwargs)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"{request.param}:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("case_name", OUTBOUND_CASES)
def test_private_address_is_blocked_on_use(url, case_name):
    config_class, settings, send_request = OUTBOUND_CASES[case_name]
    with pytest.raises((ToolError, ProviderError), match="not a public address"):
        send_request(config_class(name="thing", url=url, **settings).encrypt_secrets(None))


def test_private_address_is_rejected_on_save(session, tmp_path, url):
    document = TENANT.to_json_object() | {
        "agents": [{"slug": "a", "name": "A", "own_tools": [{"name": "own", "url": url}]}]
    }
    document |= {
        config_class.kind: [{"name": "thing", "url": url, **settings}]
        for config_class, settings, _ in OUTBOUND_CASES.values()
    }
    (tmp_path / "t.yaml").write_text(json.dumps(document))
    with pytest.raises(InvalidInputError) as caught:
        tenant_file.apply_tenant_file(session, tmp_path / "t.yaml")
    assert str(caught.value).count("url: 127.0.0.1 is not a public address") == 5
