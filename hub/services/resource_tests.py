"""Live tests of a tenant's providers, tools and agents, for the Test buttons and the API.

Each test closes the database session before it connects, so that a slow server holds no database
connection. A failed test raises `ProviderError` or `ToolError`, with a message for the admin.
"""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import orjson
from sqlalchemy.orm import Session

from hub.audio import wav
from hub.cluster import test_calls
from hub.config.agent.agent import Agent
from hub.config.provider import Provider
from hub.config.snapshot import ConfigSnapshot
from hub.config.tools.ecommerce import OnlineStore
from hub.config.tools.http_tool import HttpTool
from hub.config.tools.mcp_server import McpServer
from hub.db.tenant_scope import TenantScope
from hub.providers.base import ModelCatalog
from hub.schema.base import JsonObject
from hub.schema.model_configs import RealtimeConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from hub.services import model_list_cache
from hub.services.usage import ledger
from hub.text.phone_numbers import get_caller_digits
from hub.tools.http_tool import run_http_tool
from hub.tools.mcp.client import McpClient, McpTool
from hub.tools.order_status import open_store_client

MAX_SAMPLE_CHARS = 500


def check_provider(session: Session, provider: Provider) -> str:
    """Check the credentials of `provider`, and return a success message."""
    session.close()
    return provider.create_client().check_credentials()


def fetch_model_catalog(session: Session, provider: Provider, capability: ProviderCapability) -> ModelCatalog:
    """Return the models, voices and languages of `provider`. The catalog is empty if the request fails."""
    session.close()
    return model_list_cache.fetch_catalog(provider, capability)


def synthesize_sample(
    session: Session,
    tenant_slug: str,
    provider: Provider,
    voice_config: TtsConfig | RealtimeConfig,
    text: str,
) -> bytes:
    """Synthesize the start of `text` as a WAV file, and meter the usage."""
    with ledger.meter_test_usage(session, tenant_slug) as usage_counter:
        client = provider.create_client(usage_counter=usage_counter)
        ulaw = b"".join(client.synthesize(voice_config, text[:MAX_SAMPLE_CHARS]))
    return wav.build_pcm_wav(ulaw)


def list_mcp_tools(session: Session, server: McpServer) -> list[McpTool]:
    session.close()
    with closing(McpClient(server)) as client:
        return client.list_tools()


def call_http_tool(
    tenant_scope: TenantScope, tool: HttpTool, caller: str, arguments: Mapping[str, Any]
) -> JsonObject:
    """Make the request of `tool` as if `caller` were calling, and return what the agent would get."""
    caller_digits = get_caller_digits(caller, tenant_scope.tenant.profile.phone_country)
    tenant_scope.session.close()
    result: JsonObject = orjson.loads(run_http_tool(tool, caller_digits, arguments))
    return result


def list_order_statuses(tenant_scope: TenantScope, store: OnlineStore) -> list[str]:
    profile = tenant_scope.tenant.profile
    tenant_scope.session.close()
    with open_store_client(store, profile) as client:
        return list(client.list_statuses())


def create_test_call(config: ConfigSnapshot, agent: Agent, caller: str, *, audio_enabled: bool) -> str:
    """Register a test call to `agent`, and return the single-use path of its WebSocket."""
    request = test_calls.TestCallRequest(plan=config, slug=agent.slug, caller=caller, spoken=audio_enabled)
    return test_calls.create_test_call(request)
