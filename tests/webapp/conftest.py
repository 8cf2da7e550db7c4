"""Fixtures for the web app: two tenants, signed-in clients, provider doubles and a browser."""

from functools import cache
from threading import Thread

import pytest
from argon2 import PasswordHasher, profiles
from sqlalchemy import create_engine
from werkzeug.serving import make_server

from hub.config.provider import Provider
from hub.config.speech_features import TextToSpeechConfig
from hub.core.settings import get_settings
from hub.db import engine
from hub.providers.registry import VENDORS
from hub.services.accounts import api_tokens, users
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config import speech_settings
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.doubles.openai import OpenAIServer
from tests.support.agent_editor import find_agent_row
from tests.support.browser import launch_chromium, open_signed_in_page
from tests.support.factories import sample_data
from tests.support.lookups import find_user_row
from tests.support.stub_vendors import FullFeaturedVendor, HostedAgentVendor
from tests.support.web_client import PASSWORD, USERS, WebClient
from webapp.app import create_app
from webapp.core.database import db


@pytest.fixture
def tenants(session):
    return {
        slug: sample_data.create_sample_tenant(session, slug, did)
        for slug, did in (("acme", "+15550100"), ("other", "+15550200"))
    }


@pytest.fixture
def tenant_scope(tenants):
    return tenants["acme"]


@pytest.fixture
def app(session, tenants, monkeypatch):
    monkeypatch.setattr(users, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    for name, (role, slug) in USERS.items():
        account = users.UserAccount(name=name.title(), username=name, role=role)
        users.create_user(session, OPERATOR_ACTOR, account, tenants[slug].tenant if slug else None)
        users.change_password(session, find_user_row(session, name), PASSWORD)
    app = _create_cached_app(get_settings().redis_url, get_settings().http_proxies)
    with app.app_context():
        db.engines[None] = app_engine = create_engine(
            engine.get_database_url(), **engine.get_engine_options()
        )
    yield app
    app_engine.dispose()


@cache
def _create_cached_app(*_settings):
    """Create the app once per `_settings`, because creation is slower than most tests.

    Those settings and the database engine are the only state that the app retains.
    """
    app = create_app()
    app.testing = True
    return app


@pytest.fixture
def create_client(app):
    """Provide a factory for a `WebClient`, which is signed in if `username` is passed."""

    def create_web_client(username=None):
        web_client = WebClient(app)
        if username:
            form = {"csrf_token": web_client.get_csrf_token(), "username": username, "password": PASSWORD}
            assert web_client.client.post("/sign-in", data=form).status_code == 302
        return web_client

    return create_web_client


@pytest.fixture
def tenant_admin_client(create_client):
    return create_client("owner")


@pytest.fixture
def system_admin_client(create_client):
    return create_client("root")


@pytest.fixture
def api(app, tenant_scope):
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = (
        f"Bearer {api_tokens.create_tenant_token(tenant_scope, OPERATOR_ACTOR)}"
    )
    return client


@pytest.fixture
def openai(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with OpenAIServer() as server:
        yield server


@pytest.fixture
def stub_vendors(tenant_scope, monkeypatch):
    monkeypatch.setattr(FullFeaturedVendor, "catalog_requests", [])
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        for vendor in (FullFeaturedVendor, HostedAgentVendor):
            monkeypatch.setitem(VENDORS, vendor.info.key, vendor)
            transaction.save_resource(
                Provider(name=vendor.info.label, vendor=vendor.info.key, scopes=vendor.info.scopes)
            )


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(app, browser):
    """Provide a Chromium page that was signed in by keyboard as the system admin."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        with open_signed_in_page(browser, f"http://127.0.0.1:{server.port}", "root", PASSWORD) as page:
            page.wait_for_url("**/system/")
            # The sample providers have no server from which to fetch a model catalog.
            page.route("**/providers/offer?*", lambda route: route.fulfill(status=204))
            yield page
    finally:
        server.shutdown()


@pytest.fixture
def cloud_server(tenant_scope, openai):
    """Add the provider Cloud, backed by the OpenAI double, and provide the double."""
    account_fields = {"vendor": "openai", "url": openai.url, "credentials": {"api_key": openai.key}}
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(Provider(name="Cloud", scopes=["stt", "text", "tts"], **account_fields))
    yield openai
    assert openai.validation_errors == []


@pytest.fixture
def tts_server(tenant_scope, cloud_server):
    """Enable text to speech with the provider Cloud, and provide its double."""
    speech_settings.save_speech_settings(
        tenant_scope,
        OPERATOR_ACTOR,
        "text_to_speech",
        TextToSpeechConfig(enabled=True, provider="Cloud", model="tts-1"),
    )
    return cloud_server


@pytest.fixture
def reception_path(tenant_scope):
    return f"/t/acme/agents/{find_agent_row(tenant_scope, 'reception').id}"
