"""Fixtures for the API tests: clients with a tenant token and with a system token."""

import socket

import pytest

from hub.net import ssrf
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from tests.support.api_client import ApiClient


@pytest.fixture(autouse=True)
def block_dns_lookups(monkeypatch):
    """Resolve only loopback, since saving a URL resolves its host and tests must not query DNS."""
    resolve = ssrf.resolve_allowed_addresses

    def resolve_loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(ssrf, "resolve_allowed_addresses", resolve_loopback_only)


@pytest.fixture
def api(app, tenant_scope):
    return ApiClient(app, api_tokens.create_tenant_token(tenant_scope, OPERATOR_ACTOR))


@pytest.fixture
def system_api(app, session):
    return ApiClient(
        app, api_tokens.issue_api_token(session, OPERATOR_ACTOR, None, api_tokens.TokenSettings())[1]
    )
