"""Builders of minimal valid resources, for tests of config transactions."""

from hub.config.agent.agent import Agent
from hub.config.provider import Provider
from hub.services.audit.log import Actor

TENANT_ADMIN_ACTOR = Actor("tenant admin", is_system_admin=False)


def build_provider(**overrides):
    defaults = {"name": "openai", "vendor": "openai", "scopes": ["sts"], "credentials": {"api_key": "sk-one"}}
    return Provider.parse(defaults | overrides)


def build_agent(**overrides):
    defaults = {"slug": "desk", "name": "Desk", "number": "700", "greeting": "I am an AI."}
    return Agent.parse(defaults | {"realtime": {"provider": "openai"}} | overrides)
