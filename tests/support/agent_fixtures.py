"""Fixtures for complete agent calls on a virtual clock, on which a word takes 0.3 s and nothing sleeps."""

import pytest

from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.trunks import Trunk
from hub.config.validation.tenant import validate_tenant_config
from hub.providers.registry import VENDORS
from media.agent.tts import synthesizer
from media.call.route import CallOrigin, CallRoute
from media.runtime.call_timers import Timeline
from tests.support.agent_engines import ENGINE_SETTINGS, SCRIPTED_PROVIDERS
from tests.support.fake_caller import FakeCaller
from tests.support.fake_provider import ProviderScript, ScriptedProvider
from tests.support.fake_speech import FakeSpeech

OFFICE_TRUNK = Trunk(name="office", transfer="refer")


@pytest.fixture(params=ENGINE_SETTINGS)
def engine(request):
    return request.param


@pytest.fixture
def primary_provider(monkeypatch):
    """Register the scripted providers "main" and "spare", and yield the script of "main"."""
    primary = ProviderScript(Timeline(), FakeSpeech())
    backup = ProviderScript(primary.clock, primary.speech)
    scripts = {"https://main.test": primary, "https://spare.test": backup}
    monkeypatch.setitem(VENDORS, ScriptedProvider.info.key, ScriptedProvider)
    monkeypatch.setattr(ScriptedProvider, "scripts", scripts)
    synthesizer.phrase_cache.clear()
    yield primary
    for script in scripts.values():
        assert (script.violations, script.open_streams) == ([], 0)
        assert all(session.closed for session in script.sessions)


@pytest.fixture
def backup_provider(primary_provider):
    return ScriptedProvider.scripts["https://spare.test"]


@pytest.fixture
def dial_agent(engine, primary_provider, redis, sip_harness, tmp_path):
    """Yield a function that calls an agent with the given settings, and returns the `FakeCaller`.

    An agent without a greeting or an introduction waits for the caller to speak.
    """
    callers = []
    call_factory = sip_harness.create_call_factory(tmp_path)

    def build_agent(settings):
        opening = {} if {"greeting", "introduction"} & settings.keys() else {"opening": "caller"}
        return {"slug": "desk", "name": "Desk", engine: ENGINE_SETTINGS[engine], **opening, **settings}

    def dial_agent(tenant=None, others=(), test_options=None, **settings):
        defaults = {
            "tenant": "acme",
            "name": "Acme",
            "ai_disclosure": False,
            "revision": 1,
            "has_articles": True,
        }
        agents = list(map(build_agent, [settings, *others]))
        config = ConfigSnapshot.parse(
            defaults | {"providers": SCRIPTED_PROVIDERS, "agents": agents} | (tenant or {})
        )
        assert list(validate_tenant_config(config)) == []
        caller = FakeCaller(primary_provider.clock, primary_provider.speech)
        route = CallRoute(config, config.agents[0], CallOrigin(OFFICE_TRUNK))
        caller.call = call_factory.create_call(caller, route, test_options)
        caller.directory = tmp_path / caller.call.id
        callers.append(caller)
        sip_harness.active_calls.start_call(caller.call, route)
        caller.wait(0)
        return caller

    yield dial_agent
    for caller in callers:
        caller.disconnect()


@pytest.fixture
def knowledge_queries(primary_provider, monkeypatch):
    """Fake knowledge search, and return the list of its queries. Each is its own latency in seconds."""
    queries = []

    def search_knowledge(tenant, query, settings):
        queries.append(query)
        primary_provider.clock.sleep(float(query))
        return f"found {query}"

    monkeypatch.setattr("hub.tools.knowledge_search.request_knowledge_search", search_knowledge)
    return queries
